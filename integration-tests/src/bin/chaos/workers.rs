//! The worker processes, and what they have told.

use std::collections::BTreeMap;
use std::env;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::event::{Event, Fate, Time, Work};
use crate::plan::{Fault, Kind};
use crate::worker::{Settings, TTL};

pub const WORKERS: usize = 4;
const RESUME_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Log {
    pub events: Vec<Event>,
    /// Updates, for each worker.
    pub acknowledged: [usize; WORKERS],
    /// When the latest successful work began: each worker's update, and anyone's of each kind.
    updated: [Time; WORKERS],
    done: BTreeMap<Work, Time>,
}

impl Log {
    pub fn updates(&self) -> usize {
        self.acknowledged.iter().sum()
    }

    pub fn has_any_updated(&self, since: Time) -> bool {
        self.updated.iter().any(|began| *began > since)
    }

    pub fn has_all_resumed(&self, since: Time) -> bool {
        let kinds = [Work::SharedRead, Work::Permit, Work::Step];
        self.updated.iter().all(|began| *began > since)
            && kinds.iter().all(|work| self.done.get(work) > Some(&since))
    }

    fn add(&mut self, worker: usize, event: Event) {
        match event {
            Event::Done { work: Work::Update, began } => {
                self.updated[worker] = began.max(self.updated[worker]);
            }
            Event::Done { work, began } => {
                let latest = self.done.entry(work).or_default();
                *latest = began.max(*latest);
            }
            _ => {
                let is_update = matches!(event, Event::Wrote { fate: Fate::Acknowledged, .. });
                self.acknowledged[worker] += usize::from(is_update);
                self.events.push(event);
            }
        }
    }
}

pub struct Workers {
    settings: [Settings; WORKERS],
    running: Vec<(Child, JoinHandle<()>)>,
    pub log: watch::Sender<Log>,
}

impl Workers {
    pub fn start(settings: [Settings; WORKERS]) -> Self {
        let mut this = Self { settings, running: Vec::new(), log: watch::Sender::default() };
        this.running = Vec::from_iter((0..WORKERS).map(|number| this.spawn(number)));
        this
    }

    fn spawn(&self, number: usize) -> (Child, JoinHandle<()>) {
        let settings = serde_json::to_string(&self.settings[number]).expect("write the settings");
        let mut command = Command::new(env::current_exe().expect("find this program"));
        command.args(["--worker", &settings]).stdin(Stdio::piped()).stdout(Stdio::piped());
        // In a group of its own, a frozen worker gets SIGHUP if this process dies.
        let mut child =
            command.process_group(0).kill_on_drop(true).spawn().expect("start a worker");
        let mut lines = BufReader::new(child.stdout.take().expect("stdout is piped")).lines();
        let log = self.log.clone();
        let reading = tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                let event = serde_json::from_str(&line).expect("read an event");
                log.send_modify(|log| log.add(number, event));
            }
        });
        (child, reading)
    }

    /// Whether the log has come to meet `condition`, or work has stopped.
    pub async fn until(&self, condition: impl FnMut(&Log) -> bool) -> bool {
        timeout(RESUME_TIMEOUT, self.log.subscribe().wait_for(condition)).await.is_ok()
    }

    /// Kills and replaces a worker, or freezes it for up to two TTLs.
    pub async fn inject(&mut self, fault: Fault) {
        let number = fault.choose(WORKERS);
        if fault.kind == Kind::Kill {
            self.end(number).await;
            self.running[number] = self.spawn(number);
            return;
        }
        let id = self.running[number].0.id().expect("the worker has not been waited for");
        let signal =
            |signal| kill(Pid::from_raw(id.cast_signed()), signal).expect("signal a worker");
        signal(Signal::SIGSTOP);
        sleep((fault.length * 2).min(TTL * 2)).await;
        signal(Signal::SIGCONT);
    }

    async fn end(&mut self, number: usize) {
        let (child, reading) = &mut self.running[number];
        assert_eq!(child.try_wait().expect("look at a worker"), None, "a worker has failed");
        child.kill().await.expect("kill a worker");
        reading.await.expect("read a worker's events");
    }

    pub async fn finish(mut self) -> Log {
        for number in 0..WORKERS {
            self.end(number).await;
        }
        self.log.send_replace(Log::default())
    }
}
