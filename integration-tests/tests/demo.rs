//! `leasehold demo`, run as a user runs it.

use std::fs;
use std::process::{Output, Stdio};

use integration_tests::{
    Etcd, Kind, Port, RUN_TIMEOUT, Redis, Target, eventually, leasehold_command, run_on,
};
use leasehold::{Locks, MemoryBackend, Name, Namespace, Query, Store, Tasks, Unfenced};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio::time::timeout;

/// A user whose home, state and temporary directories are one empty folder.
struct User(TempDir);

impl User {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn demo(&self, args: &[&str]) -> Command {
        let mut command = leasehold_command();
        command.arg("demo").args(args).env_clear();
        command.envs(["HOME", "XDG_STATE_HOME", "TMPDIR"].map(|name| (name, self.0.path())));
        command
    }

    async fn run(&self, args: &[&str]) -> Output {
        timeout(RUN_TIMEOUT, self.demo(args).output()).await.expect("the demo ends").unwrap()
    }

    /// Sends `signal` to the demo while its worker A is stopped. Gives the exit code and the
    /// output up to that moment.
    async fn interrupt(&self, args: &[&str], signal: Signal) -> (Option<i32>, String) {
        let mut demo = self.demo(args).stdout(Stdio::piped()).spawn().unwrap();
        let mut stdout = BufReader::new(demo.stdout.take().unwrap());
        let mut shown = String::new();
        while !shown.contains("SIGSTOP") {
            let read = timeout(RUN_TIMEOUT, stdout.read_line(&mut shown)).await.unwrap().unwrap();
            assert_ne!(read, 0, "the demo stopped no worker:\n{shown}");
        }
        kill(Pid::from_raw(demo.id().unwrap().try_into().unwrap()), signal).unwrap();
        (timeout(RUN_TIMEOUT, demo.wait()).await.unwrap().unwrap().code(), shown)
    }

    fn assert_no_files_left(&self) {
        let left: Vec<_> = fs::read_dir(self.0.path()).unwrap().collect();
        assert!(left.is_empty(), "{left:?}");
    }
}

/// What follows each `label` in `text`, up to the end of the word.
fn words_after<'a>(text: &'a str, label: &str) -> Vec<&'a str> {
    let rests = text.split(label).skip(1);
    rests.map(|rest| rest.trim_start().split([' ', '\n', ')']).next().unwrap()).collect()
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

fn assert_in_order(text: &str, events: &[&str]) {
    events.iter().fold(text, |rest, event| {
        rest.split_once(event).unwrap_or_else(|| panic!("no {event:?} in its place:\n{text}")).1
    });
}

/// Checks the timelines and the summary, and gives the output.
fn assert_every_result(output: Output) -> String {
    let (shown, errors) = (String::from_utf8(output.stdout).unwrap(), output.stderr);
    let errors = String::from_utf8_lossy(&errors);
    assert_eq!(output.status.code(), Some(0), "{shown}\n{errors}");
    #[rustfmt::skip]
    assert_in_order(&shown, &[
        "1. A lock alone", "reads 100", "SIGSTOP", "reads 100", "writes 100 + 20: accepted",
        "SIGCONT", "writes 100 + 10: accepted", "holds 110 and should hold 130",
        "2. Refuse lower tokens", "reads 100", "SIGSTOP", "reads 100", "SIGCONT",
        "writes 100 + 10: accepted", "writes 100 + 20: accepted", "holds 120 and should hold 130",
        "3. Claim first", "claims", "reads 100", "SIGSTOP", "claims", "reads 100", "SIGCONT",
        "writes 100 + 10: REFUSED", "writes 100 + 20: accepted", "starts over", "claims",
        "reads 120", "writes 120 + 10: accepted", "holds 130 and should hold 130",
        "4. Fencing alone", "finds no receipt", "CHARGES 50", "SIGSTOP", "finds no receipt",
        "CHARGES 50", "records receipt 2: accepted", "SIGCONT", "records receipt 1: REFUSED",
        "counts 2 and should count 1",
        "5. A journaled step", "records its intent: accepted", "CHARGES 50", "SIGSTOP",
        "outcome unknown", "asks about key", "records receipt 1: accepted", "SIGCONT",
        "records receipt 1: REFUSED", "counts 1 and should count 1", "honours the key",
        "Summary", "A lock alone", "LOST", "Refuse lower tokens", "LOST",
        "Claim first", "no update was lost",
        "Fencing alone", "charged TWICE", "A journaled step", "charged once",
    ]);

    let claim_first = between(&shown, "3. Claim first", "4. Fencing alone");
    let tokens = words_after(claim_first, "takes the lock: token");
    assert!(tokens.is_sorted_by(|a, b| a.parse::<u64>().unwrap() < b.parse().unwrap()), "{shown}");
    assert_eq!(words_after(claim_first, "the store has seen token"), [tokens[1]], "{shown}");

    let journaled = between(&shown, "5. A journaled step", "Summary");
    assert_eq!(journaled.matches("CHARGES").count(), 1, "{shown}");
    let key = words_after(journaled, "CHARGES 50, key")[0];
    assert!(journaled.contains(&format!("asks about key {key}: receipt 1")), "{shown}");
    shown
}

async fn assert_workers_end(shown: &str) {
    let pids = words_after(shown, "(pid");
    assert!(pids.len() >= 2, "{shown}");
    for pid in pids {
        eventually(RUN_TIMEOUT, "the worker has ended", || async {
            let pid = Pid::from_raw(pid.parse().unwrap());
            // In a container, perhaps nobody reaps an orphan.
            let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
            kill(pid, None).is_err() || stat.contains(") Z ")
        })
        .await;
    }
}

async fn assert_pruned(store_url: &str, shown: &str) {
    let store = leasehold_connect::store(store_url).unwrap();
    let namespace = Namespace::new(words_after(shown, "  namespace")[0]).unwrap();
    assert_ne!(namespace, Namespace::default());
    let marks = store.marks(&namespace, &Query::all(), RUN_TIMEOUT).await.unwrap();
    assert!(marks.items.is_empty(), "{marks:?}");
    let locks = Locks::builder(MemoryBackend::new()).namespace(namespace.as_str()).build().unwrap();
    let tasks = Tasks::new(locks, store.clone());
    assert!(tasks.info("order/2").await.unwrap().is_none());
    let account = Unfenced::new(store, namespace, Name::new("account/1").unwrap());
    assert_eq!(account.get("balance").await.unwrap(), None);
}

async fn assert_every_result_on(url: &str) -> String {
    let shown = assert_every_result(User::new().run(&["--backend", url, "--store", url]).await);
    assert_pruned(url, &shown).await;
    shown
}

#[tokio::test]
async fn shows_every_result_on_sqlite_and_leaves_nothing_behind() {
    let user = User::new();
    let shown = assert_every_result(user.run(&[]).await);
    assert_workers_end(&shown).await;
    user.assert_no_files_left();
}

#[tokio::test]
async fn shows_every_result_on_redis_without_its_password() {
    let redis = Redis::start_with(&["--requirepass", "demo-secret"]).await;
    let shown = assert_every_result_on(&redis.url()).await;
    assert!(!shown.contains("demo-secret"), "{shown}");
}

#[tokio::test]
async fn shows_every_result_on_etcd() {
    assert_every_result_on(&Etcd::shared().await.url()).await;
}

run_on!(shows_every_result_on_a_sql_server: postgres_alone, mysql, mariadb);
async fn shows_every_result_on_a_sql_server(kind: Kind) {
    let target = Target::shared(kind).await;
    let (backend, store) = (target.backend_url(), target.store_url());
    let shown =
        assert_every_result(User::new().run(&["--backend", &backend, "--store", &store]).await);
    assert_pruned(&store, &shown).await;
}

#[tokio::test]
async fn says_that_the_store_is_embedded_when_only_a_backend_is_given() {
    let output = User::new().run(&["--backend", &Redis::shared().await.url()]).await;
    let shown = assert_every_result(output);
    assert_in_order(&shown, &["backend    redis://", "store      embedded"]);
}

#[tokio::test]
async fn an_unreachable_backend_exits_69() {
    let (user, closed) = (User::new(), Port::reserve());
    let url = format!("redis://{}", closed.address());
    let output = user.run(&["--backend", &url, "--timeout", "1s"]).await;
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(69), "{errors}");
    assert!(errors.contains(&closed.address().to_string()), "{errors}");
    user.assert_no_files_left();
}

#[tokio::test]
async fn ctrl_c_ends_the_workers_and_cleans_up() {
    let (user, url) = (User::new(), Redis::shared().await.url());
    let (code, shown) = user.interrupt(&["--store", &url], Signal::SIGINT).await;
    assert_eq!(code, Some(130));
    assert_workers_end(&shown).await;
    assert_pruned(&url, &shown).await;
    user.assert_no_files_left();
}

#[tokio::test]
async fn killing_the_demo_ends_even_a_stopped_worker() {
    let user = User::new();
    let (code, shown) = user.interrupt(&[], Signal::SIGKILL).await;
    assert_eq!(code, None);
    assert_workers_end(&shown).await;
}
