//! An agent books a trip through four tool calls. Its first worker process is killed with two calls
//! in flight. A worker loop takes over, a human approves, and each effect has been applied once.
//!
//! `cargo run -p leasehold-sqlite --example agent_worker`

mod agent;
mod service;
mod tools;

use std::env;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use axum::BoxError;
use leasehold::{ErrorKind, Locks, Resume, TaskStatus, Tasks};
use leasehold_sqlite::{SqliteBackend, SqliteStore};
use tokio::process::Command;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use crate::agent::{Booking, Trip, book_trip};
use crate::service::{SLOW_TOOLS, Service};
use crate::tools::Tools;

const TASK: &str = "trip/7";
/// With these two set, this program is the first worker.
const FOLDER_VARIABLE: &str = "AGENT_WORKER_FOLDER";
const URL_VARIABLE: &str = "AGENT_WORKER_TOOLS";
/// Short, since the takeover waits for it to run out.
const FIRST_WORKER_TTL: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(100);
const STORY_TIMEOUT: Duration = Duration::from_secs(60);

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    match (env::var_os(FOLDER_VARIABLE), env::var(URL_VARIABLE)) {
        (Some(folder), Ok(url)) => first_worker(folder.as_ref(), Tools::new(url)).await,
        _ => timeout(STORY_TIMEOUT, story()).await?,
    }
}

fn open(folder: &Path) -> leasehold::Result<(Locks, Tasks<SqliteStore>)> {
    let locks = Locks::new(SqliteBackend::new(folder.join("leases.db"))?);
    Ok((locks.clone(), Tasks::new(locks, SqliteStore::new(folder.join("data.db"))?)))
}

async fn first_worker(folder: &Path, tools: Tools) -> Result<(), BoxError> {
    let (locks, tasks) = open(folder)?;
    match tasks.resume_with(locks.lock(TASK).ttl(FIRST_WORKER_TTL)).await? {
        Resume::Running(task) => book_trip(task, tools).await,
        other => Err(format!("the task cannot be run: {other:?}").into()),
    }
}

async fn story() -> Result<(), BoxError> {
    let (folder, service) = (tempfile::tempdir()?, Service::default());
    let (url, (_, tasks)) = (service.start().await?, open(folder.path())?);
    tasks.create(TASK, &Trip { city: "Lisbon".into(), nights: 3 }).await?;

    println!("The first worker starts");
    kill_first_worker_midway(folder.path(), &url, &service).await?;
    println!("It is killed before the answers come. A worker loop waits for its lease to run out");

    let (tools, (shut_down, shutdown)) = (Tools::new(url), oneshot::channel::<()>());
    let worker = tasks.worker("trip/").sweep_every(POLL);
    let handler = move |task| book_trip(task, tools.clone());
    let worker = tokio::spawn(worker.run(async { _ = shutdown.await }, handler));

    wait_for(&tasks, TaskStatus::Suspended(None)).await?;
    println!("The task is suspended, and holds no lease. A human approves");
    assert_eq!(service.calls("email"), 0);
    approve(&tasks).await?;
    wait_for(&tasks, TaskStatus::Finished).await?;
    drop(shut_down);
    worker.await??;

    let booking: Booking = tasks.result(TASK).await?.ok_or("there is no result")?.parse()?;
    assert_eq!(booking, Booking { flight: "flight-1".into(), hotel: "hotel-1".into() });
    for (tool, calls) in [("search", 1), ("flight", 2), ("hotel", 1), ("email", 1)] {
        assert_eq!((service.calls(tool), service.effects(tool)), (calls, 1), "{tool}");
    }
    println!("Finished with {booking:?}. Each effect was applied once");
    Ok(())
}

async fn kill_first_worker_midway(
    folder: &Path,
    url: &str,
    service: &Service,
) -> Result<(), BoxError> {
    let mut command = Command::new(env::current_exe()?);
    command.env(FOLDER_VARIABLE, folder).env(URL_VARIABLE, url).stdout(Stdio::null());
    let mut process = command.kill_on_drop(true).spawn()?;
    while SLOW_TOOLS.iter().any(|tool| service.effects(tool) == 0) {
        if let Some(status) = process.try_wait()? {
            return Err(format!("the first worker ended by itself: {status}").into());
        }
        sleep(POLL).await;
    }
    Ok(process.kill().await?)
}

async fn approve(tasks: &Tasks<SqliteStore>) -> leasehold::Result<()> {
    loop {
        match tasks.wake(TASK).await {
            // The worker that suspended it has not let go yet.
            Err(error) if error.kind() == ErrorKind::Busy => {}
            woken => return woken.map(drop),
        }
    }
}

async fn wait_for(tasks: &Tasks<SqliteStore>, status: TaskStatus) -> leasehold::Result<()> {
    while tasks.info(TASK).await?.is_none_or(|task| task.status != status) {
        sleep(POLL).await;
    }
    Ok(())
}

/// The first worker runs this test too, so it has to be the only one.
#[test]
fn each_effect_is_applied_once() -> Result<(), BoxError> {
    main()
}
