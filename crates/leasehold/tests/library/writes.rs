//! A write applies at most once, and its error tells whether it may have.

use leasehold::ErrorKind::{self, Conflict, Denied, Indeterminate, Unavailable};
use leasehold::Fenced;
use leasehold::adapter::Written;
use leasehold_conformance::fault::{Fault, Op};
use tokio::time::{sleep, timeout};

use crate::rig::{JOB, Rig, create, fails_with, ms};

#[tokio::test(start_paused = true)]
async fn a_write_whose_reply_is_lost_applies_once() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    rig.faults.once(Op::Write, Fault::LoseReply);
    let version = handle.write(create("key")).await.unwrap();
    assert_eq!(rig.faults.sent(Op::Write).len(), 2);
    assert_eq!(handle.get_versioned("key").await.unwrap().unwrap().version, version);

    rig.faults.once(Op::Write, Fault::LoseReply);
    fails_with(Conflict, handle.write(create("key")).await);
}

#[tokio::test(start_paused = true)]
async fn a_resend_does_not_undo_another_handles_write() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    let child = Fenced::attach(rig.sound_store.clone(), handle.fence().clone());
    rig.faults.once(Op::Write, Fault::LoseReply);
    let (ours, theirs) =
        tokio::join!(biased; handle.put("key", "ours"), child.put("key", "theirs"));
    assert!(ours.unwrap() < theirs.unwrap());
    assert_eq!(rig.stored("key").await.unwrap(), "theirs");
}

#[tokio::test(start_paused = true)]
async fn a_write_whose_receipt_was_pushed_out_is_indeterminate() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    rig.faults.once(Op::Write, Fault::LoseReply);
    rig.faults.once(Op::Write, Fault::SlowRequest(ms(100)));
    let crowd = async {
        for _ in 0..100 {
            let child = Fenced::attach(rig.sound_store.clone(), handle.fence().clone());
            child.put("key", "theirs").await.unwrap();
        }
    };
    let (ours, ()) = tokio::join!(biased; handle.put("key", "ours"), crowd);
    fails_with(Indeterminate, ours);
    assert_eq!(rig.stored("key").await.unwrap(), "theirs");
}

#[tokio::test(start_paused = true)]
async fn one_doubtful_attempt_makes_any_failure_indeterminate() {
    for kind in [Unavailable, Denied] {
        let rig = Rig::new();
        let handle = rig.claim().await;
        rig.faults.always(Op::Write, Fault::Fail(kind));
        fails_with(kind, handle.put("key", "never sent").await);
        assert_eq!(rig.stored("key").await, None);

        rig.faults.once(Op::Write, Fault::LoseReply);
        fails_with(Indeterminate, handle.put("key", "applied").await);
        assert_eq!(rig.stored("key").await.unwrap(), "applied");

        rig.faults.heal();
        handle.put("key", "the handle still works").await.unwrap();
        assert_eq!(rig.stored("key").await.unwrap(), "the handle still works");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_after_a_lost_reply_is_indeterminate_and_final() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    rig.faults.once(Op::Write, Fault::LoseReply);
    let (outcome, ()) = tokio::join!(biased; handle.put("key", "applied"), rig.mark(1000));

    fails_with(Indeterminate, outcome);
    assert_eq!(rig.stored("key").await.unwrap(), "applied");
    fails_with(ErrorKind::Fenced, handle.guard().unwrap().check());
    fails_with(ErrorKind::Fenced, handle.get("key").await);
}

#[tokio::test(start_paused = true)]
async fn a_write_is_not_resent_once_the_lease_has_ended() {
    let rig = Rig::new();
    let handle = rig.locks.lock(JOB).max_hold(ms(100)).claim(&rig.store).await.unwrap();
    rig.faults.always(Op::Write, Fault::Refuse);
    let heal = async {
        sleep(ms(101)).await;
        rig.faults.heal();
    };
    let (outcome, ()) = tokio::join!(handle.put("key", "late"), heal);
    fails_with(ErrorKind::LeaseLost, outcome);
    assert_eq!(rig.stored("key").await, None);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_write_never_lands_after_a_later_one() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    rig.faults.once(Op::Write, Fault::Hang);
    timeout(ms(10), handle.put("key", "dropped")).await.unwrap_err();
    handle.put("key", "later").await.unwrap();

    let late = rig.writes().replay().await;
    assert!(matches!(late[..], [Written::Moved(_), Written::Moved(_)]), "{late:?}");
    assert_eq!(rig.stored("key").await.unwrap(), "later");
}

#[tokio::test(start_paused = true)]
async fn a_dropped_write_that_landed_is_not_mistaken_for_the_next() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    rig.faults.once(Op::Write, Fault::SlowReply(ms(100)));
    timeout(ms(10), handle.put("key", "dropped")).await.unwrap_err();
    assert_eq!(rig.stored("key").await.unwrap(), "dropped");
    handle.put("key", "later").await.unwrap();
    assert_eq!(rig.stored("key").await.unwrap(), "later");
}
