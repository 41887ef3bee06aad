//! Long histories, long queues, many locks and dead holders.

use std::process::Stdio;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use integration_tests::{Kind, Target, eventually};
use leasehold::{Guard, Locks};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::contenders::{Job, Who};
use crate::figures::Goal::{AtLeast, AtMost};
use crate::figures::{Report, ratios};
use crate::gauges;
use crate::load::Load;
use crate::{Options, Result};

const BACKENDS: [Kind; 2] = [Kind::Redis, Kind::Etcd];

pub async fn aging(options: &Options, report: &mut Report) -> Result<()> {
    let cycles = options.scaled(50_000);
    for kind in BACKENDS.into_iter().filter(|kind| options.wants(*kind)) {
        let server = Target::durable(kind).await;
        let client = Who::Leasehold.connect(Job::Lock, &server.backend_url(), 1).await?;
        for _ in 0..cycles {
            client.cycle("old", Duration::ZERO).await?;
        }
        let (mut old, mut fresh) = (Vec::new(), Vec::new());
        for round in 0..options.rounds {
            old.push(Load::alone(client.clone(), "old").run(options.window()).await?.per_second);
            fresh.push(
                Load::alone(client.clone(), &format!("fresh-{round}"))
                    .run(options.window())
                    .await?
                    .per_second,
            );
        }
        let workload = format!("{}, after {cycles} cycles", kind.name());
        report.add(
            &workload,
            "its rate / a fresh name's",
            ratios(&old, &fresh),
            Some(AtLeast(0.9)),
        );
    }
    Ok(())
}

/// Ten clients, whose waiters join the queue again after each turn.
pub async fn waiters(options: &Options, report: &mut Report) -> Result<()> {
    for kind in BACKENDS.into_iter().filter(|kind| options.wants(*kind)) {
        let server = Target::durable(kind).await;
        let clients = futures_util::future::try_join_all(
            [(); 10]
                .map(async |()| Who::Leasehold.connect(Job::Lock, &server.backend_url(), 1).await),
        )
        .await?;
        let (mut short, mut long) = (Vec::new(), Vec::new());
        for round in 0..options.rounds {
            for (tasks, work) in [(10, &mut short), (options.scaled(1000), &mut long)] {
                let (name, held_for) = (format!("{tasks}-{round}"), Duration::from_millis(1));
                let load =
                    Load { clients: clients.clone(), tasks, name, own_names: false, held_for };
                work.push(
                    load.run_with(options.window() * 3, async || {
                        gauges::processor_seconds(&server).await
                    })
                    .await?
                    .gauge_per_cycle,
                );
            }
        }
        let workload = format!("{}, {} waiters", kind.name(), options.scaled(1000));
        report.add(
            &workload,
            "server time per handover / with 10",
            ratios(&long, &short),
            Some(AtMost(2.0)),
        );
    }
    Ok(())
}

/// This program again, holding locks in a process whose memory can be measured and which can be killed.
struct Holder {
    process: Child,
    lines: tokio::io::Lines<BufReader<tokio::process::ChildStdout>>,
}

impl Holder {
    /// Returns when all of the locks are held.
    async fn start(url: &str, locks: usize, ttl: Duration) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["--hold", url, &locks.to_string(), &ttl.as_millis().to_string()]);
        let mut process = command.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let lines = BufReader::new(process.stdout.take().ok_or("no pipe")?).lines();
        let mut holder = Self { process, lines };
        holder.line().await.map(|_| holder)
    }

    async fn line(&mut self) -> Result<String> {
        Ok(self.lines.next_line().await?.ok_or("the holder ended early")?)
    }
}

/// The holder's side: holds for three TTLs, then prints locks lost, bytes per lock, and connections.
pub async fn hold(url: &str, count: usize, ttl: Duration) -> Result<()> {
    let (bytes_before, sockets_before) = usage()?;
    let locks = Locks::builder(leasehold_connect::backend(url)?).ttl(ttl).build()?;
    let acquire = |number: usize| locks.lock(format!("held-{number}")).into_future();
    let guards: Vec<Guard> =
        stream::iter(0..count).map(acquire).buffer_unordered(256).try_collect().await?;
    println!("held");
    tokio::time::sleep(3 * ttl).await;
    let (bytes, sockets) = usage()?;
    let lost = guards.iter().filter(|guard| !guard.is_held()).count();
    println!("[{lost}, {}, {}]", (bytes - bytes_before) / count, sockets - sockets_before);
    // Releasing them all would only take time.
    std::process::exit(0)
}

/// Resident bytes and open sockets. Linux only.
fn usage() -> Result<(usize, usize)> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let resident =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
    let targets =
        std::fs::read_dir("/proc/self/fd")?.filter_map(|file| file.ok()?.path().read_link().ok());
    let sockets = targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count();
    Ok((resident.ok_or("no VmRSS")?.parse::<usize>()? * 1024, sockets))
}

pub async fn held(options: &Options, report: &mut Report) -> Result<()> {
    let (count, ttl) =
        (options.scaled(100_000), Duration::from_secs(if options.quick { 2 } else { 10 }));
    for kind in BACKENDS.into_iter().filter(|kind| options.wants(*kind)) {
        let server = Target::durable(kind).await;
        let line = Holder::start(&server.backend_url(), count, ttl).await?.line().await?;
        let [lost, bytes, connections]: [f64; 3] = serde_json::from_str(&line)?;
        let workload = format!("{}, {count} locks for 3 TTLs", kind.name());
        report.add(&workload, "lost", [lost], Some(AtMost(0.0)));
        report.add(
            &workload,
            "client bytes per lock",
            [bytes],
            (!options.quick).then_some(AtMost(1024.0)),
        );
        report.add(&workload, "connections", [connections], Some(AtMost(5.0)));
    }
    Ok(())
}

/// The holder is killed as soon as it has a waiter, with nearly all of its lease left.
pub async fn takeover(options: &Options, report: &mut Report) -> Result<()> {
    const TTL: Duration = Duration::from_secs(3);
    for (kind, allowance_ms) in
        BACKENDS.into_iter().zip([100.0, 700.0]).filter(|(kind, _)| options.wants(*kind))
    {
        let server = Target::durable(kind).await;
        let (locks, mut late_ms) = (Locks::new(server.backend()), Vec::new());
        for _ in 0..options.rounds {
            let mut holder = Holder::start(&server.backend_url(), 1, TTL).await?;
            let waiter = tokio::spawn(locks.lock("held-0").into_future());
            let waits = || async {
                matches!(locks.status("held-0").await, Ok(Some(lock)) if lock.waiters == 1)
            };
            eventually(TTL, "the waiter queues", waits).await;
            let killed = Instant::now();
            holder.process.kill().await?;
            let guard = waiter.await??;
            late_ms.push((killed.elapsed().as_secs_f64() - TTL.as_secs_f64()) * 1000.0);
            guard.release().await?;
        }
        report.add(
            &format!("{}, holder killed", kind.name()),
            "ms to take over, beyond the TTL",
            late_ms,
            Some(AtMost(allowance_ms)),
        );
    }
    Ok(())
}
