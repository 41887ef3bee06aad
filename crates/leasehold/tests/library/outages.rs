//! Waiters and ends of runs, while a server is away.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use leasehold::{Ending, ErrorKind, Result, TaskStatus};
use leasehold_conformance::fault::{Fault, Op};
use tokio::time::{Instant, sleep};

use crate::rig::{JOB, Rig, fails_with, ms};

fn cut_off(rig: &Rig, ops: &[Op]) {
    ops.iter().for_each(|op| rig.faults.always(*op, Fault::Refuse));
}

const BACKEND: [Op; 4] = [Op::Acquire, Op::Renew, Op::Release, Op::Status];

#[tokio::test(start_paused = true)]
async fn every_kind_of_waiter_outlasts_any_number_of_outages() {
    for kind in ["plain", "shared", "permit", "all"] {
        let rig = Rig::new();
        let (lock, held) = (rig.locks.lock(JOB), rig.rival.lock(JOB));
        let holder = if kind == "permit" { held.permits(1) } else { held }.await.unwrap();
        let waiting: BoxFuture<'_, Result<()>> = match kind {
            "plain" => async { lock.await.map(drop) }.boxed(),
            "shared" => async { lock.shared().await.map(drop) }.boxed(),
            "permit" => async { lock.permits(1).await.map(drop) }.boxed(),
            _ => rig.locks.lock_all(["a", JOB]).into_future().map(|it| it.map(drop)).boxed(),
        };
        let waiter = tokio::spawn(waiting);
        for _ in 0..8 {
            sleep(ms(2000)).await;
            cut_off(&rig, &BACKEND);
            sleep(ms(20_000)).await;
            rig.faults.heal();
        }
        assert!(!waiter.is_finished(), "{kind}: {:?}", waiter.await);
        drop(holder);
        waiter.await.unwrap().unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_waiter_keeps_its_place_while_its_lease_lasts() {
    let rig = Rig::new();
    let holder = rig.rival.lock(JOB).await.unwrap();
    let first = tokio::spawn(rig.locks.lock(JOB).ttl(ms(60_000)).into_future());
    sleep(ms(1)).await;
    let second = tokio::spawn(rig.rival.lock(JOB).into_future());
    cut_off(&rig, &BACKEND);
    sleep(ms(40_000)).await;
    rig.faults.heal();
    drop(holder);
    let first = first.await.unwrap().unwrap();
    assert!(first.is_held() && !second.is_finished());
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_ends_in_an_outage_ends_on_time_and_says_why() {
    let rig = Rig::new();
    let (_holder, began) = (rig.rival.lock(JOB).await.unwrap(), Instant::now());
    let waiter = tokio::spawn(rig.locks.lock(JOB).wait(ms(30_000)).into_future());
    sleep(ms(1)).await;
    cut_off(&rig, &BACKEND);
    fails_with(ErrorKind::Unavailable, waiter.await.unwrap());
    assert_eq!(began.elapsed(), ms(30_000));
}

#[tokio::test(start_paused = true)]
async fn a_server_that_was_never_reached_and_a_refusal_are_reported() {
    for op in [Op::Acquire, Op::Claim] {
        let rig = Rig::new();
        cut_off(&rig, &[op]);
        fails_with(ErrorKind::Unavailable, rig.locks.lock(JOB).claim(&rig.store).await);
    }
    let rig = Rig::new();
    let _holder = rig.rival.lock(JOB).await.unwrap();
    let waiter = tokio::spawn(rig.locks.lock(JOB).into_future());
    sleep(ms(1)).await;
    rig.faults.always(Op::Acquire, Fault::Fail(ErrorKind::Denied));
    fails_with(ErrorKind::Denied, waiter.await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_waiter_whose_turn_comes_while_the_store_is_away_goes_on() {
    let rig = Rig::new();
    let holder = rig.rival.lock(JOB).await.unwrap();
    let outage = async {
        sleep(ms(1)).await;
        cut_off(&rig, &[Op::Claim]);
        drop(holder);
        sleep(ms(20_000)).await;
        rig.faults.heal();
    };
    let (claimed, ()) = tokio::join!(rig.locks.lock(JOB).claim(&rig.store), outage);
    claimed.unwrap().put("key", "value").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_finish_is_recorded_after_an_outage_of_the_store() {
    for fault in [Fault::Refuse, Fault::LoseRequest, Fault::LoseReply] {
        let rig = Rig::new();
        let task = rig.start(JOB).await;
        rig.faults.always(Op::Write, fault);
        cut_off(&rig, &[Op::Read]);
        let (finished, ()) =
            tokio::join!(task.finish(&7), sleep(ms(60_000)).map(|()| rig.faults.heal()));
        finished.unwrap();
        assert_eq!(rig.info(JOB).await.status, TaskStatus::Finished);
        assert_eq!(rig.tasks().history(JOB).await.unwrap().runs[0].ending, Ending::Finished);
    }
}

#[tokio::test(start_paused = true)]
async fn but_only_while_the_lease_lasts_and_a_release_does_not_wait() {
    let rig = Rig::new();
    let (task, other) = (rig.start(JOB).await, rig.start("other").await);
    cut_off(&rig, &[Op::Write]);
    fails_with(ErrorKind::Unavailable, other.release().await);
    let expire = sleep(ms(60_000)).map(|()| rig.sound_backend.expire(JOB));
    fails_with(ErrorKind::LeaseLost, tokio::join!(task.finish(&7), expire).0);
}
