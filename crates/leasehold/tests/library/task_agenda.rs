//! How workers find what is due, and what that costs.

use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use leasehold::adapter::Move;
use leasehold::{Namespace, Query, Store, TaskStatus, Tasks};
use leasehold_conformance::fault::{Fault, Op};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use crate::rig::{JOB, LATENCY, Rig, ms};
use crate::task_rig::TestTask;

const MINUTE: Duration = Duration::from_secs(60);

/// Runs `test` beside a worker whose tasks wait for a message and finish.
async fn with_worker<T>(rig: &Rig, test: impl Future<Output = T>) -> T {
    let handler = |task: TestTask| async move {
        task.receive::<()>("turn", "turn").suspend().await?;
        task.finish(&()).await
    };
    tokio::select! {
        ended = rig.tasks().worker("job").run(pending(), handler) => panic!("{ended:?}"),
        result = test => result,
    }
}

async fn agenda(rig: &Rig) -> Vec<String> {
    rig.sound_store.agenda(&Namespace::default(), &Query::all().range(), MINUTE).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn an_idle_worker_costs_the_same_beside_sleepers_and_other_workers_backlogs() {
    let mut requests = Vec::new();
    for count in [0, 200] {
        let rig = Rig::new();
        for n in 0..count {
            let task = rig.start(&format!("job/{n}")).await;
            task.suspend_until(&(), SystemTime::now() + 600 * MINUTE).await.unwrap();
            rig.tasks().create(format!("other/{n}"), &()).await.unwrap();
            rig.tasks().version("2").create(format!("job/new/{n}"), &()).await.unwrap();
        }
        let idle = async {
            sleep(ms(10_500)).await;
            let before = rig.faults.requests();
            sleep(MINUTE).await;
            rig.faults.requests() - before
        };
        requests.push(with_worker(&rig, idle).await);
    }
    assert_eq!(requests, [120, 120]);
}

#[tokio::test(start_paused = true)]
async fn a_new_task_and_a_message_start_work_by_push_and_without_it_by_the_poll() {
    for (has_push, most) in [(true, ms(1)), (false, ms(1000))] {
        let rig = Rig::new();
        let tasks = rig.tasks();
        if !has_push {
            rig.faults.always(Op::Announce, Fault::LoseRequest);
        }
        let test = async {
            sleep(ms(10_300)).await;
            tasks.create(JOB, &()).await.unwrap();
            sleep(most).await;
            assert_eq!(rig.info(JOB).await.status, TaskStatus::Suspended(None));
            assert_eq!(agenda(&rig).await, [""; 0]);
            tasks.send(JOB, "turn", &()).await.unwrap();
            sleep(most).await;
            assert_eq!(rig.info(JOB).await.status, TaskStatus::Finished);
            assert_eq!(agenda(&rig).await, [""; 0]);
        };
        with_worker(&rig, test).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_the_agenda_lacks_is_found_by_the_next_sweep() {
    let rig = Rig::new();
    let test = async {
        sleep(MINUTE).await;
        // As 0.1.0 creates it.
        rig.faults.always(Op::Announce, Fault::LoseRequest);
        rig.tasks().create(JOB, &()).await.unwrap();
        let remove = [Move::new(agenda(&rig).await.pop(), None)];
        rig.sound_store.reschedule(&Namespace::default(), &remove, MINUTE).await.unwrap();
        sleep(3 * MINUTE).await;
        assert_eq!(rig.info(JOB).await.status, TaskStatus::Runnable);
        sleep(2 * MINUTE).await;
        assert_eq!(rig.info(JOB).await.status, TaskStatus::Suspended(None));
    };
    with_worker(&rig, test).await;
}

#[tokio::test(start_paused = true)]
async fn a_store_without_an_agenda_is_swept_every_two_seconds() {
    let rig = Rig::new();
    let tasks = Tasks::new(rig.locks.clone(), rig.store.clone().without_optional_methods());
    let test = async {
        sleep(MINUTE).await;
        tasks.create(JOB, &()).await.unwrap();
        tasks.wait::<()>(JOB).timeout(ms(2500)).await.unwrap();
    };
    tasks.worker("").run(test, async |task| task.finish(&()).await).await.unwrap();
}

/// On the wall clock, since timers are stored.
#[tokio::test]
async fn timers_bring_up_a_sleeper_and_a_task_whose_holder_has_died() {
    let rig = Rig::new();
    let tasks = rig.tasks();
    let test = async {
        // Once this has run, the worker has made its first sweep or is about to.
        tasks.create("job/first", &()).await.unwrap();
        tasks.wait::<()>("job/first").await.unwrap();
        let lock = rig.locks.lock("job/held").ttl(ms(1000));
        let held = tasks.resume_with(lock).await.unwrap();
        let sleeper = rig.start("job/sleeper").await;
        sleeper.suspend_until(&(), SystemTime::now() + ms(1500)).await.unwrap();
        tasks.wait::<()>("job/sleeper").await.unwrap();
        drop(held);
        tasks.wait::<()>("job/held").await.unwrap();
    };
    let work = tasks.worker("job/").run(test, async |task| task.finish(&()).await);
    timeout(MINUTE, work).await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn twenty_workers_run_each_task_once_and_take_no_lock_in_vain() {
    let (rig, runs) = (Rig::new(), Arc::new(Mutex::new(Vec::new())));
    let (tasks, count) = (rig.tasks(), 600);
    for n in 0..count {
        tasks.create(format!("job/{n}"), &()).await.unwrap();
    }
    for op in [Op::Read, Op::Reschedule, Op::Write] {
        rig.faults.always(op, LATENCY);
    }
    let (began, workers) = (
        Instant::now(),
        (0..20).map(|_| {
            let runs = Arc::clone(&runs);
            tasks.worker("job/").concurrency(2).run(sleep(ms(4000)), move |task| {
                runs.lock().push((task.name().clone(), Instant::now()));
                async move {
                    sleep(ms(100)).await;
                    task.finish(&()).await
                }
            })
        }),
    );
    futures_util::future::try_join_all(workers).await.unwrap();
    let mut runs = std::mem::take(&mut *runs.lock());
    // 15 turns of each of 40 places.
    assert!(runs.iter().all(|run| run.1 - began < ms(2200)), "{:?}", runs.last());
    runs.sort();
    let all = runs.len();
    runs.dedup_by(|one, other| one.0 == other.0);
    assert_eq!((all, runs.len()), (count, count));
    assert!(rig.faults.sent(Op::Acquire).len() <= 2 * count + count / 10);
}

/// On the wall clock, since the pause is stored.
#[tokio::test]
async fn a_handler_that_only_polls_is_paused_and_one_that_advances_is_not() {
    let (rig, calls) = (Rig::new(), Arc::new(Mutex::new(Vec::new())));
    let (tasks, noted) = (rig.tasks(), Arc::clone(&calls));
    tasks.create(JOB, &()).await.unwrap();
    let handler = move |task: TestTask| {
        noted.lock().push(Instant::now());
        let call = noted.lock().len();
        async move {
            match call {
                1..40 => task.checkpoint(&call).await,
                40 => Ok(()),
                _ => task.finish(&()).await,
            }
        }
    };
    let finished = async { tasks.wait(JOB).timeout(MINUTE).await.unwrap() };
    tasks.worker("").run(finished, handler).await.unwrap();
    let calls = calls.lock();
    assert!(calls[40] - calls[39] >= ms(1990), "{calls:?}");
}

#[tokio::test(start_paused = true)]
async fn news_that_comes_all_at_once_starts_every_task() {
    let rig = Rig::new();
    let test = async {
        sleep(ms(10_300)).await;
        for n in 0..3 {
            rig.tasks().create(format!("job/{n}"), &()).await.unwrap();
        }
        sleep(ms(1)).await;
        for n in 0..3 {
            assert_eq!(rig.info(&format!("job/{n}")).await.status, TaskStatus::Suspended(None));
        }
    };
    with_worker(&rig, test).await;
}

#[tokio::test(start_paused = true)]
async fn a_worker_listens_again_after_a_long_backlog() {
    let rig = Rig::new();
    let tasks = rig.tasks();
    for n in 0..100 {
        tasks.create(format!("job/{n}"), &()).await.unwrap();
    }
    rig.faults.always(Op::Write, Fault::Delay(ms(100)));
    let test = async {
        sleep(MINUTE).await;
        rig.faults.heal();
        for n in 0..10 {
            sleep(ms(70)).await;
            tasks.send(format!("job/{n}"), "turn", &()).await.unwrap();
            sleep(ms(1)).await;
            assert_eq!(rig.info(&format!("job/{n}")).await.status, TaskStatus::Finished);
        }
    };
    with_worker(&rig, test).await;
}
