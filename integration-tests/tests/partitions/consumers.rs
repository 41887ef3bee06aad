//! The example's processes, which are killed, frozen and restarted.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Stdio;
use std::sync::Arc;

use integration_tests::{Kind, SOON, Target, clean_command, eventually, example_binary, run_on};
use leasehold::Locks;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

const COUNT: usize = 64;

/// For each partition, every commit: its token, its offset and its process.
type Commits = BTreeMap<u64, BTreeSet<(u64, u64, u32)>>;

struct Fleet {
    target: Target,
    commits: Arc<Mutex<Commits>>,
}

impl Fleet {
    fn start(&self) -> Child {
        let mut command = clean_command(example_binary("consumer"));
        command.env("LEASEHOLD_BACKEND", self.target.backend_url());
        command.env("LEASEHOLD_STORE", self.target.store_url());
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let (commits, process) = (Arc::clone(&self.commits), child.id().unwrap());
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        tokio::spawn(async move {
            while let Some(line) = lines.next_line().await.unwrap() {
                let numbers = Vec::from_iter(line.split(' ').map(|it| it.parse::<u64>().unwrap()));
                commits
                    .lock()
                    .entry(numbers[0])
                    .or_default()
                    .insert((numbers[1], numbers[2], process));
            }
        });
        child
    }

    /// Waits until the latest commit of every partition is one of theirs, and each has its share.
    async fn until_shared_by(&self, what: &str, workers: &[Child]) {
        let is_even = async || {
            let latest =
                Vec::from_iter(self.commits.lock().values().map(|it| it.last().unwrap().2));
            let share = |it: &Child| latest.iter().filter(|id| Some(**id) == it.id()).count();
            workers.iter().map(share).sum::<usize>() == COUNT
                && workers.iter().all(|it| share(it) >= COUNT / workers.len())
        };
        eventually(SOON, what, is_even).await;
    }
}

fn signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id().unwrap() as i32), signal).unwrap();
}

async fn stop(mut child: Child) {
    signal(&child, Signal::SIGINT);
    assert!(child.wait().await.unwrap().success());
}

run_on!(offsets_never_go_back as heavy: redis, etcd);
async fn offsets_never_go_back(kind: Kind) {
    let fleet = Fleet { target: Target::private(kind).await, commits: Arc::default() };
    let mut workers = Vec::from_iter((0..4).map(|_| fleet.start()));
    fleet.until_shared_by("all have begun", &workers).await;

    workers.remove(0).kill().await.unwrap();
    fleet.until_shared_by("a killed one is replaced", &workers).await;

    signal(&workers[0], Signal::SIGSTOP);
    fleet.until_shared_by("a frozen one is replaced", &workers[1..]).await;
    signal(&workers[0], Signal::SIGCONT);
    fleet.until_shared_by("it has its share again", &workers).await;

    for _ in 0..workers.len() {
        workers.push(fleet.start());
        stop(workers.remove(0)).await;
        fleet.until_shared_by("one has been restarted", &workers).await;
    }
    for worker in workers {
        stop(worker).await;
    }

    let (locks, store) = (Locks::new(fleet.target.backend()), fleet.target.store());
    let commits = fleet.commits.lock().clone();
    for (number, commits) in commits {
        let offsets = Vec::from_iter(commits.iter().map(|(_, offset, _)| *offset));
        assert!(offsets.is_sorted_by(|a, b| a < b), "partition {number}: {commits:?}");
        let name = format!("example/orders/partition/{number}");
        let stored = locks.unfenced(&name, &store).unwrap().get_json::<u64>("offset").await;
        assert!(stored.unwrap() >= offsets.last().copied());
        assert_eq!(locks.status(name).await.unwrap(), None);
    }
}
