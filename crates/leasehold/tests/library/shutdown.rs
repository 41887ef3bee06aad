//! Shutting a client down.

use std::future::pending;

use futures_util::FutureExt;
use leasehold::ErrorKind::{Closed, Denied, LeaseLost, Unavailable};
use leasehold::Query;
use leasehold_conformance::fault::{Fault, Op};
use tokio::time::{Instant, sleep};

use crate::rig::{JOB, LATENCY, Rig, TTL, fails_with, ms};
use crate::task_rig::TestTask;

async fn taken(rig: &Rig) -> Vec<(String, usize)> {
    let page = rig.rival.list(&Query::all()).await.unwrap();
    page.items.iter().map(|lock| (lock.name.to_string(), lock.waiters)).collect()
}

#[tokio::test(start_paused = true)]
async fn releases_every_kind_of_hold_and_leaves_every_queue() {
    let rig = Rig::new();
    rig.faults.always(Op::Release, LATENCY);
    let handle = rig.claim().await;
    let reader = rig.locks.lock("shared").shared().await.unwrap();
    let permit = rig.locks.lock("pool").permits(1).await.unwrap();
    let several = rig.locks.lock_all(["a", "b"]).await.unwrap();
    let theirs = rig.rival.lock("theirs").await.unwrap();
    let waiters =
        [rig.locks.lock("theirs"), rig.locks.lock(JOB), rig.locks.lock("pool").permits(1)]
            .map(|request| tokio::spawn(request.into_future()));
    sleep(ms(100)).await;

    let started = Instant::now();
    rig.locks.clone().shutdown().await.unwrap();

    assert!(started.elapsed() < ms(10));
    assert_eq!(taken(&rig).await, [("theirs".to_owned(), 0)]);
    theirs.check().unwrap();
    fails_with(LeaseLost, handle.put("key", "late").await);
    for ended in [reader.check(), permit.check(), several.check()] {
        assert!(fails_with(LeaseLost, ended).to_string().contains("shutdown"));
    }
    for waiter in waiters {
        fails_with(Closed, waiter.await.unwrap());
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_is_sent_afterwards() {
    let rig = Rig::new();
    let _guard = rig.locks.lock(JOB).await.unwrap();
    rig.locks.shutdown().await.unwrap();
    let requests = rig.faults.requests();

    fails_with(Closed, rig.locks.lock(JOB).await);
    fails_with(Closed, rig.locks.election(JOB).lead("me", |_| pending::<()>()).await);
    rig.locks.shutdown().await.unwrap();
    sleep(TTL).await;
    assert_eq!(rig.faults.requests(), requests);
}

#[tokio::test(start_paused = true)]
async fn a_grant_that_is_on_its_way_is_released_too() {
    for fault in [Fault::SlowRequest(ms(200)), Fault::SlowReply(ms(200))] {
        let rig = Rig::new();
        rig.faults.once(Op::Acquire, fault);
        let asking = tokio::spawn(rig.locks.lock(JOB).into_future());
        sleep(ms(100)).await;

        rig.locks.shutdown().await.unwrap();
        assert_eq!(rig.faults.sent(Op::Release).len(), 1);
        assert!(rig.is_free().await);
        fails_with(Closed, asking.await.unwrap());
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_backend_costs_one_timeout() {
    let rig = Rig::new();
    let guard = rig.locks.lock(JOB).await.unwrap();
    rig.faults.always(Op::Release, Fault::Hang);
    let started = Instant::now();

    fails_with(Unavailable, rig.locks.shutdown().await);
    assert_eq!(started.elapsed(), rig.locks.timeout());
    assert!(!guard.is_held());
}

#[tokio::test(start_paused = true)]
async fn a_dropped_shutdown_still_releases() {
    let rig = Rig::new();
    let _guard = rig.locks.lock(JOB).await.unwrap();
    assert!(rig.locks.shutdown().now_or_never().is_none());
    sleep(ms(1)).await;
    assert!(rig.is_free().await);
}

#[tokio::test(start_paused = true)]
async fn a_worker_stops() {
    let rig = Rig::new();
    rig.tasks().create(JOB, &()).await.unwrap();
    let hang = |_: TestTask| pending::<Result<(), String>>();
    let worker = tokio::spawn(rig.tasks().worker("").run(pending(), hang));
    sleep(ms(100)).await;
    assert!(!rig.is_free().await);

    rig.locks.shutdown().await.unwrap();
    fails_with(Closed, worker.await.unwrap());
    assert!(rig.is_free().await);
}

#[tokio::test(start_paused = true)]
async fn a_release_that_fails_is_reported_while_its_lease_may_last() {
    for kind in [Denied, Unavailable] {
        let rig = Rig::new();
        let _guard = rig.locks.lock(JOB).await.unwrap();
        rig.faults.always(Op::Release, Fault::Fail(kind));
        fails_with(Unavailable, rig.locks.shutdown().await);
        sleep(TTL * 2).await;
        rig.locks.flush().await.unwrap();
    }
}
