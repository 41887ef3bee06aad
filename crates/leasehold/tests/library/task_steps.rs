//! Steps and checkpoints within a run and across runs.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use futures_util::future::try_join_all;
use leasehold::{ErrorKind, Fenced, StepError, Task};
use leasehold_conformance::fault::{Fault, Op};
use serde::Serialize;
use tokio::sync::Barrier;
use tokio::time::timeout;

use crate::rig::{JOB, LATENCY, Rig, TTL, assert_invalid, fails_with, ms};
use crate::task_rig::{gives, times_out};

#[tokio::test(start_paused = true)]
async fn input_is_compared_by_meaning() {
    #[derive(Serialize)]
    struct Unsorted {
        tax: f64,
        cents: u32,
    }
    let rig = Rig::new();
    let charge = async |input: &[BTreeMap<&str, f64>]| {
        rig.start(JOB).await.step("charge", input).run(gives(2)).await
    };
    let first = [Unsorted { tax: 1.5, cents: 20 }];
    rig.start(JOB).await.step("charge", &first).run(gives(1)).await.unwrap();

    assert_eq!(charge(&[[("cents", 20.0), ("tax", 1.5)].into()]).await.unwrap(), 1);
    fails_with(ErrorKind::InputMismatch, charge(&[[("cents", 20.0), ("tax", 1.0)].into()]).await);
    fails_with(ErrorKind::InputMismatch, charge(&[[("cents", 20.0)].into()]).await);
}

#[tokio::test(start_paused = true)]
async fn a_name_used_twice_in_one_run_is_an_error_also_in_a_replay() {
    let rig = Rig::new();
    for _ in 0..2 {
        let task = rig.start(JOB).await;
        task.step("charge", &()).run(gives(1)).await.unwrap();
        let again = task.clone().step("charge", &()).run(gives(2)).await;
        assert_invalid(again, "charge", "put a counter in its name");
    }
}

#[tokio::test(start_paused = true)]
async fn a_step_that_was_not_applied_or_not_begun_may_be_tried_again_in_the_same_run() {
    let rig = Rig::new();
    let task = rig.start(JOB).await;
    let refused = async |_| Err::<u32, _>(StepError::not_applied("connection refused"));
    fails_with(ErrorKind::Unavailable, task.step("charge", &()).run(refused).await);
    for op in [Op::Read, Op::Write] {
        rig.faults.always(op, Fault::Refuse);
        fails_with(ErrorKind::Unavailable, task.step("charge", &()).run(gives(1)).await);
        rig.faults.heal();
    }
    assert_eq!(task.step("charge", &()).run(gives(2)).await.unwrap(), 2);
}

#[tokio::test(start_paused = true)]
async fn steps_run_concurrently_with_keys_of_their_own_and_are_replayed() {
    let (rig, all_begun) = (Rig::new(), Barrier::new(20));
    rig.faults.always(Op::Write, LATENCY);
    let task = rig.start(JOB).await;
    let effect = async |key| {
        all_begun.wait().await;
        Ok::<_, StepError>(format!("{key}"))
    };
    let steps = try_join_all((0..20).map(|n| task.step(format!("call {n}"), &n).run(effect)));
    let keys = timeout(TTL, steps).await.unwrap().unwrap();
    assert_eq!(keys.iter().collect::<HashSet<_>>().len(), 20);
    task.release().await.unwrap();

    let task = rig.start(JOB).await;
    let replays = (0..20).map(|n| task.step(format!("call {n}"), &n).run(gives(String::new())));
    assert_eq!(try_join_all(replays).await.unwrap(), keys);
}

#[tokio::test(start_paused = true)]
async fn a_step_costs_one_read_and_two_writes_and_a_replay_no_write() {
    let rig = Rig::new();
    let count = || [Op::Read, Op::Write].map(|op| rig.faults.sent(op).len());
    for writes_per_step in [2, 0] {
        let task = rig.start(JOB).await;
        for n in 0..100 {
            let [reads, writes] = count();
            task.step(format!("call {n}"), &n).run(gives(n)).await.unwrap();
            assert_eq!(count(), [reads + 1, writes + writes_per_step]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn what_no_longer_deserializes_is_an_error_that_loses_nothing() {
    let rig = Rig::new();
    rig.tasks().create(JOB, "input").await.unwrap();
    let task = rig.start(JOB).await;
    task.step("charge", &()).run(gives("secret".to_owned())).await.unwrap();
    task.checkpoint("state").await.unwrap();
    task.release().await.unwrap();

    let task = rig.start(JOB).await;
    fails_with(ErrorKind::Incompatible, task.input::<u32>());
    fails_with(ErrorKind::Incompatible, task.state::<u32>());
    let error = fails_with(ErrorKind::Incompatible, task.step("charge", &()).run(gives(1)).await);
    assert!(!error.to_string().contains("secret"), "{error}");
    drop(task);

    let task = rig.start(JOB).await;
    assert_eq!(task.input::<String>().unwrap(), "input");
    assert_eq!(task.state::<String>().unwrap().unwrap(), "state");
    assert_eq!(task.step("charge", &()).run(gives(String::new())).await.unwrap(), "secret");
}

#[tokio::test(start_paused = true)]
async fn a_rerun_is_limited_from_the_first_attempt_and_not_the_latest() {
    let (rig, window) = (Rig::new(), ms(100));
    let rerun = async |window| {
        rig.start(JOB).await.step("charge", &()).rerun_within(window).run(gives(1)).await
    };
    for _ in 0..2 {
        // The journal's times are the wall clock's, which cannot be paused.
        std::thread::sleep(window);
        let task = rig.start(JOB).await;
        fails_with(
            ErrorKind::UnknownOutcome,
            task.step("charge", &()).rerun().run(times_out).await,
        );
    }
    fails_with(ErrorKind::UnknownOutcome, rerun(window).await);
    assert_eq!(rerun(Duration::from_secs(3600)).await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_question_without_an_answer_leaves_the_step_unknown() {
    let rig = Rig::new();
    let first = rig.start(JOB).await.step("charge", &()).run(times_out).await;
    fails_with(ErrorKind::UnknownOutcome, first);
    let task = rig.start(JOB).await;
    let ask = async |_| Err(StepError::not_applied("connection refused"));
    fails_with(ErrorKind::UnknownOutcome, task.step("charge", &()).run_or_ask(gives(1), ask).await);
    assert_eq!(rig.info(JOB).await.unknown.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_effect_is_dropped_when_the_lease_is_lost() {
    let rig = Rig::new();
    let task = rig.start(JOB).await;
    let endless = |_| {
        rig.sound_backend.expire(JOB);
        std::future::pending::<Result<u32, StepError>>()
    };
    let step = timeout(TTL, task.step("charge", &()).run(endless));
    fails_with(ErrorKind::LeaseLost, step.await.unwrap());
    assert_eq!(rig.info(JOB).await.unknown.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_attached_run_shares_the_journal_and_cannot_change_an_ended_task() {
    let rig = Rig::new();
    let parent = rig.start(JOB).await;
    let attach = || Task::attach(Fenced::attach(rig.store.clone(), parent.data().fence().clone()));
    let child = attach().await.unwrap();
    child.step("charge", &()).run(gives(1)).await.unwrap();
    assert_eq!(parent.step("charge", &()).run(gives(2)).await.unwrap(), 1);
    parent.finish("first").await.unwrap();

    fails_with(ErrorKind::Conflict, child.finish("second").await);
    fails_with(ErrorKind::Conflict, child.checkpoint("late").await);
    assert!(child.step("ship", &()).run(gives(3)).await.is_err());
    assert_invalid(attach().await, JOB, "not a running task");
    assert_eq!(rig.tasks().result(JOB).await.unwrap().unwrap().as_str(), "\"first\"");
}
