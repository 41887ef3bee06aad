//! Looking at tasks and changing them from outside.

use std::time::Duration;

use leasehold::{ErrorKind, Name, Prune, Query, Result, Resume, StepError, Store, TaskStatus};
use leasehold_conformance::fault::{Fault, Op};

use crate::rig::{JOB, Rig, TTL, assert_invalid, fails_with};
use crate::task_rig::{TestTask, gives, times_out};

#[tokio::test(start_paused = true)]
async fn a_mistyped_name_or_cursor_is_refused_and_leaves_no_mark() {
    let rig = Rig::new();
    let (tasks, fix) = (rig.tasks(), "check the name");
    assert_invalid(tasks.cancel("typo").await, "typo", fix);
    assert_invalid(tasks.wake("typo").await, "typo", fix);
    assert_invalid(tasks.retry("typo").await, "typo", fix);
    assert_invalid(tasks.resolve_not_applied("typo", "charge").await, "typo", fix);
    assert_invalid(tasks.all(&Query::all().after("9:x")).await, "9:x", "not a cursor");
    assert_eq!(rig.faults.sent(Op::Claim), []);
}

#[tokio::test(start_paused = true)]
async fn simultaneous_cancels_do_not_shut_each_other_out() {
    let rig = Rig::new();
    let (tasks, _held) = (rig.tasks(), rig.start(JOB).await);
    rig.faults.always(Op::Write, Fault::SlowRequest(Duration::from_millis(100)));
    let (first, second) = tokio::join!(tasks.cancel(JOB), tasks.cancel(JOB));
    assert_ne!(first.unwrap(), second.unwrap());
    assert_eq!(rig.info(JOB).await.status, TaskStatus::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_that_the_store_denies_leaves_the_holder_alone() {
    let rig = Rig::new();
    let held = rig.start(JOB).await;
    rig.faults.once(Op::Claim, Fault::Fail(ErrorKind::Denied));
    fails_with(ErrorKind::Denied, rig.tasks().cancel(JOB).await);
    assert_eq!(rig.rival.status(JOB).await.unwrap().unwrap().waiters, 0);
    tokio::time::sleep(TTL).await;
    held.finish(&()).await.unwrap();
}

/// The rig's backend does not tell the tokens of waiters.
#[tokio::test(start_paused = true)]
async fn a_slow_cancel_hands_an_idle_holders_task_to_no_waiter() {
    let rig = Rig::new();
    let (tasks, _held) = (rig.tasks(), rig.start(JOB).await);
    rig.faults.always(Op::Write, Fault::SlowRequest(TTL / 2));
    let (first, second, cancelled) =
        tokio::join!(biased; tasks.resume(JOB), tasks.resume(JOB), tasks.cancel(JOB));
    assert!(cancelled.unwrap());
    for found in [first, second] {
        assert!(matches!(found, Ok(Resume::Cancelled)), "{found:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_passes_a_mark_that_is_ahead_of_the_backend() {
    let rig = Rig::new();
    let _held = rig.start(JOB).await;
    rig.mark(1000).await;
    assert!(rig.tasks().cancel(JOB).await.unwrap());
    assert!(rig.is_free().await);
}

#[tokio::test(start_paused = true)]
async fn pruning_spares_what_is_too_young() {
    let rig = Rig::new();
    rig.start("task").await.finish(&()).await.unwrap();
    rig.claim().await.release().await.unwrap();
    for (seconds, expected) in [(3600, (0, 0)), (0, (1, 1))] {
        let what = Prune::older_than(Duration::from_secs(seconds)).marks(true);
        let pruned = rig.tasks().prune(&what).await.unwrap();
        assert_eq!((pruned.tasks, pruned.marks), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn pruning_a_fresh_name_refuses_no_claim_that_is_under_way() {
    for is_task in [true, false] {
        let rig = Rig::new();
        let distant = rig.locks.lock("new").await.unwrap();
        if is_task {
            rig.start(JOB).await.finish(&()).await.unwrap();
        } else {
            rig.claim().await.release().await.unwrap();
        }
        rig.faults.once(Op::Claim, Fault::SlowRequest(Duration::from_millis(200)));
        let (tasks, what) = (rig.tasks(), Prune::older_than(Duration::ZERO).marks(true));
        let (claimed, pruned) = tokio::join!(biased; distant.claim(&rig.store), tasks.prune(&what));
        claimed.unwrap().release().await.unwrap();
        assert_eq!(pruned.unwrap().tasks, u64::from(is_task));
        assert!(
            rig.sound_store
                .mark(rig.locks.namespace(), &Name::new(JOB).unwrap(), TTL)
                .await
                .unwrap()
                .is_none()
        );
    }
}

/// The compiler does most of this test: it accepts only futures that are `Send`.
#[tokio::test(start_paused = true)]
async fn every_future_of_a_task_can_be_spawned() {
    async fn start(rig: &Rig, name: &str) -> Result<TestTask> {
        let Resume::Running(task) = rig.tasks().resume_with(rig.locks.lock(name)).await? else {
            panic!("{name} is not running")
        };
        Ok(task)
    }
    let everything = async {
        let rig = Rig::new();
        let (tasks, all) = (rig.tasks(), Query::all());
        assert!(tasks.create(JOB, &1).await?);
        let task = start(&rig, JOB).await?;
        drop(TestTask::attach(task.data().clone()).await?);
        let ask = async |_| Ok::<_, StepError>(None);
        task.run(task.step("asked", &()).run_or_ask(gives(1), ask)).await??;
        for step in ["applied", "not applied"] {
            fails_with(ErrorKind::UnknownOutcome, task.step(step, &()).run(times_out).await);
        }
        task.checkpoint(&1).await?;
        task.suspend(&2).await?;

        assert_eq!(tasks.steps(JOB, &all).await?.items.len(), 3);
        tasks.resolve_applied(JOB, "applied", &1).await?;
        tasks.resolve_not_applied(JOB, "not applied").await?;
        assert!(tasks.wake(JOB).await? && !tasks.retry(JOB).await?);
        rig.start(JOB).await.suspend_until(&3, std::time::UNIX_EPOCH).await?;
        start(&rig, JOB).await?.abandon().await?;
        start(&rig, JOB).await?.release().await?;
        assert_eq!(tasks.unfinished(&all).await?.items.len(), 1);
        assert_eq!(tasks.all(&all).await?.items.len(), 1);
        assert_eq!(tasks.with_unknown_outcomes(&all).await?.items.len(), 0);
        start(&rig, JOB).await?.finish(&4).await?;
        start(&rig, "doomed").await?.fail("no luck").await?;
        assert!(!tasks.cancel(JOB).await? && tasks.result(JOB).await?.is_some());
        assert_eq!(rig.info(JOB).await.status, TaskStatus::Finished);
        tasks.prune(&Prune::older_than(Duration::ZERO)).await
    };
    assert_eq!(tokio::spawn(everything).await.unwrap().unwrap().tasks, 2);
}
