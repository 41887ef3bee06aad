//! How soon partitions settle, and what they cost beside as many plain locks.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use integration_tests::{Kind, Target, eventually};
use leasehold::Partition;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::figures::{Goal, Report, ratios};
use crate::gauges::commands;
use crate::{Options, Result};

const SHARE: usize = 32;
/// Between two starts, so that each worker has to take its share from the others.
const STAGGER: Duration = Duration::from_millis(100);
const GIVE_UP: Duration = Duration::from_secs(60);
/// The default.
const TTL: Duration = Duration::from_secs(10);

pub async fn partitions(options: &Options, report: &mut Report) -> Result<()> {
    let (workers, window) = if options.quick { (2, TTL / 3) } else { (32, TTL * 2) };
    for kind in [Kind::Redis, Kind::Etcd].into_iter().filter(|kind| options.wants(*kind)) {
        let [mut settled, mut ours, mut plain, mut replaced, mut joined]: [Vec<f64>; 5] =
            Default::default();
        for _ in 0..options.rounds {
            let target = Target::durable(kind).await;
            plain.push(plain_locks(&target, workers, window).await?);

            let (mut fleet, began) = (Fleet::new(workers), Instant::now());
            for _ in 0..workers {
                sleep(STAGGER).await;
                fleet.start(&target, &target.backend_url())?;
            }
            fleet.until_even(workers).await;
            settled.push(began.elapsed().as_secs_f64());
            ours.push(commands_per_second(&target, window).await?);

            let (link, began) = (target.proxy().await, Instant::now());
            fleet.start(&target, &target.url_via(&link))?;
            fleet.until_even(workers + 1).await;
            joined.push(began.elapsed().as_secs_f64());

            // Its leases are new, which is the worst time.
            link.freeze();
            let began = Instant::now();
            fleet.until_even(workers).await;
            replaced.push(began.elapsed().as_secs_f64() - TTL.as_secs_f64());
        }
        let workload =
            format!("{}, {} partitions, {workers} workers", kind.name(), workers * SHARE);
        report.add(&workload, "seconds to settle", settled, Some(Goal::AtMost(10.0)));
        report.add(&workload, "commands / those of plain locks", ratios(&ours, &plain), None);
        report.add(&workload, "commands/s when settled", ours, None);
        report.add(
            &workload,
            "seconds beyond the TTL to replace one",
            replaced,
            Some(Goal::AtMost(1.0)),
        );
        report.add(
            &workload,
            "seconds for one more to get its share",
            joined,
            Some(Goal::AtMost(5.0)),
        );
    }
    Ok(())
}

async fn commands_per_second(target: &Target, window: Duration) -> Result<f64> {
    // What the start has left under way.
    sleep(TTL / 5).await;
    let before = commands(target).await?;
    sleep(window).await;
    Ok((commands(target).await? - before) / window.as_secs_f64())
}

async fn plain_locks(target: &Target, clients: usize, window: Duration) -> Result<f64> {
    let hold = async |client| {
        let locks = target.default_client();
        let lock = |number| locks.lock(format!("plain/{client}/{number}")).into_future();
        try_join_all((0..SHARE).map(lock)).await
    };
    let guards = try_join_all((0..clients).map(hold)).await?;
    let rate = commands_per_second(target, window).await?;
    try_join_all(guards.iter().flatten().map(|guard| guard.release())).await?;
    Ok(rate)
}

struct Fleet {
    count: usize,
    /// How many handlers each worker has running.
    running: Vec<Arc<AtomicUsize>>,
    workers: JoinSet<leasehold::Result<()>>,
}

impl Fleet {
    fn new(workers: usize) -> Self {
        Self { count: workers * SHARE, running: Vec::new(), workers: JoinSet::new() }
    }

    fn start(&mut self, target: &Target, url: &str) -> Result<()> {
        let running = Arc::new(AtomicUsize::new(0));
        self.running.push(Arc::clone(&running));
        let handler = move |partition: Partition| {
            let running = Arc::clone(&running);
            async move {
                running.fetch_add(1, Relaxed);
                partition.stopping().await;
                running.fetch_sub(1, Relaxed);
                Ok::<_, String>(())
            }
        };
        let locks = target.builder(url).ttl(TTL).timeout(TTL / 2).build()?;
        let partitions = locks.partitions("orders", self.count.try_into()?);
        self.workers.spawn(partitions.run(std::future::pending(), handler));
        Ok(())
    }

    async fn until_even(&self, oldest: usize) {
        let workers = &self.running[..oldest];
        let is_even = async || {
            let shares = Vec::from_iter(workers.iter().map(|running| running.load(Relaxed)));
            shares.iter().sum::<usize>() == self.count
                && shares.iter().all(|share| *share >= self.count / workers.len())
        };
        eventually(GIVE_UP, "the shares are even", is_even).await;
    }
}
