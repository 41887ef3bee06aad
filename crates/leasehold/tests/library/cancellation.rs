//! Dropping any future at any await leaves nothing behind.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use leasehold::ErrorKind::{Busy, Unavailable};
use leasehold_conformance::fault::{Fault, Op};
use tokio::runtime::Handle;
use tokio::time::sleep;

use crate::rig::{JOB, LATENCY, Rig, TTL, fails_with, ms};

/// Polls `future` until it has waited `awaits` times, drops it, and tells whether it finished.
async fn drop_after(awaits: usize, future: impl Future) -> bool {
    let (mut future, mut left) = (pin!(future), awaits);
    poll_fn(|context| match future.as_mut().poll(context) {
        Poll::Ready(_) => Poll::Ready(true),
        Poll::Pending if left == 0 => Poll::Ready(false),
        Poll::Pending => {
            left -= 1;
            Poll::Pending
        }
    })
    .await
}

/// Waits for much less than a TTL, so that expiry cannot pass for cleanup.
async fn assert_nothing_left(rig: &Rig) {
    sleep(ms(700)).await;
    assert!(rig.is_free().await, "an entry is left");
    assert_eq!(Handle::current().metrics().num_alive_tasks(), 0, "a task is left");
    let requests = rig.faults.requests();
    sleep(TTL).await;
    assert_eq!(rig.faults.requests(), requests, "requests go on");
}

/// Runs `scenario` anew for each of its awaits, dropping it there, and counts them.
async fn drop_at_every_await(scenario: impl AsyncFn(&Rig)) -> usize {
    for awaits in 0..100 {
        let rig = Rig::new();
        for op in [Op::Acquire, Op::Renew, Op::Release, Op::RaiseFloor, Op::Claim, Op::Write] {
            rig.faults.always(op, LATENCY);
        }
        let finished = drop_after(awaits, scenario(&rig)).await;
        assert_nothing_left(&rig).await;
        if finished {
            return awaits;
        }
    }
    panic!("the scenario does not finish");
}

#[tokio::test(start_paused = true)]
async fn acquiring_claiming_writing_and_releasing() {
    let scenario = async |rig: &Rig| {
        let handle = rig.claim().await;
        handle.put("key", "value").await.unwrap();
        handle.run(sleep(TTL / 3 + ms(1))).await.unwrap();
        handle.release().await.unwrap();
    };
    assert!(drop_at_every_await(scenario).await >= 9);
}

#[tokio::test(start_paused = true)]
async fn waiting_in_the_queue() {
    let scenario = async |rig: &Rig| {
        let holder = rig.rival.lock(JOB).await.unwrap();
        fails_with(Busy, rig.locks.lock(JOB).wait(ms(50)).await);
        let leave = async {
            sleep(TTL / 2).await;
            drop(holder);
        };
        let (guard, ()) = tokio::join!(rig.locks.lock(JOB).into_future(), leave);
        guard.unwrap().release().await.unwrap();
    };
    assert!(drop_at_every_await(scenario).await >= 10);
}

#[tokio::test(start_paused = true)]
async fn retrying_after_lost_replies() {
    let scenario = async |rig: &Rig| {
        rig.faults.once(Op::Acquire, Fault::LoseReply);
        rig.faults.once(Op::Acquire, Fault::Refuse);
        rig.faults.once(Op::Release, Fault::Refuse);
        rig.claim().await.release().await.unwrap();
    };
    assert!(drop_at_every_await(scenario).await >= 9);
}

#[tokio::test(start_paused = true)]
async fn recovering_from_a_refused_claim() {
    let scenario = async |rig: &Rig| {
        rig.mark(1000).await;
        drop(rig.claim().await);
    };
    assert!(drop_at_every_await(scenario).await >= 12);
}

#[tokio::test(start_paused = true)]
async fn a_cleanup_does_not_overtake_its_acquire() {
    let rig = Rig::new();
    rig.faults.once(Op::Acquire, Fault::SlowRequest(ms(100)));
    assert!(!drop_after(0, rig.locks.lock(JOB).into_future()).await);
    rig.locks.flush().await.unwrap();
    assert_eq!(rig.faults.sent(Op::Release), [rig.faults.sent(Op::Acquire)[0] + ms(100)]);
    assert_nothing_left(&rig).await;
}

#[tokio::test(start_paused = true)]
async fn a_cleanup_outlasts_an_outage() {
    let rig = Rig::new();
    let guard = rig.locks.lock(JOB).ttl(TTL * 10).await.unwrap();
    rig.faults.always(Op::Release, Fault::Refuse);
    fails_with(Unavailable, guard.release().await);
    fails_with(Unavailable, rig.locks.flush().await);
    rig.faults.heal();
    assert_nothing_left(&rig).await;
    assert_eq!(rig.faults.sent(Op::Renew), []);
}

#[tokio::test(start_paused = true)]
async fn a_cleanup_that_cannot_succeed_ends() {
    let rig = Rig::new();
    rig.faults.always(Op::Release, Fault::Hang);
    drop(rig.locks.lock(JOB).await.unwrap());
    sleep(rig.locks.timeout()).await;
    assert_nothing_left(&rig).await;
}
