//! How the time and the memory of a move grow with the number of tasks.

use std::process::Stdio;
use std::time::{Duration, Instant, SystemTime};

use futures_util::{StreamExt, TryStreamExt, stream};
use integration_tests::{Kind, Target};
use leasehold::{Locks, MemoryBackend, MemoryStore, Namespace, Resume, Tasks, Transfer};
use tokio::io::{BufReader, stdin, stdout};
use tokio::process::{Child, Command};

use crate::figures::{Goal, Report, ratios};
use crate::gauges::Peak;
use crate::{Options, Result};

const WORKLOAD: &str = "move, SQLite to PostgreSQL";

pub async fn moves(options: &Options, report: &mut Report) -> Result<()> {
    if !options.wants(Kind::Postgres) {
        return Ok(());
    }
    let counts = [10_000, 100_000].map(|count| options.scaled(count));
    let sources = [filled(counts[0]).await?, filled(counts[1]).await?];
    let (mut seconds, mut megabytes): ([Vec<f64>; 2], [Vec<f64>; 2]) = Default::default();
    for _ in 0..options.rounds {
        for (place, source) in sources.iter().enumerate() {
            let target = Target::durable(Kind::Postgres).await;
            let started = Instant::now();
            megabytes[place].push(pipe(source, &target).await? / 1e6);
            seconds[place].push(started.elapsed().as_secs_f64());
            let arrived = "SELECT count(*) FROM leasehold.marks WHERE state IS NOT NULL";
            if target.database().number(arrived).await != counts[place] as i64 {
                return Err("tasks are missing after the move".into());
            }
        }
    }
    for (place, count) in counts.into_iter().enumerate() {
        report.add(WORKLOAD, &format!("seconds for {count} tasks"), seconds[place].clone(), None);
        let measure = format!("MB of both processes for {count} tasks");
        report.add(WORKLOAD, &measure, megabytes[place].clone(), Some(Goal::AtMost(100.0)));
    }
    let measure = format!("time for {} / for {}", counts[1], counts[0]);
    report.add(WORKLOAD, &measure, ratios(&seconds[1], &seconds[0]), Some(Goal::AtMost(12.0)));
    Ok(())
}

/// Each task has an input and a step. One in ten sleeps, and the others have finished. They are run in
/// memory, which is quicker.
async fn filled(count: usize) -> Result<Target> {
    let (target, store) = (Target::durable(Kind::Sqlite).await, MemoryStore::new());
    let tasks = &Tasks::new(Locks::new(MemoryBackend::new()), store.clone());
    let run = |number: usize| async move {
        let name = format!("order/{number}");
        tasks.create(&name, &number).await?;
        let Resume::Running(task) = tasks.resume(&name).await? else { return Ok(()) };
        let charge = async |key: leasehold::IdempotencyKey| Ok::<_, String>(key.to_string());
        let receipt = task.step("charge", &number).run(charge).await?;
        match number % 10 {
            0 => {
                task.suspend_until(&receipt, SystemTime::now() + Duration::from_secs(86_400)).await
            }
            _ => task.finish(&receipt).await,
        }
    };
    stream::iter(0..count).map(run).buffer_unordered(64).try_collect::<()>().await?;
    let mut file = Vec::new();
    Transfer::new(store, Namespace::default()).export(&mut file).await?;
    Transfer::new(target.store(), target.namespace.clone()).import(&file[..]).await?;
    Ok(target)
}

/// `export | import`. Gives the sum of their peaks of memory, in bytes.
async fn pipe(source: &Target, target: &Target) -> Result<f64> {
    let (reader, writer) = std::io::pipe()?;
    let start = |operation: &str, at: &Target, input: Stdio, output: Stdio| -> Result<Child> {
        let mut half = Command::new(std::env::current_exe()?);
        half.args(["--move-half", operation, &at.store_url(), at.namespace.as_str()]);
        Ok(half.stdin(input).stdout(output).stderr(Stdio::piped()).kill_on_drop(true).spawn()?)
    };
    let export = start("export", source, Stdio::null(), writer.into())?;
    let import = start("import", target, reader.into(), Stdio::null())?;
    let halves = tokio::try_join!(export.wait_with_output(), import.wait_with_output())?;
    let peak = |told: &[u8]| {
        let told = String::from_utf8_lossy(told);
        told.trim().parse::<f64>().map_err(|_| told.into_owned())
    };
    Ok(peak(&halves.0.stderr)? + peak(&halves.1.stderr)?)
}

/// One side of the pipe. It tells its peak of memory on stderr.
pub async fn move_half(operation: &str, url: &str, namespace: &str) -> Result<()> {
    let transfer = Transfer::new(leasehold_connect::store(url)?, Namespace::new(namespace)?);
    match operation {
        "export" => drop(transfer.export(stdout()).await?),
        _ => drop(transfer.import(BufReader::with_capacity(256 << 10, stdin())).await?),
    }
    eprintln!("{}", Peak::since_start("self").bytes()?);
    Ok(())
}
