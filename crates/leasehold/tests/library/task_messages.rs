//! The limits of messages, the ways to wait for one, and waiting for a result.

use std::time::Duration;

use futures_util::future::join_all;
use leasehold::{ErrorKind, Fenced, Resume, StepError, Task, TaskStatus, Tasks};
use leasehold_conformance::fault::{Fault, Op, Pause};
use tokio::time::{Instant, sleep, timeout};

use crate::rig::{JOB, Rig, assert_invalid, fails_with, ms};
use crate::task_rig::gives;

const HOUR: Duration = Duration::from_secs(3600);

#[tokio::test(start_paused = true)]
async fn the_mailbox_holds_a_thousand_messages_however_many_send_at_once() {
    let rig = Rig::new();
    let (task, tasks) = (rig.start(JOB).await, rig.tasks());
    rig.faults.always(Op::Post, Fault::Delay(ms(1)));
    let sent = join_all((0..1020).map(|n| tasks.send(JOB, "turn", &n).into_future())).await;
    let refusals = Vec::from_iter(sent.into_iter().filter_map(|sent| Some(sent.err()?.kind())));
    assert_eq!(refusals, [ErrorKind::Busy; 20]);
    task.receive::<u32>("first", "turn").await.unwrap();
    assert!(tasks.send(JOB, "other", &()).await.unwrap());
    fails_with(ErrorKind::Busy, tasks.send(JOB, "other", &()).await);
}

#[tokio::test(start_paused = true)]
async fn bad_messages_are_refused_and_one_of_another_type_is_kept_and_blocks_nothing() {
    let rig = Rig::new();
    let (task, tasks) = (rig.start(JOB).await, rig.tasks());
    assert_invalid(tasks.send(JOB, "", &()).await, "topic", "empty");
    assert_invalid(tasks.send(JOB, "turn", &()).id("").await, "message id", "empty");
    assert_invalid(tasks.send(JOB, "turn", &"x".repeat(512 << 10)).await, "524290 bytes", "limit");
    assert_invalid(tasks.send("typo", "turn", &()).await, "typo", "no task");
    tasks.send(JOB, "turn", "text").await.unwrap();
    tasks.send(JOB, "turn", &2).await.unwrap();
    fails_with(ErrorKind::Incompatible, task.receive::<u32>("first", "turn").await);
    assert_eq!(task.receive::<u32>("second", "turn").await.unwrap(), 2);
    fails_with(ErrorKind::Invalid, task.receive::<u32>("second", "turn").await);
    task.release().await.unwrap();
    let task = rig.start(JOB).await;
    assert_eq!(task.receive::<String>("first", "turn").await.unwrap(), "text");
    fails_with(ErrorKind::InputMismatch, task.receive::<u32>("second", "other").await);
}

#[tokio::test(start_paused = true)]
async fn a_waiting_receive_is_woken_by_push_and_outlasts_an_outage_and_a_drop() {
    let rig = Rig::new();
    let (task, tasks) = (rig.start(JOB).await, rig.tasks());
    timeout(ms(500), task.receive::<u32>("first", "turn")).await.unwrap_err();
    let send = async {
        sleep(ms(100)).await;
        rig.faults.always(Op::Read, Fault::Refuse);
        sleep(ms(30_000)).await;
        rig.faults.heal();
        sleep(ms(10_123)).await;
        tasks.send(JOB, "turn", &7).await.unwrap();
        Instant::now()
    };
    let (received, sent_at) =
        tokio::join!(task.receive::<u32>("first", "turn").into_future(), send);
    assert_eq!((received.unwrap(), sent_at.elapsed()), (7, Duration::ZERO));
}

#[tokio::test(start_paused = true)]
async fn a_receive_whose_reply_is_lost_consumes_one_message() {
    let rig = Rig::new();
    let task = rig.start(JOB).await;
    for n in [1, 2] {
        rig.tasks().send(JOB, "turn", &n).await.unwrap();
    }
    rig.faults.once(Op::Write, Fault::LoseReply);
    assert_eq!(task.receive::<u32>("first", "turn").await.unwrap(), 1);
    assert_eq!(task.receive::<u32>("second", "turn").await.unwrap(), 2);
}

/// On the wall clock, since the limit is stored.
#[tokio::test]
async fn the_limit_of_a_receive_runs_on_while_the_task_is_suspended() {
    let rig = Rig::new();
    let task = rig.start(JOB).await;
    let first = task.receive::<bool>("approve", "approval").timeout(ms(1000)).suspend().await;
    fails_with(ErrorKind::Suspended, first);
    while rig.info(JOB).await.status != TaskStatus::Runnable {
        sleep(ms(20)).await;
    }
    let task = rig.start(JOB).await;
    let second = task.receive::<bool>("approve", "approval").timeout(HOUR).suspend().await;
    fails_with(ErrorKind::TimedOut, second);
}

#[tokio::test(start_paused = true)]
async fn a_suspension_waits_for_steps_under_way_and_covers_every_waiting_receive() {
    let rig = Rig::new();
    let task = rig.start(JOB).await;
    let slow = async |_| {
        sleep(ms(5000)).await;
        Ok::<_, StepError>(1)
    };
    let (step, turn, stop) = tokio::join!(
        task.step("slow", &()).run(slow),
        task.receive::<()>("turn", "turn").suspend().into_future(),
        task.receive::<()>("stop", "stop").suspend().into_future(),
    );
    assert_eq!(step.unwrap(), 1);
    fails_with(ErrorKind::Suspended, turn);
    fails_with(ErrorKind::Suspended, stop);
    fails_with(ErrorKind::Suspended, task.step("later", &()).run(slow).await);
    let info = rig.info(JOB).await;
    assert_eq!((info.awaited_topics, info.unknown.len()), (vec!["stop".into(), "turn".into()], 0));
}

#[tokio::test(start_paused = true)]
async fn a_slow_sender_does_not_lose_to_a_task_that_keeps_running_and_suspending() {
    let (rig, pause) = (Rig::new(), Pause::new());
    let tasks = rig.tasks();
    let suspend = async || {
        let task = rig.start(JOB).await;
        fails_with(ErrorKind::Suspended, task.receive::<()>("turn", "turn").suspend().await);
    };
    suspend().await;
    rig.faults.once(Op::Post, Fault::PauseRequest(pause.clone()));
    let churn = async {
        pause.reached().await;
        tasks.wake(JOB).await.unwrap();
        suspend().await;
        pause.resume();
    };
    let (sent, ()) = tokio::join!(tasks.send(JOB, "turn", &()).into_future(), churn);
    assert_eq!((sent.unwrap(), rig.faults.sent(Op::Post).len()), (true, 1));
}

#[tokio::test(start_paused = true)]
async fn a_store_without_posts_refuses_messages() {
    let rig = Rig::new();
    let tasks = Tasks::new(rig.locks.clone(), rig.store.clone().without_optional_methods());
    tasks.create(JOB, &()).await.unwrap();
    assert_invalid(tasks.send(JOB, "turn", &()).await, "this store", "cannot take a message");
}

#[tokio::test(start_paused = true)]
async fn a_wait_gives_the_result_at_once_or_why_none_will_come() {
    let rig = Rig::new();
    let (tasks, task) = (rig.tasks(), rig.start(JOB).await);
    fails_with(ErrorKind::TimedOut, tasks.wait::<u32>(JOB).timeout(ms(300)).await);
    let finish = async {
        sleep(ms(60_123)).await;
        task.finish(&7).await.map(|()| Instant::now()).unwrap()
    };
    let (result, finished_at) = tokio::join!(tasks.wait::<u32>(JOB).into_future(), finish);
    assert_eq!((result.unwrap(), finished_at.elapsed()), (7, Duration::ZERO));

    rig.start("failed").await.fail("out of stock").await.unwrap();
    tasks.create("cancelled", &()).await.unwrap();
    tasks.cancel("cancelled").await.unwrap();
    drop(rig.start("parked").await);
    assert!(matches!(rig.tasks().park_after(1).resume("parked").await, Ok(Resume::Parked)));
    for (name, why) in
        [("failed", "out of stock"), ("cancelled", "was cancelled"), ("parked", "is parked")]
    {
        let error = fails_with(ErrorKind::NotRunnable, tasks.wait::<u32>(name).await);
        assert!(error.to_string().contains(why), "{error}");
    }
    assert_invalid(tasks.wait::<u32>("typo").await, "typo", "no task");
}

#[tokio::test(start_paused = true)]
async fn two_processes_of_one_run_never_get_the_same_message() {
    let rig = Rig::new();
    let task = rig.start(JOB).await;
    let other =
        Task::attach(Fenced::attach(rig.store.clone(), task.data().fence().clone())).await.unwrap();
    for n in [1, 2] {
        rig.tasks().send(JOB, "turn", &n).await.unwrap();
    }
    rig.faults.always(Op::Write, Fault::Delay(ms(5)));
    let both = [task.receive::<u32>("a", "turn"), other.receive("b", "turn")];
    let received = join_all(both.map(IntoFuture::into_future)).await;
    assert_eq!(received.into_iter().map(Result::unwrap).sum::<u32>(), 1 + 2);
}

#[tokio::test(start_paused = true)]
async fn a_receive_that_comes_first_in_a_join_lets_the_other_branches_begin() {
    let rig = Rig::new();
    let task = rig.start(JOB).await;
    let ask = async {
        for n in 0..200 {
            task.step(format!("ask/{n}"), &()).run(gives(n)).await?;
        }
        task.receive::<()>("b", "b").suspend().await
    };
    let (a, b) = tokio::join!(task.receive::<()>("a", "a").suspend().into_future(), ask);
    fails_with(ErrorKind::Suspended, a.or(b));
    assert_eq!(rig.info(JOB).await.awaited_topics, ["a", "b"]);
}

#[tokio::test(start_paused = true)]
async fn of_two_sends_with_one_id_that_overlap_one_is_stored() {
    let rig = Rig::new();
    let (task, tasks) = (rig.start(JOB).await, rig.tasks());
    rig.faults.always(Op::Post, Fault::Delay(ms(5)));
    let sent = join_all([1, 2].map(|n| tasks.send(JOB, "turn", &n).id("same").into_future())).await;
    assert_eq!(sent.into_iter().filter(|is_new| *is_new.as_ref().unwrap()).count(), 1);
    task.receive::<u32>("first", "turn").await.unwrap();
    fails_with(ErrorKind::TimedOut, task.receive::<u32>("second", "turn").timeout(ms(1)).await);
}
