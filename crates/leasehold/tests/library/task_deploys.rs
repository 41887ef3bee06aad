//! Versions, and strict mode.

use std::future::ready;

use leasehold::{ErrorKind, Result, Resume, TaskStatus, Tasks};
use tokio::time::sleep;

use crate::rig::{JOB, Rig, TestStore, assert_invalid, fails_with, ms};
use crate::task_rig::{TestTask, gives};

#[tokio::test(start_paused = true)]
async fn a_worker_takes_only_the_versions_that_it_lists() {
    let (rig, versions) = (Rig::new(), ["", "1", "2", "22", "3"]);
    for version in versions {
        rig.tasks().version(version).create(format!("v{version}"), &()).await.unwrap();
    }
    assert!(!rig.tasks().version("9").create("v1", &()).await.unwrap());
    let finish = |task: TestTask| async move { task.finish(&task.version()).await };
    let finished_by = async |worker: leasehold::Worker<TestStore>| {
        worker.run(sleep(ms(10_000)), finish).await.unwrap();
        let mut finished = Vec::new();
        for version in versions {
            if rig.info(&format!("v{version}")).await.status == TaskStatus::Finished {
                finished.push(version);
            }
        }
        finished
    };
    assert_eq!(finished_by(rig.tasks().worker("v").versions(["2", "3", "2"])).await, ["2", "3"]);
    assert_eq!(finished_by(rig.tasks().worker("v")).await, ["", "2", "3"]);
    assert_eq!(finished_by(rig.tasks().version("1").worker("v")).await, ["", "1", "2", "3"]);
    assert_eq!(rig.tasks().wait::<String>("v1").await.unwrap(), "1");

    let none = rig.tasks().worker("v").versions([""; 0]).run(ready(()), finish);
    assert_invalid(none.await, "versions", "1 to 16");
    assert_invalid(rig.tasks().version("a\n").create(JOB, &()).await, "version", "control");
    for listless in ["a,b", " 1"] {
        assert_invalid(rig.tasks().version(listless).create(JOB, &()).await, listless, "remove");
    }
}

async fn start(tasks: Tasks<TestStore>) -> TestTask {
    let Resume::Running(task) = tasks.resume(JOB).await.unwrap() else { panic!("not runnable") };
    task
}

async fn steps(task: &TestTask, names: &[&str]) -> Result<()> {
    for name in names {
        task.step(*name, &()).run(gives(())).await?;
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_strict_run_begins_no_effect_and_does_not_finish_while_a_step_is_left_out() {
    for was_strict in [false, true] {
        let rig = Rig::new();
        let task = start(rig.tasks().strict(was_strict)).await;
        steps(&task, &["reserve", "charge"]).await.unwrap();
        task.release().await.unwrap();

        let (task, mut has_run) = (start(rig.tasks().strict(true)).await, false);
        steps(&task, &["reserve"]).await.unwrap();
        let pay = |key| gives(std::mem::replace(&mut has_run, true))(key);
        let renamed = task.step("pay", &()).run(pay).await;
        let error = fails_with(ErrorKind::InputMismatch, renamed);
        assert!(!has_run && error.to_string().contains("\"charge\""), "{error}");
        fails_with(ErrorKind::InputMismatch, task.finish(&()).await);
        task.release().await.unwrap();

        let task = start(rig.tasks().strict(true)).await;
        steps(&task, &["reserve", "charge", "ship"]).await.unwrap();
        task.finish(&()).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_strict_run_may_skip_what_a_checkpoint_covers_and_replay_in_a_slower_branch() {
    let rig = Rig::new();
    let task = start(rig.tasks().strict(true)).await;
    steps(&task, &["covered"]).await.unwrap();
    task.checkpoint(&1).await.unwrap();
    steps(&task, &["a", "b"]).await.unwrap();
    task.release().await.unwrap();

    let task = start(rig.tasks().strict(true)).await;
    let slower = async {
        for name in ["a", "b"] {
            sleep(ms(1500)).await;
            steps(&task, &[name]).await.unwrap();
        }
    };
    let (new, ()) = tokio::join!(steps(&task, &["new"]), slower);
    new.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_strict_run_does_not_rerun_a_step_whose_predecessor_is_left_out() {
    let rig = Rig::new();
    let task = start(rig.tasks().strict(true)).await;
    steps(&task, &["approve"]).await.unwrap();
    task.step("charge", &()).run(crate::task_rig::times_out).await.unwrap_err();
    task.release().await.unwrap();
    let task = start(rig.tasks().strict(true)).await;
    fails_with(ErrorKind::InputMismatch, task.step("charge", &()).rerun().run(gives(1)).await);
}

#[tokio::test(start_paused = true)]
async fn the_checkpoint_of_a_refused_run_does_not_excuse_the_next() {
    let rig = Rig::new();
    for (names, passes) in
        [(&["old"][..], true), (&["new"], false), (&["new"], false), (&["old", "new"], true)]
    {
        let task = start(rig.tasks().strict(true)).await;
        task.checkpoint(&0).await.unwrap();
        assert_eq!(steps(&task, names).await.is_ok(), passes, "{names:?}");
        task.release().await.unwrap();
    }
}
