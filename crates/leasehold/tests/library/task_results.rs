//! The result of an effect that has run is recorded first, and for as long as the lease lasts.

use futures_util::future::try_join_all;
use leasehold::ErrorKind::{Denied, LeaseLost, Unavailable, UnknownOutcome};
use leasehold::{ErrorKind, Fenced, StepError, Task};
use leasehold_conformance::fault::{Fault, Op};
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::rig::{JOB, Rig, fails_with, ms};
use crate::task_rig::{TestTask, gives};

/// Runs a step whose effect gives `result`, and after which every write meets `fault`.
async fn step_then(
    rig: &Rig,
    task: &TestTask,
    result: Result<u32, StepError>,
    fault: Fault,
) -> leasehold::Result<u32> {
    let effect = async |_| {
        rig.faults.always(Op::Write, fault);
        result
    };
    task.step("charge", &()).run(effect).await
}

async fn heal_after_a_minute(rig: &Rig) {
    sleep(ms(60_000)).await;
    rig.faults.heal();
}

#[tokio::test(start_paused = true)]
async fn a_result_outlasts_an_outage_of_many_timeouts() {
    for fault in [Fault::Refuse, Fault::Hang, Fault::LoseReply] {
        let rig = Rig::new();
        let task = rig.start(JOB).await;
        let (result, ()) =
            tokio::join!(step_then(&rig, &task, Ok(1), fault.clone()), heal_after_a_minute(&rig));
        assert_eq!(result.unwrap(), 1, "{fault:?}");

        task.release().await.unwrap();
        assert_eq!(rig.start(JOB).await.step("charge", &()).run(gives(2)).await.unwrap(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_was_not_applied_is_taken_back_after_an_outage() {
    for fault in [Fault::Hang, Fault::LoseReply] {
        let rig = Rig::new();
        let task = rig.start(JOB).await;
        let refused = step_then(&rig, &task, Err(StepError::not_applied("refused")), fault);
        fails_with(Unavailable, tokio::join!(refused, heal_after_a_minute(&rig)).0);
        assert_eq!(task.step("charge", &()).run(gives(2)).await.unwrap(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn recording_ends_with_the_lease() {
    let rig = Rig::new();
    let task = rig.start(JOB).await;
    rig.faults.always(Op::Renew, Fault::Hang);
    fails_with(LeaseLost, step_then(&rig, &task, Ok(1), Fault::Refuse).await);
}

#[tokio::test(start_paused = true)]
async fn a_result_that_cannot_be_recorded_is_unknown_and_never_not_applied() {
    let outcome = async |is_attached: bool, kind: ErrorKind| {
        let rig = Rig::new();
        let holder = rig.start(JOB).await;
        let attached = Fenced::attach(rig.store.clone(), holder.data().fence().clone());
        let task = if is_attached { &Task::attach(attached).await.unwrap() } else { &holder };
        step_then(&rig, task, Ok(1), Fault::Fail(kind)).await
    };
    fails_with(UnknownOutcome, outcome(false, Denied).await);
    // With no lease to end it, trying has a timeout of its own.
    fails_with(UnknownOutcome, outcome(true, Unavailable).await);
}

#[tokio::test(start_paused = true)]
async fn a_result_goes_before_the_intents_that_wait() {
    let (rig, crowd_waits) = (Rig::new(), Notify::new());
    let task = rig.start(JOB).await;
    rig.faults.always(Op::Write, Fault::SlowReply(ms(20)));
    let early = async {
        let effect = async |_| {
            crowd_waits.notified().await;
            Ok::<_, StepError>(rig.writes().commits().len())
        };
        let ran_at = task.step("early", &()).run(effect).await.unwrap();
        rig.writes().commits().len() - ran_at
    };
    let crowd = async {
        sleep(ms(30)).await;
        let steps = try_join_all((0..3000).map(|n| task.step(n.to_string(), &()).run(gives(n))));
        let release = async {
            sleep(ms(1)).await;
            crowd_waits.notify_one();
        };
        tokio::join!(steps, release).0.unwrap();
    };
    let (commits_until_recorded, ()) = tokio::join!(early, crowd);
    assert!(commits_until_recorded <= 2, "{commits_until_recorded} commits");
}
