//! Long queues, many readers and busy semaphores, far from the server.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use integration_tests::{Kind, Target, eventually, unique};
use leasehold::Locks;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::figures::Goal::{AtLeast, AtMost};
use crate::figures::{Report, ratios};
use crate::{Options, Result};

const ROUND_TRIP: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(60);

pub async fn crowds(options: &Options, report: &mut Report) -> Result<()> {
    let round_trip = options.round_trip.unwrap_or(ROUND_TRIP);
    for kind in [Kind::Redis, Kind::Etcd].into_iter().filter(|kind| options.wants(*kind)) {
        let server = Target::durable(kind).await.at_distance(round_trip).await;
        let title = format!("{} at {} ms", kind.name(), round_trip.as_millis());
        permits(&server, &title, options, report).await?;
        waiters(&server, &title, options, report).await?;
        readers(&server, &title, options, report).await?;
    }
    Ok(())
}

/// Tasks that take a lock over and over, until this is dropped.
#[derive(Default)]
struct Crowd {
    tasks: JoinSet<leasehold::Result<()>>,
    holding: Arc<AtomicUsize>,
    grants: Arc<AtomicUsize>,
}

impl Crowd {
    fn add(&mut self, lock: leasehold::Acquire, held_for: Duration) {
        let (holding, grants) = (Arc::clone(&self.holding), Arc::clone(&self.grants));
        self.tasks.spawn(async move {
            loop {
                let guard = lock.clone().await?;
                grants.fetch_add(1, Relaxed);
                if !held_for.is_zero() {
                    holding.fetch_add(1, Relaxed);
                    sleep(held_for).await;
                    holding.fetch_sub(1, Relaxed);
                }
                guard.release().await?;
            }
        });
    }

    async fn disperse(mut self, clients: &[Locks]) -> Result<()> {
        self.tasks.try_join_next().transpose()?.transpose()?;
        self.tasks.shutdown().await;
        Ok(try_join_all(clients.iter().map(Locks::flush)).await.map(drop)?)
    }
}

/// Twice as many callers as permits, over eight clients.
async fn permits(
    server: &Target,
    title: &str,
    options: &Options,
    report: &mut Report,
) -> Result<()> {
    let (count, held_for) = (options.scaled(100), options.window());
    let (clients, mut in_use) = ([(); 8].map(|()| server.default_client()), Vec::new());
    for _ in 0..options.rounds {
        let (mut crowd, name) = (Crowd::default(), unique("pool"));
        for locks in clients.iter().cycle().take(2 * count) {
            crowd.add(locks.lock(&name).permits(count.try_into()?), held_for);
        }
        sleep(held_for).await;
        let mut sum = 0;
        for _ in 0..500 {
            sleep(held_for / 100).await;
            sum += crowd.holding.load(Relaxed);
        }
        in_use.push(sum as f64 / 500.0);
        crowd.disperse(&clients).await?;
    }
    let workload = format!("{title}, {count} permits held {held_for:?}");
    report.add(&workload, "mean in use", in_use, Some(AtLeast(0.8 * count as f64)));
    Ok(())
}

/// All on one client, which also takes the lock of another name.
async fn waiters(
    server: &Target,
    title: &str,
    options: &Options,
    report: &mut Report,
) -> Result<()> {
    let (locks, many) = (server.default_client(), options.scaled(1000));
    let (mut short, mut long) = (Vec::new(), Vec::new());
    for _ in 0..options.rounds {
        short.push(queue_of(20, &locks, options).await?);
        long.push(queue_of(many, &locks, options).await?);
    }
    let workload = format!("{title}, {many} waiters");
    let column = |rounds: &[[f64; 2]], at: usize| Vec::from_iter(rounds.iter().map(|it| it[at]));
    let over_short = |at| ratios(&column(&long, at), &column(&short, at));
    report.add(&workload, "handovers/s", column(&long, 0), None);
    report.add(&workload, "handovers / with 20", over_short(0), Some(AtLeast(0.8)));
    report.add(&workload, "another name's wait / with 20", over_short(1), Some(AtMost(2.0)));
    Ok(())
}

/// Handovers a second once all wait, and the mean wait for another name from when they begin to come.
async fn queue_of(length: usize, locks: &Locks, options: &Options) -> Result<[f64; 2]> {
    let (mut crowd, name) = (Crowd::default(), unique("queue"));
    (0..length).for_each(|_| crowd.add(locks.lock(&name), Duration::ZERO));
    let handovers = async {
        let all_wait = || async {
            matches!(locks.status(&name).await, Ok(Some(lock)) if lock.waiters + 3 >= length)
        };
        eventually(PATIENCE, "the crowd has queued", all_wait).await;
        let (before, opened) = (crowd.grants.load(Relaxed), Instant::now());
        sleep(4 * options.window()).await;
        (crowd.grants.load(Relaxed) - before) as f64 / opened.elapsed().as_secs_f64()
    };
    let mut waits = Vec::new();
    let handovers = tokio::select! {
        handovers = handovers => handovers,
        failure = stand_by(locks, &mut waits) => return Err(failure.into()),
    };
    crowd.disperse(std::slice::from_ref(locks)).await?;
    Ok([handovers, waits.iter().sum::<f64>() / waits.len() as f64])
}

async fn stand_by(locks: &Locks, waits: &mut Vec<f64>) -> leasehold::Error {
    loop {
        let asked = Instant::now();
        let cycle = async {
            let guard = locks.lock("bystander").await?;
            waits.push(asked.elapsed().as_secs_f64());
            guard.release().await
        };
        if let Err(error) = cycle.await {
            return error;
        }
    }
}

/// All on one client, for two TTLs.
async fn readers(
    server: &Target,
    title: &str,
    options: &Options,
    report: &mut Report,
) -> Result<()> {
    let (locks, count, asked) = (server.default_client(), options.scaled(1500), Instant::now());
    let read = |_| tokio::spawn(locks.lock("prices").shared().into_future());
    let guards = try_join_all((0..count).map(read)).await?;
    let guards = guards.into_iter().collect::<leasehold::Result<Vec<_>>>()?;
    let workload = format!("{title}, {count} readers");
    report.add(&workload, "ms until all hold", [asked.elapsed().as_secs_f64() * 1000.0], None);
    sleep(20 * options.window()).await;
    let lost = guards.iter().filter(|guard| !guard.is_held()).count();
    report.add(&workload, "leases lost", [lost as f64], Some(AtMost(0.0)));
    drop(guards);
    Ok(locks.flush().await?)
}
