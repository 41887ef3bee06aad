//! The holder's deadline, and the renewals that move it.

use std::future::pending;
use std::time::Duration;

use leasehold::ErrorKind::{LeaseLost, Unavailable};
use leasehold_conformance::fault::{Fault, Op};
use tokio::time::{Instant, advance, sleep};

use crate::rig::{JOB, LEASE, Rig, TTL, fails_with, ms};

#[tokio::test(start_paused = true)]
async fn the_deadline_counts_from_when_the_request_was_sent() {
    let rig = Rig::new();
    rig.faults.once(Op::Acquire, Fault::SlowReply(ms(400)));
    rig.faults.once(Op::Renew, Fault::SlowReply(ms(500)));
    let guard = rig.locks.lock(JOB).await.unwrap();
    assert_eq!(guard.remaining(), LEASE - ms(400));

    sleep(ms(1200)).await;
    assert_eq!(Instant::now() + guard.remaining(), rig.faults.sent(Op::Renew)[0] + LEASE);
}

#[tokio::test(start_paused = true)]
async fn work_stops_while_a_renewal_hangs_and_before_the_successor_starts() {
    let (rig, started) = (Rig::new(), Instant::now());
    rig.faults.always(Op::Renew, Fault::Hang);
    let guard = rig.locks.lock(JOB).await.unwrap();
    let work = async { (guard.run(pending::<()>()).await, started.elapsed()) };
    let takeover = async { (rig.rival.lock(JOB).await.unwrap(), started.elapsed()) };

    let ((outcome, stopped), (_successor, taken_over)) = tokio::join!(work, takeover);
    fails_with(LeaseLost, outcome);
    assert_eq!((stopped, taken_over), (LEASE, TTL));
}

#[tokio::test(start_paused = true)]
async fn an_acknowledgement_that_is_read_after_the_deadline_revives_nothing() {
    let rig = Rig::new();
    rig.faults.once(Op::Renew, Fault::SlowReply(ms(500)));
    let guard = rig.locks.lock(JOB).await.unwrap();
    sleep(ms(1100)).await;
    assert_eq!(rig.faults.sent(Op::Renew).len(), 1);

    // A stall to just past the deadline. The reply that waits would give most of a second more.
    advance(LEASE - ms(1000)).await;
    sleep(ms(1)).await;
    assert!(!rig.is_free().await, "the renewal was applied");
    fails_with(LeaseLost, guard.check());
    sleep(TTL).await;
    assert_eq!((guard.is_held(), guard.remaining()), (false, Duration::ZERO));
    assert_eq!(rig.faults.sent(Op::Renew).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn work_is_not_polled_after_a_stall() {
    let rig = Rig::new();
    let guard = rig.locks.lock(JOB).await.unwrap();
    let mut went_on = false;
    let work = async {
        advance(TTL).await;
        went_on = true;
    };
    fails_with(LeaseLost, guard.run(work).await);
    assert!(!went_on);
}

#[tokio::test(start_paused = true)]
async fn waiting_is_charged_neither_to_the_lease_nor_to_the_maximum_hold() {
    let rig = Rig::new();
    let holder = rig.rival.lock(JOB).await.unwrap();
    let waiter = tokio::spawn(rig.locks.lock(JOB).max_hold(TTL * 2).into_future());
    sleep(TTL * 10 + ms(900)).await;
    holder.release().await.unwrap();

    let (guard, granted) = (waiter.await.unwrap().unwrap(), Instant::now());
    assert_eq!(guard.remaining(), LEASE);
    assert!(guard.lost().await.to_string().contains("maximum hold time"));
    assert_eq!(granted.elapsed(), TTL * 2);
}

#[tokio::test(start_paused = true)]
async fn a_grant_that_comes_late_is_extended_before_it_is_used() {
    let rig = Rig::new();
    rig.faults.once(Op::Acquire, Fault::SlowReply(ms(2000)));
    assert_eq!(rig.locks.lock(JOB).await.unwrap().remaining(), LEASE);

    rig.faults.always(Op::Acquire, Fault::SlowReply(ms(2000)));
    let error = fails_with(Unavailable, rig.locks.lock("other").await);
    assert!(error.to_string().contains("raise the TTL"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn renewals_come_every_third_of_the_ttl() {
    let (rig, started) = (Rig::new(), Instant::now());
    let guard = rig.locks.lock(JOB).await.unwrap();
    guard.run(sleep(ms(10_500))).await.unwrap();
    let expected = Vec::from_iter((1..=10).map(|third| started + TTL / 3 * third));
    assert_eq!(rig.faults.sent(Op::Renew), expected);
}

#[tokio::test(start_paused = true)]
async fn a_failed_renewal_is_retried_sooner() {
    let rig = Rig::new();
    for fault in [Fault::Refuse, Fault::LoseReply, Fault::Refuse] {
        rig.faults.once(Op::Renew, fault);
    }
    let guard = rig.locks.lock(JOB).await.unwrap();
    guard.run(sleep(TTL * 2)).await.unwrap();

    let sent = rig.faults.sent(Op::Renew);
    let gaps = Vec::from_iter(sent.windows(2).map(|pair| pair[1] - pair[0]));
    assert!(gaps[..3].iter().all(|gap| !gap.is_zero() && *gap <= TTL / 10), "{gaps:?}");
    assert_eq!(gaps[3], TTL / 3);
}

#[tokio::test(start_paused = true)]
async fn one_hanging_renewal_does_not_hold_up_the_others() {
    let rig = Rig::new();
    rig.faults.once(Op::Renew, Fault::Hang);
    let unlucky = rig.locks.lock(JOB).await.unwrap();
    sleep(ms(10)).await;
    let long = rig.locks.lock("long").await.unwrap();
    let short = rig.locks.lock("short").ttl(ms(100)).wait(Duration::ZERO);
    sleep(ms(1010)).await;
    let short = short.await.unwrap();

    sleep(TTL * 2).await;
    assert_eq!((unlucky.is_held(), long.is_held(), short.is_held()), (false, true, true));
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_the_backend_has_ended_is_lost_at_the_next_renewal() {
    let (rig, started) = (Rig::new(), Instant::now());
    let guard = rig.locks.lock(JOB).await.unwrap();
    assert!(rig.sound_backend.expire(JOB));
    assert!(guard.lost().await.to_string().contains("gone from the backend"));
    assert_eq!(started.elapsed(), TTL / 3);
    assert!(rig.is_free().await);
}

#[tokio::test(start_paused = true)]
async fn lost_replies_cost_neither_a_second_token_nor_the_release() {
    let (rig, started) = (Rig::new(), Instant::now());
    rig.faults.once(Op::Acquire, Fault::LoseReply);
    rig.faults.once(Op::Release, Fault::LoseReply);
    let guard = rig.locks.lock(JOB).await.unwrap();
    assert_eq!(guard.token().get(), 1);
    guard.release().await.unwrap();
    assert!(rig.is_free().await && started.elapsed() < TTL / 3);
}

#[tokio::test(start_paused = true)]
async fn clones_that_release_at_once_report_no_loss() {
    let rig = Rig::new();
    let guard = rig.locks.lock(JOB).await.unwrap();
    let clone = guard.clone();
    rig.faults.once(Op::Release, Fault::SlowRequest(ms(10)));
    let (overtaken, overtaking) = tokio::join!(biased; guard.release(), clone.release());
    overtaken.unwrap();
    overtaking.unwrap();
}
