//! Many steps and many tasks at once.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::try_join_all;
use integration_tests::{Kind, resume, run_on, scaled};
use leasehold::{Result, Task, Tasks};

use super::crowd::{FAR, LOOPBACK, NEARBY, all_succeed, near_and_far};
use super::observer::{AnyStore, Observer};

async fn square(task: Task<AnyStore>, number: usize, effects: Arc<AtomicUsize>) -> Result<()> {
    let step = task.step(number.to_string(), &number).run(|_| async {
        effects.fetch_add(1, Ordering::Relaxed);
        Ok::<_, Infallible>(number * number)
    });
    assert_eq!(step.await?, number * number);
    Ok(())
}

async fn assert_squares_are_recorded(observer: &Observer, task: &str, count: usize) {
    let results = observer.results(task).await;
    assert_eq!(results.len(), count, "steps of {task}");
    for (step, result) in results {
        assert_eq!(result.parse::<usize>().unwrap(), step.parse::<usize>().unwrap().pow(2));
    }
    let result = observer.tasks.result(task).await.unwrap().expect("the task has finished");
    assert_eq!(result.parse::<usize>().unwrap(), count);
}

async fn parallel_steps(kind: Kind, round_trip: Duration, count: usize) {
    let ((direct, distant), effects) = (near_and_far(kind, round_trip).await, Arc::default());
    let task = resume(&Tasks::new(distant.default_client(), distant.store()), "wide").await;
    all_succeed((0..count).map(|number| square(task.clone(), number, Arc::clone(&effects)))).await;
    task.finish(&count).await.unwrap();

    assert_eq!(effects.load(Ordering::Relaxed), count);
    assert_squares_are_recorded(&Observer::of(&direct), "wide", count).await;
}

run_on!(parallel_steps_at_a_distance: redis, etcd, postgres, sqlite, mysql, mariadb);
async fn parallel_steps_at_a_distance(kind: Kind) {
    parallel_steps(kind, NEARBY, scaled(500)).await;
}

run_on!(parallel_steps_far_away: redis, etcd, postgres, sqlite, mysql, mariadb);
async fn parallel_steps_far_away(kind: Kind) {
    parallel_steps(kind, FAR, scaled(200)).await;
}

run_on!(parallel_steps_on_loopback as heavy: redis, etcd, postgres, sqlite, mysql, mariadb);
async fn parallel_steps_on_loopback(kind: Kind) {
    parallel_steps(kind, LOOPBACK, scaled(5000)).await;
}

run_on!(many_tasks_share_a_client: redis, etcd, postgres, sqlite, mysql, mariadb);
async fn many_tasks_share_a_client(kind: Kind) {
    const STEPS: usize = 3;
    let ((direct, distant), effects) =
        (near_and_far(kind, NEARBY).await, Arc::<AtomicUsize>::default());
    let tasks = Tasks::new(distant.default_client(), distant.store());
    let names = Vec::from_iter((0..scaled(100)).map(|number| format!("task/{number}")));
    all_succeed(names.iter().cloned().map(|name| {
        let (tasks, effects) = (tasks.clone(), Arc::clone(&effects));
        async move {
            let task = resume(&tasks, &name).await;
            let steps = (0..STEPS).map(|number| square(task.clone(), number, Arc::clone(&effects)));
            try_join_all(steps).await?;
            task.finish(&STEPS).await
        }
    }))
    .await;

    assert_eq!(effects.load(Ordering::Relaxed), names.len() * STEPS);
    let observer = Observer::of(&direct);
    for name in &names {
        assert_squares_are_recorded(&observer, name, STEPS).await;
    }
}
