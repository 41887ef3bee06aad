//! Partitions, with the clock paused.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use leasehold::{Error, ErrorKind, Locks, Partition, Result};
use leasehold_conformance::fault::{Fault, Op};
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::rig::{JOB, Rig, TTL, assert_invalid, fails_with, ms};

const GRACE: Duration = ms(7000);
/// Longer than any handover.
const SETTLE: Duration = ms(20_000);

/// When each handler was called, by partition.
type Calls = Arc<Mutex<BTreeMap<u32, Vec<(Instant, Partition)>>>>;

struct Worker {
    calls: Calls,
    shutdown: CancellationToken,
    run: JoinHandle<Result<()>>,
}

impl Worker {
    fn start<F>(
        locks: &Locks,
        count: u32,
        handler: impl Fn(Partition) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (calls, shutdown) = (Calls::default(), CancellationToken::new());
        let noted = Arc::clone(&calls);
        let handler = move |it: Partition| {
            noted.lock().entry(it.number()).or_default().push((Instant::now(), it.clone()));
            handler(it)
        };
        let partitions = locks.partitions(JOB, count).ttl(TTL).grace(GRACE);
        let run = tokio::spawn(partitions.run(shutdown.clone().cancelled_owned(), handler));
        Self { calls, shutdown, run }
    }

    async fn ended(self) -> Result<()> {
        timeout(SETTLE, self.run).await.expect("it goes on").unwrap()
    }

    fn held(&self) -> Vec<Partition> {
        let calls = self.calls.lock();
        calls
            .values()
            .flatten()
            .map(|(_, it)| it.clone())
            .filter(|it| it.guard().is_held())
            .collect()
    }

    fn times(&self, number: u32) -> Vec<Instant> {
        self.calls.lock()[&number].iter().map(|(at, _)| *at).collect()
    }
}

async fn obedient(partition: Partition) -> Result<()> {
    partition.stopping().await;
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_failing_handler_is_restarted_with_growing_pauses_and_harms_no_other() {
    let worker = Worker::start(&Rig::new().locks, 4, async |partition| match partition.number() {
        0 => Err(Error::invalid("no")),
        1 => panic!("as planned"),
        2 => Ok(()),
        _ => obedient(partition).await,
    });
    sleep(ms(60_000)).await;
    for number in 0..3 {
        let pauses = Vec::from_iter(worker.times(number).windows(2).map(|it| it[1] - it[0]));
        assert!((10..20).contains(&pauses.len()) && pauses[0] <= ms(101), "{pauses:?}");
        assert!(pauses[7..].iter().all(|it| (ms(5000)..=ms(10_001)).contains(it)), "{pauses:?}");
    }
    assert_eq!((worker.times(3).len(), worker.held().len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_ignores_the_handover_keeps_its_lease_for_the_grace_and_no_longer() {
    let rig = Rig::new();
    let stubborn = Worker::start(&rig.locks, 2, |_| pending());
    sleep(SETTLE).await;
    let (joined, joiner) = (Instant::now(), Worker::start(&rig.rival, 2, obedient));
    sleep(SETTLE).await;
    let waited = joiner.times(1)[0] - joined;
    assert!((GRACE..GRACE + ms(1000)).contains(&waited), "{waited:?}");

    let asked = Instant::now();
    stubborn.shutdown.cancel();
    stubborn.ended().await.unwrap();
    assert!((GRACE..GRACE + ms(100)).contains(&asked.elapsed()));
    sleep(ms(10)).await;
    assert_eq!(joiner.held().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_has_returned_has_left_nothing_to_the_background() {
    for stop_after in (0..2000).step_by(70).map(ms) {
        let rig = Rig::new();
        let _stubborn = Worker::start(&rig.rival, 2, |_| pending());
        sleep(SETTLE).await;
        rig.faults.always(Op::Acquire, Fault::Delay(ms(100)));
        rig.faults.always(Op::Release, Fault::Delay(ms(100)));
        let joiner = Worker::start(&rig.locks, 2, obedient);
        sleep(stop_after).await;
        joiner.shutdown.cancel();
        joiner.ended().await.unwrap();
        assert_eq!(
            timeout(ms(0), rig.locks.flush()).await.map(Result::unwrap),
            Ok(()),
            "{stop_after:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn another_count_is_refused_until_the_last_handler_has_ended() {
    let rig = Rig::new();
    let first = Worker::start(&rig.locks, 8, |_| pending());
    sleep(SETTLE).await;
    let other = || Worker::start(&rig.rival, 16, obedient);
    assert_invalid(other().ended().await, "with 8 partitions, not 16", "one number");
    assert!(first.held().len() == 8 && !first.held().iter().any(Partition::is_stopping));

    first.shutdown.cancel();
    sleep(GRACE / 2).await;
    assert_invalid(other().ended().await, "with 8", "stop all");
    first.ended().await.unwrap();
    let other = other();
    sleep(SETTLE).await;
    assert_eq!(other.held().len(), 16);
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_is_cut_off_is_replaced_and_gets_its_share_again() {
    let rig = Rig::new();
    let alive = Arc::new(());
    let watched = Arc::downgrade(&alive);
    let cut_off = Worker::start(&rig.locks, 8, move |partition| {
        let alive = watched.upgrade();
        async move { (obedient(partition).await, alive).0 }
    });
    let other = Worker::start(&rig.rival, 8, obedient);
    sleep(SETTLE).await;
    assert_eq!((Arc::strong_count(&alive), other.held().len()), (1 + 4, 4));

    for op in [Op::Acquire, Op::Renew, Op::Release, Op::Status, Op::Wake] {
        rig.faults.always(op, Fault::Hang);
    }
    sleep(TTL + ms(200)).await;
    assert_eq!((Arc::strong_count(&alive), other.held().len()), (1, 8));
    sleep(SETTLE).await;
    rig.faults.heal();
    sleep(SETTLE).await;
    assert_eq!((cut_off.held().len(), other.held().len()), (4, 4));
}

#[tokio::test(start_paused = true)]
async fn an_operator_restarts_one_partition_by_its_name() {
    let rig = Rig::new();
    let worker = Worker::start(&rig.locks, 2, obedient);
    sleep(SETTLE).await;
    let token = worker.held()[1].guard().token();
    assert!(rig.rival.ask_to_stop("job/partition/1", token).await.unwrap());
    sleep(TTL).await;
    assert_eq!((worker.times(0).len(), worker.times(1).len(), worker.held().len()), (1, 2, 2));
}

#[tokio::test(start_paused = true)]
async fn workers_beyond_the_count_stand_by() {
    let rig = Rig::new();
    let mut workers = Vec::new();
    for _ in 0..3 {
        workers.push(Worker::start(&rig.rival, 2, obedient));
        sleep(SETTLE).await;
    }
    assert_eq!(Vec::from_iter(workers.iter().map(|it| it.held().len())), [1, 1, 0]);
    workers[0].run.abort();
    workers[0].calls.lock().clear();
    sleep(TTL).await;
    assert_eq!((workers[1].times(1).len(), workers[2].held().len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_dropped_run_lets_go_although_clones_of_its_partitions_live_on() {
    let rig = Rig::new();
    let dropped = Worker::start(&rig.locks, 2, obedient);
    sleep(SETTLE).await;
    let other = Worker::start(&rig.rival, 2, obedient);
    sleep(SETTLE).await;
    let [kept] = &dropped.held()[..] else { panic!() };
    dropped.run.abort();
    sleep(TTL).await;
    assert!(kept.is_stopping() && !kept.guard().is_held());
    assert_eq!(other.held().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn bad_settings_a_refused_account_and_a_shutdown_end_the_run() {
    let rig = Rig::new();
    let run = |name: &str, count| rig.locks.partitions(name, count).run(pending(), obedient);
    assert_invalid(run(JOB, 0).await, "0 partitions", "1 to 4096");
    assert_invalid(run(JOB, 4097).await, "4097", "1 to 4096");
    assert_invalid(run("", 1).await, "empty", "character");
    assert_invalid(run(&"x".repeat(1020), 1).await, "bytes long", "shorten");
    rig.faults.once(Op::Acquire, Fault::Fail(ErrorKind::Denied));
    fails_with(ErrorKind::Denied, run(JOB, 1).await);

    let worker = Worker::start(&rig.locks, 4, obedient);
    sleep(SETTLE).await;
    rig.locks.shutdown().await.unwrap();
    fails_with(ErrorKind::Closed, worker.ended().await);
}
