//! What an idle worker costs, how soon it starts work, and how several share a backlog.

use std::collections::HashSet;
use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use integration_tests::{Kind, Proxy, Target};
use leasehold::{Locks, StepError, Store, Task, Tasks};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::figures::{Goal, Report, Spread, ratios};
use crate::{Options, Result, STORES, gauges};

type AnyTasks = Tasks<Arc<dyn Store>>;
type AnyTask = Task<Arc<dyn Store>>;

const SERVERS: [Kind; 3] = [Kind::Redis, Kind::Etcd, Kind::Postgres];
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const STARTS_PER_ROUND: usize = 20;
const GIVE_UP: Duration = Duration::from_secs(600);

/// PostgreSQL grants no leases, so a Redis does.
async fn server(kind: Kind) -> Target {
    let server = Target::durable(kind).await;
    if kind == Kind::Postgres { server.with_backend(Kind::Redis).await } else { server }
}

/// A client with connections of its own. Those to the store's server pass through `proxy`.
fn client(server: &Target, proxy: Option<&Proxy>) -> Result<AnyTasks> {
    let store = proxy.map_or_else(|| server.store_url(), |proxy| server.url_via(proxy));
    let is_one_server = server.backend_url() == server.store_url();
    let backend = if is_one_server { store.clone() } else { server.backend_url() };
    let locks = Locks::builder(leasehold_connect::backend(&backend)?);
    let locks = locks.namespace(server.namespace.as_str()).build()?;
    Ok(Tasks::new(locks, leasehold_connect::store(&store)?))
}

async fn create(tasks: &AnyTasks, prefix: &str, count: usize) -> Result<()> {
    let create = |number| {
        let (tasks, name) = (tasks.clone(), format!("{prefix}{number}"));
        async move {
            tokio::spawn(async move { tasks.create(name, &number).await })
                .await?
                .map_err(Into::into)
        }
    };
    stream::iter(0..count).map(create).buffer_unordered(64).try_for_each(async |_| Ok(())).await
}

/// A worker runs each once. Then even numbers sleep until tomorrow, and odd ones until a message comes.
async fn put_to_sleep(tasks: &AnyTasks, count: usize) -> Result<()> {
    create(tasks, "chat/", count).await?;
    let (ran, mut runs) = mpsc::unbounded_channel();
    let handler = move |task: AnyTask| {
        let _ = ran.send(());
        async move {
            match task.input::<usize>()?.is_multiple_of(2) {
                true => task.suspend_until(&(), SystemTime::now() + DAY).await,
                false => task.receive("turn", "turn").suspend().await,
            }
        }
    };
    let until_all_sleep = async {
        for _ in 0..count {
            runs.recv().await;
        }
        // A shutdown would keep the last ones from their receives.
        sleep(Duration::from_secs(2)).await;
    };
    Ok(tasks.worker("chat/").concurrency(128).run(until_all_sleep, handler).await?)
}

/// A worker whose traffic is counted, and which tells when it has started a task.
struct Watched<'a> {
    server: &'a Target,
    proxy: Proxy,
    starts: mpsc::Receiver<Instant>,
    _worker: JoinSet<leasehold::Result<()>>,
}

impl<'a> Watched<'a> {
    async fn start(server: &'a Target) -> Result<Self> {
        let (proxy, (started, starts)) = (server.proxy().await, mpsc::channel(1));
        let handler = move |task: AnyTask| {
            let _ = started.try_send(Instant::now());
            async move { task.finish(&()).await }
        };
        let mut worker = JoinSet::new();
        worker.spawn(client(server, Some(&proxy))?.worker("chat/").run(pending(), handler));
        Ok(Self { server, proxy, starts, _worker: worker })
    }

    fn kilobytes(&self) -> f64 {
        (self.proxy.request_bytes() + self.proxy.reply_bytes()) as f64 / 1000.0
    }

    /// The kilobytes and the server's commands until `end`, and the seconds.
    async fn traffic(&self, end: impl Future<Output = Result<()>>) -> Result<[f64; 3]> {
        let (commands, kilobytes) = (gauges::commands(self.server).await?, self.kilobytes());
        let began = Instant::now();
        end.await?;
        let (kilobytes, seconds) = (self.kilobytes() - kilobytes, began.elapsed().as_secs_f64());
        Ok([kilobytes, gauges::commands(self.server).await? - commands, seconds])
    }

    async fn until_swept(&self) -> Result<()> {
        let (began, mut before) = (Instant::now(), f64::MIN);
        while self.kilobytes() - before > 10.0 && began.elapsed() < GIVE_UP {
            before = self.kilobytes();
            sleep(Duration::from_secs(1)).await;
        }
        Ok(())
    }

    /// Milliseconds from the start of `cause` to that of the handler.
    async fn start_after<T>(
        &mut self,
        cause: impl Future<Output = leasehold::Result<T>>,
    ) -> Result<f64> {
        // Out of step with the worker's poll.
        sleep(Duration::from_millis(rand::random_range(20..80))).await;
        let began = Instant::now();
        cause.await?;
        let started = timeout(GIVE_UP, self.starts.recv()).await?.ok_or("the worker has ended")?;
        Ok((started - began).as_secs_f64() * 1000.0)
    }
}

const IDLE_MEASURES: [(&str, f64); 4] = [
    ("kB a second", 10.0),
    ("commands a second", 100.0),
    ("ms from a create to the start", 250.0),
    ("ms from a send to the start", 250.0),
];

/// Gives the rounds of each of [`IDLE_MEASURES`].
async fn idle_with(
    asleep: usize,
    kind: Kind,
    options: &Options,
    report: &mut Report,
) -> Result<[Vec<f64>; 4]> {
    let server = server(kind).await;
    gauges::count_commands(&server).await;
    let tasks = client(&server, None)?;
    put_to_sleep(&tasks, asleep).await?;
    let workload = format!("idle worker, {asleep} asleep, {}", kind.name());

    let mut worker = Watched::start(&server).await?;
    let [kilobytes, commands, _] = worker.traffic(worker.until_swept()).await?;
    report.add(&workload, "MB for the first sweep", [kilobytes / 1000.0], None);
    report.add(&workload, "commands for the first sweep", [commands], None);

    let (mut rounds, mut slowest): ([Vec<f64>; 4], f64) = Default::default();
    let starts = STARTS_PER_ROUND.min(asleep / 2 / options.rounds).max(1);
    for round in 0..options.rounds {
        let window = sleep(options.window() * 5).map(Ok);
        let [kilobytes, commands, seconds] = worker.traffic(window).await?;
        let (mut created, mut sent) = (Vec::new(), Vec::new());
        for number in round * starts..(round + 1) * starts {
            created
                .push(worker.start_after(tasks.create(format!("chat/new-{number}"), &())).await?);
            let send = tasks.send(format!("chat/{}", 2 * number + 1), "turn", &());
            sent.push(worker.start_after(send.into_future()).await?);
        }
        slowest = created.iter().chain(&sent).copied().fold(slowest, f64::max);
        let [created, sent] = [created, sent].map(|times| Spread::of(times).median);
        let figures = [kilobytes / seconds, commands / seconds, created, sent];
        rounds.iter_mut().zip(figures).for_each(|(rounds, figure)| rounds.push(figure));
        worker.until_swept().await?;
    }
    for ((measure, most), rounds) in IDLE_MEASURES.iter().zip(&rounds) {
        report.add(&workload, measure, rounds.clone(), Some(Goal::AtMost(*most)));
    }
    report.add(&workload, "ms for the slowest start", [slowest], Some(Goal::AtMost(250.0)));

    worker = Watched::start(&server).await?;
    let during = worker.start_after(tasks.create("chat/early", &())).await?;
    report.add(&workload, "ms from a create to the start, during a sweep", [during], None);
    Ok(rounds)
}

pub async fn idle(options: &Options, report: &mut Report) -> Result<()> {
    let sizes = [options.scaled(3000).max(2 * options.rounds), options.scaled(100_000)];
    for kind in SERVERS.into_iter().filter(|kind| options.wants(*kind)) {
        let few = idle_with(sizes[0], kind, options, report).await?;
        let many = idle_with(sizes[1], kind, options, report).await?;
        let workload = format!("idle worker, {} / {} asleep, {}", sizes[1], sizes[0], kind.name());
        for (((measure, _), few), many) in IDLE_MEASURES.iter().zip(few).zip(many) {
            report.add(&workload, measure, ratios(&many, &few), Some(Goal::AtMost(2.0)));
        }
    }
    Ok(())
}

/// Tasks a second. Each is one step whose effect takes `effect`.
async fn drain_rate(
    server: &Target,
    prefix: &str,
    count: usize,
    workers: usize,
    effect: Duration,
) -> Result<f64> {
    create(&client(server, None)?, prefix, count).await?;
    let (ran, mut runs) = mpsc::unbounded_channel();
    let handler = move |task: AnyTask| {
        let ran = ran.clone();
        async move {
            let call = async |_| {
                if !effect.is_zero() {
                    sleep(effect).await;
                }
                Ok::<_, StepError>(())
            };
            let result =
                async { task.step("call", &()).run(call).await.and(task.finish(&()).await) };
            let _ = ran.send((task.name().clone(), result.await));
            Ok::<_, leasehold::Error>(())
        }
    };
    let (began, mut running) = (Instant::now(), JoinSet::new());
    let (stop, stopped) = tokio::sync::watch::channel(());
    for _ in 0..workers {
        let mut stopped = stopped.clone();
        let shutdown = async move { stopped.changed().await.unwrap_or_default() };
        running.spawn(client(server, None)?.worker(prefix).run(shutdown, handler.clone()));
    }
    let mut names = HashSet::new();
    while names.len() < count {
        let (name, result) =
            timeout(GIVE_UP, runs.recv()).await?.ok_or("the workers have ended")?;
        result?;
        assert!(names.insert(name), "a task has run twice");
    }
    let rate = count as f64 / began.elapsed().as_secs_f64();
    drop((stop, handler));
    running.join_all().await.into_iter().collect::<leasehold::Result<()>>()?;
    assert!(runs.recv().await.is_none(), "a task has run twice");
    Ok(rate)
}

pub async fn drain(options: &Options, report: &mut Report) -> Result<()> {
    let count = options.scaled(10_000);
    for kind in STORES.into_iter().filter(|kind| options.wants(*kind)) {
        let server = server(kind).await;
        for effect in [Duration::ZERO, Duration::from_millis(20)] {
            let (mut two, mut twenty) = (Vec::new(), Vec::new());
            for round in 0..options.rounds {
                for (workers, rates) in [(2, &mut two), (20, &mut twenty)] {
                    let prefix = format!("{effect:?}/{round}/{workers}/");
                    rates.push(drain_rate(&server, &prefix, count, workers, effect).await?);
                }
            }
            let workload =
                format!("{count} tasks with a step of {} ms, {}", effect.as_millis(), kind.name());
            report.add(&workload, "tasks a second with 2 workers", two.clone(), None);
            report.add(&workload, "tasks a second with 20 workers", twenty.clone(), None);
            report.add(
                &workload,
                "20 workers / 2",
                ratios(&twenty, &two),
                Some(Goal::AtLeast(1.0)),
            );
        }
    }
    Ok(())
}
