//! The time held, asking a holder to stop, correcting a resolve, and parking after a number of attempts.

use leasehold::{ErrorKind, Resume, StepError, StepState, TaskStatus};
use leasehold_conformance::fault::{Fault, Op};
use tokio::time::{Instant, sleep};

use crate::rig::{JOB, Rig, TTL, fails_with, ms};
use crate::task_rig::{gives, times_out};

#[tokio::test(start_paused = true)]
async fn a_holder_that_does_not_let_go_when_asked_is_waited_for_until_its_lease_expires() {
    let rig = Rig::new();
    let guard = rig.locks.lock(JOB).await.unwrap();
    assert!(rig.rival.ask_to_stop(JOB, guard.token()).await.unwrap());
    let lost = fails_with(ErrorKind::LeaseLost, guard.run(sleep(TTL)).await);
    assert!(lost.to_string().contains("asked to stop") && guard.is_asked_to_stop(), "{lost}");
    let told_at = Instant::now();
    let _next = rig.rival.lock(JOB).await.unwrap();
    assert!((TTL - ms(100)..=TTL).contains(&told_at.elapsed()), "{:?}", told_at.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_grace_keeps_the_lease_for_that_long() {
    let rig = Rig::new();
    let data = rig.locks.lock(JOB).grace(TTL * 4).claim(&rig.store).await.unwrap();
    let guard = data.guard().unwrap();
    rig.rival.ask_to_stop(JOB, guard.token()).await.unwrap();
    guard.asked_to_stop().await;
    let told_at = Instant::now();
    sleep(TTL * 3).await;
    data.put("last", "word").await.unwrap();
    guard.lost().await;
    assert_eq!(told_at.elapsed(), TTL * 4);
}

#[tokio::test(start_paused = true)]
async fn only_a_grant_after_a_wait_costs_a_second_entry() {
    let rig = Rig::new();
    let acquires = || rig.faults.sent(Op::Acquire).len();
    rig.faults.once(Op::Acquire, Fault::Delay(ms(200)));
    let _slow = rig.locks.lock("slow").await.unwrap();
    sleep(ms(2000)).await;
    assert_eq!(acquires(), 1);

    let holder = rig.rival.lock(JOB).await.unwrap();
    let release = async {
        sleep(ms(500)).await;
        drop(holder);
    };
    let _granted = tokio::join!(rig.locks.lock(JOB), release).0.unwrap();
    let until_granted = acquires();
    sleep(ms(2000)).await;
    assert_eq!(acquires(), until_granted + 1);
}

async fn with_unknown_outcome() -> Rig {
    let rig = Rig::new();
    let task = rig.start(JOB).await;
    fails_with(ErrorKind::UnknownOutcome, task.step("pay", &()).run(times_out).await);
    task.release().await.unwrap();
    rig
}

#[tokio::test(start_paused = true)]
async fn either_verdict_corrects_the_other_until_a_run_has_reached_the_step() {
    let rig = with_unknown_outcome().await;
    let tasks = rig.tasks();
    tasks.resolve_applied(JOB, "pay", &1).await.unwrap();
    tasks.resolve_not_applied(JOB, "pay").await.unwrap();
    rig.start(JOB).await.release().await.unwrap();
    tasks.resolve_applied(JOB, "pay", &2).await.unwrap();

    let task = rig.start(JOB).await;
    assert_eq!(task.step("pay", &()).run(gives(3)).await.unwrap(), 2);
    task.release().await.unwrap();
    fails_with(ErrorKind::Invalid, tasks.resolve_applied(JOB, "pay", &4).await);
    fails_with(ErrorKind::Invalid, tasks.resolve_not_applied(JOB, "pay").await);
}

#[tokio::test(start_paused = true)]
async fn a_result_that_a_run_has_recorded_cannot_be_corrected() {
    let rig = with_unknown_outcome().await;
    rig.tasks().resolve_not_applied(JOB, "pay").await.unwrap();
    let task = rig.start(JOB).await;
    task.step("pay", &()).run(gives(3)).await.unwrap();
    task.release().await.unwrap();
    fails_with(ErrorKind::Invalid, rig.tasks().resolve_applied(JOB, "pay", &4).await);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_outcome_keeps_its_holder_and_the_end_of_its_output() {
    let rig = Rig::new();
    let resumed = rig.tasks().resume_with(rig.locks.lock(JOB).label("web-1")).await;
    let Ok(Resume::Running(task)) = resumed else { panic!("{resumed:?}") };
    let output = "x".repeat(5000) + "end";
    let fail = async |_| Err::<(), _>(StepError::from("timed out").with_output(&output));
    fails_with(ErrorKind::UnknownOutcome, task.step("pay", &()).run(fail).await);
    task.release().await.unwrap();

    let step = rig.info(JOB).await.unknown.remove(0);
    assert!(matches!(step.state, StepState::Unknown));
    assert_eq!(step.holder.as_deref(), Some("web-1"));
    assert_eq!(step.output.as_deref(), Some(&output[5003 - StepError::MAX_OUTPUT_BYTES..]));
}

#[tokio::test(start_paused = true)]
async fn attempts_count_crashes_and_runs_with_progress_but_no_clean_end() {
    let rig = Rig::new();
    let tasks = rig.tasks().attempts(12);
    for run in 0..24 {
        let Resume::Running(task) = tasks.resume(JOB).await.unwrap() else { panic!("run {run}") };
        task.checkpoint(&run).await.unwrap();
        match run % 4 {
            1 => drop(task),
            3 => task.abandon().await.unwrap(),
            _ => task.release().await.unwrap(),
        }
    }
    assert_eq!(rig.info(JOB).await.status, TaskStatus::Parked);
}

#[tokio::test(start_paused = true)]
async fn a_lower_number_of_attempts_counts_the_runs_so_far() {
    let rig = Rig::new();
    rig.start(JOB).await.abandon().await.unwrap();
    assert!(matches!(rig.tasks().attempts(1).resume(JOB).await, Ok(Resume::Parked)));
}

#[tokio::test]
async fn the_time_held_is_never_too_long() {
    let rig = Rig::new();
    for number in 0..100 {
        let (name, began) = (format!("job/{number}"), Instant::now());
        let _guard = rig.locks.lock(&name).await.unwrap();
        let held = rig.locks.status(&name).await.unwrap().unwrap().holders[0].held.unwrap();
        assert!(held <= began.elapsed(), "{held:?}");
    }
}
