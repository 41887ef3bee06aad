//! An agent talks with a user, and books a flight once that is approved. Its first worker process is
//! killed with the booking in flight. Another takes over, and each effect has been applied once.
//!
//! `cargo run -p leasehold-sqlite --example agent_worker`

mod agent;
mod service;
mod tools;

use std::env;
use std::future::pending;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use axum::BoxError;
use leasehold::{Locks, Tasks};
use leasehold_sqlite::{SqliteBackend, SqliteStore};
use tokio::process::Command;
use tokio::time::timeout;

use crate::agent::{Turn, converse};
use crate::service::Service;
use crate::tools::HttpTools;

const TASK: &str = "chat/7";
/// With these two set, this program is a worker.
const FOLDER_VARIABLE: &str = "AGENT_WORKER_FOLDER";
const URL_VARIABLE: &str = "AGENT_WORKER_TOOLS";
/// Short, since the takeover waits for it to run out.
const TTL: Duration = Duration::from_secs(3);
const STORY_TIMEOUT: Duration = Duration::from_secs(60);

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    match (env::var_os(FOLDER_VARIABLE), env::var(URL_VARIABLE)) {
        (Some(folder), Ok(url)) => timeout(STORY_TIMEOUT, work(folder.as_ref(), url)).await?,
        _ => timeout(STORY_TIMEOUT, story()).await?,
    }
}

fn open(folder: &Path) -> leasehold::Result<Tasks<SqliteStore>> {
    let locks = Locks::builder(SqliteBackend::new(folder.join("leases.db"))?).ttl(TTL).build()?;
    Ok(Tasks::new(locks, SqliteStore::new(folder.join("data.db"))?).version("1"))
}

async fn work(folder: &Path, url: String) -> Result<(), BoxError> {
    let tools = HttpTools::new(url);
    let worker = open(folder)?.worker("chat/");
    Ok(worker.run(pending(), move |task| converse(task, tools.clone())).await?)
}

async fn story() -> Result<(), BoxError> {
    let (folder, service) = (tempfile::tempdir()?, Service::default());
    let (url, tasks) = (service.start().await?, open(folder.path())?);
    let mut worker = Command::new(env::current_exe()?);
    worker.env(FOLDER_VARIABLE, folder.path()).env(URL_VARIABLE, url);
    worker.stdout(Stdio::null()).kill_on_drop(true);

    println!("The first worker starts. The user writes twice, and approves the booking");
    let mut first = worker.spawn()?;
    tasks.create(TASK, &()).await?;
    tasks.send(TASK, "turn", "Hello").await?;
    tasks.send(TASK, "turn", "Fly me to Lisbon").await?;
    tasks.send(TASK, "approval/1", &true).await?;
    service.until_a_call_hangs().await;
    first.kill().await?;

    println!("It is killed before the airline answers. The second waits for its lease to run out");
    let _second = worker.spawn()?;
    tasks.send(TASK, "turn", "Bye").await?;
    let turns: Vec<Turn> = tasks.wait(TASK).await?;

    assert_eq!(
        Vec::from_iter(turns.iter().map(|it| &it.agent)),
        ["Where to?", "ticket for Lisbon"]
    );
    for (tool, calls, effects) in [("model", 2, 2), ("airline", 2, 1)] {
        assert_eq!((service.calls(tool), service.effects(tool)), (calls, effects), "{tool}");
    }
    for run in tasks.history(TASK).await?.runs {
        println!("  run by {}: {:?}", run.holder, run.ending);
    }
    println!("Finished with {turns:?}. Each effect was applied once");
    Ok(())
}

/// The workers run this test too, so it has to be the only one.
#[test]
fn each_effect_is_applied_once() -> Result<(), BoxError> {
    main()
}
