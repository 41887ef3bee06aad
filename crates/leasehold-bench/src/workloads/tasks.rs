//! What steps and sweeps cost as journals grow, steps run at once and finished tasks pile up.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use etcd_client::CompactionOptions;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use integration_tests::{Etcd, Kind, Target};
use leasehold::{Query, Resume, Store, Task, Tasks};

use super::memory_locks;
use crate::figures::{Goal, Report, Spread, ratios};
use crate::{Options, Result, STORES};

type AnyTasks = Tasks<Arc<dyn Store>>;
type AnyTask = Task<Arc<dyn Store>>;

const ABANDONED: usize = 10;

async fn start(tasks: &AnyTasks, name: &str) -> Result<AnyTask> {
    match tasks.resume(name).await? {
        Resume::Running(task) => Ok(task),
        other => Err(format!("{name} is {other:?}").into()),
    }
}

async fn run_steps(task: &AnyTask, numbers: std::ops::Range<usize>) -> Result<Duration> {
    let started = Instant::now();
    for number in numbers {
        task.step(format!("step-{number}"), &number)
            .run(|_| async { Ok::<_, Infallible>(number) })
            .await?;
    }
    Ok(started.elapsed())
}

pub async fn steps(options: &Options, report: &mut Report) -> Result<()> {
    const TASKS_PER_ROUND: usize = 20;
    let length = options.scaled(10_000);
    for kind in STORES.into_iter().filter(|kind| options.wants(*kind)) {
        let server = Target::durable(kind).await;
        let tasks = Tasks::new(memory_locks()?, server.store());
        let long = start(&tasks, "long").await?;
        // Each write takes the store's next version, so the store itself counts them.
        let first = long.data().put("probe", "").await?.get();
        run_steps(&long, 0..length).await?;
        let writes = long.data().put("probe", "").await?.get() - first - 1;

        let (mut early, mut late) = (vec![0.0; options.rounds], vec![0.0; options.rounds]);
        for turn in 0..options.rounds * TASKS_PER_ROUND {
            let (short, at) = (start(&tasks, &format!("short-{turn}")).await?, length + turn * 10);
            run_steps(&short, 0..5).await?;
            early[turn / TASKS_PER_ROUND] += run_steps(&short, 5..15).await?.as_secs_f64();
            late[turn / TASKS_PER_ROUND] += run_steps(&long, at..at + 10).await?.as_secs_f64();
        }
        let workload = format!("steps, {}", kind.name());
        report.add(
            &workload,
            "store writes per step",
            [writes as f64 / length as f64],
            Some(Goal::AtMost(2.0)),
        );
        report.add(
            &workload,
            "ms per step",
            late.iter().map(|seconds| seconds * 100.0 / TASKS_PER_ROUND as f64),
            None,
        );
        report.add(
            &workload,
            &format!("time at step {length} / at step 10"),
            ratios(&late, &early),
            Some(Goal::AtMost(1.2)),
        );
    }
    Ok(())
}

pub async fn parallel_steps(options: &Options, report: &mut Report) -> Result<()> {
    const ROUND_TRIP: Duration = Duration::from_millis(20);
    const LONE_STEPS: usize = 5;
    let count = options.scaled(1000);
    // A transaction of etcd holds a tenth of the operations that the others take.
    let targets = [(Kind::Redis, 20.0), (Kind::Etcd, 40.0), (Kind::Postgres, 20.0)];
    for (kind, target) in targets.into_iter().filter(|(kind, _)| options.wants(*kind)) {
        let server = Target::durable(kind).await;
        let distant = server.at_distance(ROUND_TRIP).await;
        let tasks = Tasks::new(memory_locks()?, distant.store());
        let (mut one, mut all) = (Vec::new(), Vec::new());
        for round in 0..options.rounds {
            let task = start(&tasks, &format!("wide-{round}")).await?;
            let mut lone = Vec::new();
            for number in count..count + LONE_STEPS {
                lone.push(run_steps(&task, number..number + 1).await?.as_secs_f64() * 1000.0);
            }
            one.push(Spread::of(lone).median);

            let started = Instant::now();
            try_join_all((0..count).map(|number| run_steps(&task, number..number + 1))).await?;
            all.push(started.elapsed().as_secs_f64() * 1000.0);
            task.finish(&()).await?;
        }
        let workload = format!("parallel steps at {ROUND_TRIP:?}, {}", kind.name());
        report.add(&workload, "ms for one step", one.clone(), None);
        report.add(&workload, &format!("ms for {count} at once"), all.clone(), None);
        let measure = format!("time of {count} at once / of one");
        report.add(&workload, &measure, ratios(&all, &one), Some(Goal::AtMost(target)));
    }
    Ok(())
}

/// A namespace with `finished` finished tasks and a few abandoned ones.
async fn history(server: &Target, finished: usize) -> Result<AnyTasks> {
    let tasks = Tasks::new(memory_locks()?, server.store());
    let finish = |number: usize| {
        let tasks = tasks.clone();
        async move {
            tokio::spawn(async move {
                Ok(start(&tasks, &format!("done-{number}")).await?.finish(&number).await?)
            })
            .await?
        }
    };
    let finishing = stream::iter(0..finished).map(finish).buffer_unordered(16);
    finishing.try_collect::<()>().await.map_err(|error: crate::Failure| error)?;
    for number in 0..ABANDONED {
        drop(start(&tasks, &format!("abandoned-{number}")).await?);
    }
    Ok(tasks)
}

/// Milliseconds for one listing of all unfinished tasks.
async fn sweep(tasks: &AnyTasks) -> Result<f64> {
    const REPEATS: usize = 10;
    let (started, mut found) = (Instant::now(), 0);
    for _ in 0..REPEATS {
        let mut next = Some(Query::all());
        while let Some(query) = next {
            let page = tasks.unfinished(&query).await?;
            (found, next) = (found + page.items.len(), page.next);
        }
    }
    assert_eq!(found, REPEATS * ABANDONED);
    Ok(started.elapsed().as_secs_f64() * 1000.0 / REPEATS as f64)
}

async fn compact(etcd: &Etcd) -> Result<()> {
    let mut client = etcd.client().await;
    let revision = client.put("now", "", None).await?.header().ok_or("no header")?.revision();
    client.compact(revision, Some(CompactionOptions::new().with_physical())).await?;
    Ok(())
}

pub async fn sweeps(options: &Options, report: &mut Report) -> Result<()> {
    let sizes = [options.scaled(1000), options.scaled(100_000)];
    for kind in STORES.into_iter().filter(|kind| options.wants(*kind)) {
        let servers = [Target::durable(kind).await, Target::durable(kind).await];
        let (few, many) =
            (history(&servers[0], sizes[0]).await?, history(&servers[1], sizes[1]).await?);
        let mut compare = async |workload: &str, target: Option<Goal>| {
            let (mut with_few, mut with_many) = (Vec::new(), Vec::new());
            for _ in 0..options.rounds {
                with_few.push(sweep(&few).await?);
                with_many.push(sweep(&many).await?);
            }
            report.add(workload, "ms per sweep", with_many.clone(), None);
            report.add(
                workload,
                &format!("time with {} finished tasks / with {}", sizes[1], sizes[0]),
                ratios(&with_many, &with_few),
                target,
            );
            Result::Ok(())
        };
        if kind == Kind::Etcd {
            // Each task that ends leaves a deleted index key, which etcd steps over until it compacts.
            compare("sweep, etcd before compaction", None).await?;
            for server in &servers {
                compact(server.etcd()).await?;
            }
        }
        compare(&format!("sweep, {}", kind.name()), Some(Goal::AtMost(1.2))).await?;
    }
    Ok(())
}
