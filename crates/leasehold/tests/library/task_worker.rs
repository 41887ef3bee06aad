//! The loop that takes over runnable tasks.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use leasehold::{Error, ErrorKind, Result, StepError, TaskStatus, Worker};
use leasehold_conformance::fault::{Fault, Op};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::rig::{JOB, LATENCY, Rig, TestStore, assert_invalid, fails_with, ms};
use crate::task_rig::{TestTask, gives};

const MINUTE: Duration = Duration::from_secs(60);

/// What handlers have noted.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn note(&self, entry: &str) {
        self.0.lock().push(entry.to_owned());
    }

    fn entries(&self) -> Vec<String> {
        self.0.lock().clone()
    }
}

/// Runs `worker` in a task of its own, and begins its shutdown after a minute.
async fn work_for_a_minute<F>(
    worker: Worker<TestStore>,
    handler: fn(TestTask, Log) -> F,
) -> Vec<String>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let log = Log::default();
    let handlers_log = log.clone();
    let work = worker.run(sleep(MINUTE), move |task| handler(task, handlers_log.clone()));
    tokio::spawn(work).await.unwrap().unwrap();
    log.entries()
}

async fn note_and_finish(task: TestTask, log: Log) -> Result<()> {
    log.note(task.name().as_str());
    task.finish(&()).await
}

async fn rig_with_a_job() -> Rig {
    let rig = Rig::new();
    rig.tasks().create(JOB, &()).await.unwrap();
    rig
}

async fn assert_stands(rig: &Rig, status: TaskStatus, unclean_ends: u32) {
    let info = rig.info(JOB).await;
    assert_eq!((info.status, info.unclean_ends), (status, unclean_ends));
    assert!(rig.is_free().await);
}

#[tokio::test(start_paused = true)]
async fn a_worker_takes_only_due_tasks_under_its_prefix_that_have_no_holder() {
    let (rig, now) = (Rig::new(), SystemTime::now());
    for name in ["a/created", "a/cancelled", "b/created"] {
        rig.tasks().create(name, &()).await.unwrap();
    }
    rig.tasks().cancel("a/cancelled").await.unwrap();
    drop(rig.start("a/crashed").await);
    rig.start("a/due").await.suspend_until(&(), now - MINUTE).await.unwrap();
    rig.start("a/sleeping").await.suspend_until(&(), now + 60 * MINUTE).await.unwrap();
    rig.start("a/waiting").await.suspend(&()).await.unwrap();
    rig.start("a/finished").await.finish(&()).await.unwrap();
    let held = rig.start("a/held").await;

    let mut taken = work_for_a_minute(rig.tasks().worker("a/"), note_and_finish).await;
    taken.sort();
    assert_eq!(taken, ["a/crashed", "a/created", "a/due"]);
    held.finish(&()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_worker_runs_as_many_tasks_at_once_as_it_may_and_no_more() {
    let rig = Rig::new();
    for n in 0..10 {
        rig.tasks().create(format!("job/{n}"), &()).await.unwrap();
    }
    let log = work_for_a_minute(rig.tasks().worker("").concurrency(3), |task, log| async move {
        log.note("begin");
        sleep(ms(5000)).await;
        log.note("end");
        task.finish(&()).await
    });
    let log = log.await;
    let at_once = log.iter().scan(0, |running, entry| {
        *running += if entry == "begin" { 1 } else { -1 };
        Some(*running)
    });
    assert_eq!((at_once.max(), log.len()), (Some(3), 20));
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_lets_a_step_end_begins_no_other_and_is_a_clean_end() {
    let rig = rig_with_a_job().await;
    let log = work_for_a_minute(rig.tasks().worker(""), |task, log| async move {
        let slow = async |_| {
            task.stopping().await;
            sleep(ms(5000)).await;
            Ok::<_, StepError>(1)
        };
        task.step("charge", &()).run(slow).await?;
        let error = fails_with(ErrorKind::Unavailable, task.step("ship", &()).run(gives(1)).await);
        log.note("refused");
        Err(error)
    });
    assert_eq!(log.await, ["refused"]);
    assert_stands(&rig, TaskStatus::Runnable, 0).await;

    let task = rig.start(JOB).await;
    assert_eq!(task.step("charge", &()).run(gives(2)).await.unwrap(), 1);
    assert_eq!(task.step("ship", &()).run(gives(2)).await.unwrap(), 2);
    assert_eq!(rig.info(JOB).await.unclean_ends, 0);
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_outlasts_the_grace_is_dropped_and_that_is_a_clean_end() {
    let (rig, began) = (rig_with_a_job().await, Instant::now());
    work_for_a_minute(rig.tasks().worker("").grace(ms(7000)), |_, _| std::future::pending()).await;
    assert_eq!(began.elapsed().as_secs(), 67);
    rig.start(JOB).await.release().await.unwrap();
    assert_stands(&rig, TaskStatus::Runnable, 0).await;
}

#[tokio::test(start_paused = true)]
async fn a_panicking_handler_parks_its_task_and_spares_the_others() {
    let rig = rig_with_a_job().await;
    rig.tasks().create("other", &()).await.unwrap();
    let worker = rig.tasks().park_after(3).worker("").concurrency(1);
    let log = work_for_a_minute(worker, |task, log| async move {
        log.note(task.name().as_str());
        assert_ne!(task.name().as_str(), JOB, "this handler is meant to panic");
        task.finish(&()).await
    });
    assert_eq!(log.await, [JOB, "other", JOB, JOB]);
    assert_stands(&rig, TaskStatus::Parked, 3).await;
}

/// On the wall clock, since the pause after a failure is stored.
#[tokio::test]
async fn a_failing_handler_is_called_again_after_a_pause_until_its_task_is_parked() {
    let (rig, calls) = (rig_with_a_job().await, Arc::new(Mutex::new(Vec::new())));
    let parked = async {
        while rig.info(JOB).await.status != TaskStatus::Parked {
            sleep(ms(10)).await;
        }
    };
    let noted = Arc::clone(&calls);
    let work = rig.tasks().park_after(2).worker("").sweep_every(ms(10)).run(parked, move |_| {
        noted.lock().push(Instant::now());
        async { Err("no luck") }
    });
    tokio::time::timeout(MINUTE, work).await.unwrap().unwrap();
    assert_stands(&rig, TaskStatus::Parked, 2).await;
    let calls = calls.lock();
    assert!(calls.len() == 2 && calls[1] - calls[0] >= ms(990), "{calls:?}");
}

#[tokio::test(start_paused = true)]
async fn code_after_the_finish_still_runs_and_its_failure_changes_nothing() {
    let rig = rig_with_a_job().await;
    rig.faults.always(Op::Release, LATENCY);
    let log = work_for_a_minute(rig.tasks().worker(""), |task, log| async move {
        task.finish(&()).await?;
        sleep(ms(10_000)).await;
        log.note("afterwards");
        Err(Error::invalid("too late to matter"))
    });
    assert_eq!(log.await, ["afterwards"]);
    assert_stands(&rig, TaskStatus::Finished, 0).await;
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_tasks_handler_is_dropped() {
    let rig = rig_with_a_job().await;
    let work = work_for_a_minute(rig.tasks().worker(""), |_task, log| async move {
        log.note("begin");
        sleep(MINUTE / 2).await;
        log.note("end");
        Ok(())
    });
    let cancel = async {
        sleep(ms(5000)).await;
        rig.tasks().cancel(JOB).await.unwrap()
    };
    assert_eq!(tokio::join!(work, cancel), (vec!["begin".to_owned()], true));
    assert_stands(&rig, TaskStatus::Cancelled, 0).await;
}

#[tokio::test(start_paused = true)]
async fn a_worker_outlasts_an_outage_of_the_store() {
    let rig = rig_with_a_job().await;
    rig.faults.always(Op::Read, Fault::Refuse);
    let heal = async {
        sleep(MINUTE / 2).await;
        rig.faults.heal();
    };
    let (log, ()) = tokio::join!(work_for_a_minute(rig.tasks().worker(""), note_and_finish), heal);
    assert_eq!(log, [JOB]);
}

#[tokio::test(start_paused = true)]
async fn a_worker_refuses_settings_of_zero() {
    let worker = Rig::new().tasks().worker("");
    for worker in [worker.clone().concurrency(0), worker.sweep_every(Duration::ZERO)] {
        let run = worker.run(async {}, |task| note_and_finish(task, Log::default()));
        assert_invalid(run.await, "concurrency and sweep pause", "more than 0");
    }
}
