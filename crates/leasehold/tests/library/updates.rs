//! The whole job in one call.

use std::future::pending;
use std::time::Duration;

use leasehold::ErrorKind::{
    Busy, Fenced, Incompatible, Indeterminate, Invalid, LeaseLost, Unavailable,
};
use leasehold::{Acquire, Error, Result, Store};
use leasehold_conformance::fault::{Fault, Faulty, Op};
use tokio::time::{Instant, sleep, timeout};

use crate::rig::{JOB, Rig, TTL, assert_invalid, fails_with, ms};

async fn add_one(lock: Acquire, store: &(impl Store + Clone)) -> Result<i64> {
    lock.update_json(store, "n", async |old: Option<i64>| Ok::<_, Error>(old.unwrap_or(0) + 1))
        .await
}

async fn update(rig: &Rig) -> Result<i64> {
    add_one(rig.locks.lock(JOB), &rig.store).await
}

#[tokio::test(start_paused = true)]
async fn the_caller_waits_for_three_round_trips() {
    let (rig, started) = (Rig::new(), Instant::now());
    for op in [Op::Acquire, Op::Claim, Op::Read, Op::Write, Op::Release] {
        rig.faults.always(op, Fault::Delay(ms(10)));
    }
    assert_eq!(update(&rig).await.unwrap(), 1);
    assert_eq!((started.elapsed(), rig.is_free().await), (ms(60), false));

    rig.locks.flush().await.unwrap();
    assert_eq!((rig.faults.requests(), rig.is_free().await), (4, true));
}

#[tokio::test(start_paused = true)]
async fn a_store_whose_claim_does_not_read_is_read_afterwards() {
    let rig = Rig::new();
    let store = Faulty::new(rig.sound_store.clone(), rig.faults.clone()).without_optional_methods();
    for count in 1..=2 {
        assert_eq!(add_one(rig.locks.lock(JOB), &store).await.unwrap(), count);
    }
    assert_eq!(rig.faults.sent(Op::Read).len(), 2);
}

#[derive(Debug, PartialEq)]
enum Mishap {
    Overdrawn,
    Lock(leasehold::ErrorKind),
}

impl From<Error> for Mishap {
    fn from(error: Error) -> Self {
        Self::Lock(error.kind())
    }
}

#[tokio::test(start_paused = true)]
async fn the_callers_own_error_writes_nothing_and_frees_the_lock() {
    let rig = Rig::new();
    let withdraw = || rig.locks.lock(JOB).wait(ms(0));
    let refuse = async |_| Err(Mishap::Overdrawn);
    assert_eq!(withdraw().update(&rig.store, "n", refuse).await, Err(Mishap::Overdrawn));
    assert_eq!((rig.faults.sent(Op::Write).len(), rig.stored("n").await), (0, None));

    let _rival = rig.rival.lock(JOB).await.unwrap();
    assert_eq!(withdraw().update(&rig.store, "n", refuse).await, Err(Mishap::Lock(Busy)));
}

#[tokio::test(start_paused = true)]
async fn the_future_can_be_spawned() {
    let Rig { locks, sound_store, .. } = Rig::new();
    let both = async move {
        let append = |old: Option<Vec<u8>>| async move {
            Ok::<_, Error>([old.unwrap_or_default(), b"1".into()].concat())
        };
        locks.lock(JOB).update(&sound_store, "n", append).await?;
        let double = |old: Option<i64>| async move { Ok::<_, Error>(old.unwrap() * 2) };
        locks.lock(JOB).update_json(&sound_store, "n", double).await
    };
    assert_eq!(tokio::spawn(both).await.unwrap().unwrap(), 2);
}

#[tokio::test(start_paused = true)]
async fn bad_input_loses_nothing() {
    let rig = Rig::new();
    let (lock, store) = (|| rig.locks.lock(JOB), &rig.store);
    let keep = async |old: Option<Vec<u8>>| Ok::<_, Error>(old.unwrap());
    assert_invalid(lock().update(store, "", keep).await, "key", "at least one character");
    assert_eq!(rig.faults.requests(), 0);

    update(&rig).await.unwrap();
    let divide = async |old: Option<f64>| Ok::<_, Error>(old.unwrap() / 0.0);
    assert_invalid(lock().update_json(store, "n", divide).await, "f64", "infinite or NaN");
    let as_text = async |old: Option<String>| Ok::<_, Error>(old.unwrap());
    fails_with(Incompatible, lock().update_json(store, "n", as_text).await);
    let inflate = async |_| Ok::<_, Error>(vec![0; store.limits().value_bytes + 1]);
    fails_with(Invalid, lock().update(store, "n", inflate).await);
    assert_eq!(update(&rig).await.unwrap(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_backend_that_is_behind_costs_no_run_of_the_closure() {
    let (rig, mut runs) = (Rig::new(), 0);
    rig.mark(1000).await;
    let count = async |_| {
        runs += 1;
        Ok::<_, Error>(b"new".into())
    };
    rig.locks.lock(JOB).update(&rig.store, "n", count).await.unwrap();
    assert_eq!((runs, rig.faults.sent(Op::Claim).len()), (1, 2));
}

#[tokio::test(start_paused = true)]
async fn a_holder_that_has_lost_the_lock_writes_nothing() {
    let rig = Rig::new();
    let overtaken = async |_| {
        rig.sound_backend.expire(JOB);
        add_one(rig.rival.lock(JOB), &rig.sound_store).await.map(|_| 100)
    };
    fails_with(Fenced, rig.locks.lock(JOB).update_json(&rig.store, "n", overtaken).await);

    rig.faults.always(Op::Renew, Fault::Refuse);
    let hang = async |_| pending::<Result<i64>>().await;
    fails_with(LeaseLost, rig.locks.lock(JOB).update_json(&rig.store, "n", hang).await);
    assert_eq!(rig.stored("n").await.unwrap(), "1");
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_is_resolved_before_a_waiter_gets_in() {
    let rig = Rig::new();
    rig.faults.once(Op::Claim, Fault::LoseReply);
    rig.faults.once(Op::Write, Fault::LoseReply);
    let waiter = async {
        sleep(ms(1)).await;
        add_one(rig.rival.lock(JOB), &rig.sound_store).await
    };
    let (first, second) = tokio::join!(update(&rig), waiter);
    assert_eq!((first.unwrap(), second.unwrap()), (1, 2));
}

#[tokio::test(start_paused = true)]
async fn the_next_update_settles_one_that_is_in_doubt() {
    let rig = Rig::new();
    rig.faults.always(Op::Write, Fault::LandLate(TTL * 2));
    fails_with(Indeterminate, update(&rig).await);
    rig.faults.heal();

    assert_eq!(update(&rig).await.unwrap(), 1);
    assert_eq!(update(&rig).await.unwrap(), 2);
    sleep(TTL * 3).await;
    assert_eq!(rig.stored("n").await.unwrap(), "2");
}

#[tokio::test(start_paused = true)]
async fn a_slow_or_lost_release_never_makes_the_next_request_busy() {
    let rig = Rig::new();
    let try_once = || add_one(rig.locks.lock(JOB).wait(Duration::ZERO), &rig.store);
    for fault in [Fault::SlowRequest(ms(100)), Fault::SlowRequest(ms(700)), Fault::LoseRequest] {
        rig.faults.once(Op::Release, fault);
        for _ in 0..2 {
            try_once().await.unwrap();
        }
        rig.locks.flush().await.unwrap();
    }

    rig.faults.always(Op::Release, Fault::Refuse);
    add_one(rig.locks.lock(JOB).ttl(TTL * 10), &rig.store).await.unwrap();
    let error = fails_with(Unavailable, try_once().await).to_string();
    assert!(error.contains("has not confirmed this client's release"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn no_kind_of_request_is_busy_after_any_that_has_ended_or_was_dropped() {
    let kinds: [fn(Acquire) -> Acquire; 2] = [|plain| plain, |lock| lock.permits(1)];
    for (first, next) in kinds.into_iter().flat_map(|first| kinds.map(|next| (first, next))) {
        for dropped_after in (0..=120).step_by(5) {
            let rig = Rig::new();
            for op in [Op::Acquire, Op::Claim, Op::Write] {
                rig.faults.always(op, Fault::Delay(ms(10)));
            }
            rig.faults.always(Op::Release, Fault::SlowRequest(ms(400)));
            drop(timeout(ms(dropped_after), add_one(first(rig.locks.lock(JOB)), &rig.store)).await);
            let tried = next(rig.locks.lock(JOB)).wait(Duration::ZERO).await;
            assert!(tried.is_ok(), "after {dropped_after} ms: {tried:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_claim_in_doubt_leaves_no_doubt_about_the_value() {
    let rig = Rig::new();
    rig.faults.always(Op::Claim, Fault::LoseReply);
    fails_with(Unavailable, update(&rig).await);
}

#[tokio::test(start_paused = true)]
async fn an_update_that_is_dropped_anywhere_frees_the_lock() {
    for dropped_after in (0..=60).step_by(5) {
        let rig = Rig::new();
        for op in [Op::Acquire, Op::Claim, Op::Write] {
            rig.faults.always(op, Fault::Delay(ms(10)));
        }
        drop(timeout(ms(dropped_after), update(&rig)).await);
        rig.locks.flush().await.unwrap();
        assert!(rig.is_free().await, "after {dropped_after} ms");
    }
}
