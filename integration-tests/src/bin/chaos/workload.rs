//! A running `leasehold verify`, and the updates that it reports.

use std::collections::HashSet;
use std::env;
use std::process::Stdio;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::Options;

pub const TTL: Duration = Duration::from_secs(2);
const WORKERS: usize = 4;
/// As many as `verify` uses.
const LOCKS: usize = WORKERS + 1;
const WORKLOAD_TIMEOUT: Duration = Duration::from_secs(60);

/// The part of `verify`'s result that a report repeats.
#[derive(Deserialize)]
pub struct Counts {
    pub acknowledged: u64,
    pub refused: u64,
    pub lost: u64,
    pub takeovers: u64,
    pub freezes: u64,
    pub kills: u64,
}

#[derive(Deserialize)]
struct Event {
    event: String,
    worker: u8,
    lock: u8,
}

pub struct Workload {
    verify: Child,
    acknowledged: watch::Receiver<Vec<Event>>,
    locks_to_resume: usize,
}

impl Workload {
    pub fn start(backend: &str, store: &str, options: &Options) -> Self {
        let program = env::current_exe().expect("find this program").with_file_name("leasehold");
        let ttl = format!("{}ms", TTL.as_millis());
        let mut verify = Command::new(&program)
            .args(["--backend", backend, "--store", store, "--timeout", &ttl, "verify"])
            .args(["--json", "--events", "--duration", "24h", "--ttl", &ttl])
            .args(["--workers", &WORKERS.to_string(), "--seed", &options.seed.to_string()])
            .args(options.unfenced.then_some("--unfenced"))
            .args(options.no_pauses.then_some("--no-pauses"))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {program:?} ({error}): use scripts/chaos"));
        let (sender, acknowledged) = watch::channel(Vec::new());
        tokio::spawn(collect(verify.stderr.take().expect("stderr is piped"), sender));
        // A frozen or killed worker rightly keeps its lock idle, whatever the servers do.
        Self { verify, acknowledged, locks_to_resume: if options.no_pauses { LOCKS } else { 1 } }
    }

    pub fn acknowledged(&self) -> usize {
        self.acknowledged.borrow().len()
    }

    /// How long from now until an update has been made from start to end: on any lock, or on every
    /// lock if the workers are left alone. `None` if work has stopped.
    pub async fn time_to_resume(&mut self) -> Option<Duration> {
        let (since, known, wanted) = (Instant::now(), self.acknowledged(), self.locks_to_resume);
        let resumed = self.acknowledged.wait_for(|all| locks_updated(&all[known..]) >= wanted);
        timeout(WORKLOAD_TIMEOUT, resumed).await.ok()?.ok()?;
        Some(since.elapsed())
    }

    pub async fn finish(self) -> Counts {
        let id = self.verify.id().expect("verify has not been waited for");
        kill(Pid::from_raw(id.cast_signed()), Signal::SIGINT).expect("interrupt verify");
        let ended = timeout(WORKLOAD_TIMEOUT, self.verify.wait_with_output()).await;
        let output = ended.expect("verify ends when interrupted").expect("wait for verify");
        serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|error| panic!("verify gave no result ({}): {error}", output.status))
    }
}

/// A worker's first update does not count: it may rest on a lock that was granted earlier.
fn locks_updated(events: &[Event]) -> usize {
    let mut workers = HashSet::new();
    let whole = events.iter().filter(|event| !workers.insert(event.worker));
    whole.map(|event| event.lock).collect::<HashSet<_>>().len()
}

async fn collect(stderr: ChildStderr, acknowledged: watch::Sender<Vec<Event>>) {
    let mut lines = BufReader::new(stderr).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        match serde_json::from_str::<Event>(&line) {
            Ok(it) if it.event == "acknowledged" => acknowledged.send_modify(|all| all.push(it)),
            Ok(_) => {}
            Err(_) => eprintln!("{line}"),
        }
    }
}
