//! A task from its creation to its end.

use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use leasehold::{ErrorKind, Query, Resume, TaskInfo, TaskStatus};

use super::{Breakpoint, Remote, Setup, pay, pay_unanswered, running};
use crate::support::{all_pages, fails_with};

pub async fn a_task_is_created_once_and_ends_once(setup: Setup) {
    let tasks = &setup.tasks;
    let created = join_all((0..5).map(|_| tasks.create("order", &[1, 2]))).await;
    assert_eq!(created.into_iter().filter(|new| *new.as_ref().unwrap()).count(), 1);
    fails_with(ErrorKind::InputMismatch, tasks.create("order", &[2, 1]).await);
    assert_eq!(setup.status("order").await, TaskStatus::Runnable);

    let task = setup.start("order").await;
    assert_eq!(task.input::<[u8; 2]>().unwrap(), [1, 2]);
    assert_eq!(setup.status("order").await, TaskStatus::Running);
    assert!(!tasks.create("order", &[1, 2]).await.unwrap());
    task.finish("first").await.unwrap();
    fails_with(ErrorKind::LeaseLost, task.finish("second").await);
    assert!(!tasks.cancel("order").await.unwrap());
    let found = tasks.resume("order").await.unwrap();
    assert!(matches!(&found, Resume::Finished(json) if json.as_str() == "\"first\""), "{found:?}");

    setup.start("doomed").await.fail("out of stock").await.unwrap();
    let found = tasks.resume("doomed").await.unwrap();
    assert!(matches!(&found, Resume::Failed(reason) if reason == "out of stock"), "{found:?}");
    assert!(!setup.is_held("order").await && !setup.is_held("doomed").await);
}

pub async fn a_suspended_task_holds_no_lease_and_waits_for_a_wake_or_its_time(setup: Setup) {
    let (tasks, hour) = (&setup.tasks, Duration::from_secs(3600));
    setup.start("order").await.suspend("asked").await.unwrap();
    assert!(!setup.is_held("order").await);
    assert!(matches!(tasks.resume("order").await.unwrap(), Resume::Suspended(None)));
    assert_eq!(
        (tasks.wake("order").await.unwrap(), tasks.wake("order").await.unwrap()),
        (true, false)
    );

    let task = setup.start("order").await;
    assert_eq!((task.was_woken(), task.state().unwrap()), (true, Some("asked".to_owned())));
    task.suspend_until("due", SystemTime::now() - hour).await.unwrap();

    let task = setup.start("order").await;
    assert_eq!((task.was_woken(), task.state().unwrap()), (false, Some("due".to_owned())));
    task.suspend_until("later", SystemTime::now() + hour).await.unwrap();
    assert!(matches!(tasks.resume("order").await.unwrap(), Resume::Suspended(Some(_))));
    assert!(tasks.wake("order").await.unwrap());
    assert_eq!(setup.info("order").await.unclean_ends, 0);
}

pub async fn cancelling_a_running_task_shuts_out_its_holder_and_keeps_its_step_unknown(
    setup: Setup,
) {
    let (remote, breakpoint, task) =
        (Remote::default(), Breakpoint::at(1), setup.start("order").await);
    let mut step =
        Box::pin(task.step("charge", &()).run(|key| breakpoint.around(remote.call("charge", key))));
    assert!(breakpoint.drive(&mut step).await.is_none());

    let cancelled = join_all((0..3).map(|_| setup.tasks.cancel("order"))).await;
    assert_eq!(cancelled.into_iter().filter(|first| *first.as_ref().unwrap()).count(), 1);
    breakpoint.resume();
    fails_with(ErrorKind::Fenced, step.await);
    fails_with(ErrorKind::Fenced, pay(&task, "ship", &remote).await);
    fails_with(ErrorKind::Fenced, task.finish("late").await);

    assert!(matches!(setup.tasks.resume("order").await.unwrap(), Resume::Cancelled));
    assert_eq!(setup.unknown_steps("order").await, ["charge"]);
    assert_eq!(remote.calls("ship"), []);
}

pub async fn a_task_is_parked_by_unclean_ends_alone_and_can_be_retried(setup: Setup) {
    let tasks = setup.tasks.clone().park_after(2);
    let start = async || running(tasks.resume("order").await);
    for _ in 0..3 {
        start().await.release().await.unwrap();
    }
    assert!(!tasks.retry("order").await.unwrap());
    let task = start().await;
    task.checkpoint(&7).await.unwrap();
    task.abandon().await.unwrap();
    setup.kill(start().await);
    assert!(matches!(tasks.resume("order").await.unwrap(), Resume::Parked));
    assert!(!tasks.wake("order").await.unwrap());
    let info = setup.info("order").await;
    assert_eq!((info.status, info.unclean_ends), (TaskStatus::Parked, 2));

    assert!(tasks.retry("order").await.unwrap());
    setup.kill(start().await);
    assert_eq!(start().await.state().unwrap(), Some(7));
}

pub async fn unfinished_tasks_and_unknown_outcomes_are_listed_in_pages(setup: Setup) {
    let (remote, tasks) = (Remote::default(), &setup.tasks);
    for name in ["a/1", "a/2", "a/3", "b/1"] {
        tasks.create(name, &()).await.unwrap();
    }
    let tomorrow = SystemTime::now() + Duration::from_secs(86_400);
    setup.start("a/sleeping").await.suspend_until(&(), tomorrow).await.unwrap();
    setup.start("a/finished").await.finish(&()).await.unwrap();
    let (waiting, failed) = (setup.start("a/waiting").await, setup.start("a/failed").await);
    pay_unanswered(&waiting, "charge", &remote).await;
    pay_unanswered(&failed, "charge", &remote).await;
    waiting.suspend(&()).await.unwrap();
    failed.fail("gave up").await.unwrap();

    let names = |tasks: Vec<TaskInfo>| {
        let mut names: Vec<_> = tasks.iter().map(|task| task.name.as_str().to_owned()).collect();
        names.sort();
        names
    };
    let pairs = Query::prefix("a/").size(2);
    let unfinished = all_pages(pairs, async |query| tasks.unfinished(query).await).await;
    assert_eq!(names(unfinished), ["a/1", "a/2", "a/3", "a/sleeping", "a/waiting"]);
    let unknown =
        all_pages(Query::all(), async |query| tasks.with_unknown_outcomes(query).await).await;
    assert_eq!(names(unknown), ["a/failed", "a/waiting"]);
}
