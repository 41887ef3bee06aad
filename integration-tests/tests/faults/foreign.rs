//! Sharing a lock with redis-py's `Lock` and with etcdctl's `lock` and `elect`.

use std::process::Stdio;
use std::time::Duration;

use integration_tests::{
    Kind, LONG_TTL, NAME, SLACK, SOON, TTL, Target, Waiter, leasehold_command, python_with_redis,
    run_on, until_renewed, until_waiters,
};
use leasehold::{ErrorKind, LeaderChanges, Locks, Token};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::timeout;

/// A foreign holder announces nothing, and is promised to be noticed within a second.
const PROMPTLY: Duration = Duration::from_secs(1).saturating_add(SLACK);

/// Behaves like `etcdctl lock`: prints a line once it holds, and lets go on SIGTERM.
const REDIS_PY: &str = r#"
import signal, sys
from redis import Redis

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
lock = Redis("127.0.0.1", int(sys.argv[1])).lock(sys.argv[2], timeout=90, sleep=0.02)
if not lock.acquire(blocking=False):
    print("waiting", flush=True)
    lock.acquire()
print("holding", flush=True)
signal.sigwait([signal.SIGTERM])
lock.release()
"#;

/// Another library's client that wants [`NAME`].
struct Foreigner {
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Foreigner {
    fn start(target: &Target, kind: Kind) -> Self {
        let key = format!("{}{NAME}", their_prefix(target));
        let mut command;
        if kind == Kind::Etcd {
            command = target.etcd().etcdctl_command();
            command.args(["lock", "--ttl=90", &key]);
        } else {
            command = Command::new(python_with_redis());
            command.args(["-c", REDIS_PY, &target.server().address().port().to_string(), &key]);
        }
        Self::spawn(command)
    }

    fn spawn(mut command: Command) -> Self {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut process = command.spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, output }
    }

    async fn line_within(&mut self, wait: Duration) -> Option<String> {
        Some(timeout(wait, self.output.next_line()).await.ok()?.unwrap().expect("it has ended"))
    }

    async fn holds_within(&mut self, wait: Duration) -> bool {
        self.line_within(wait).await.is_some_and(|line| line != "waiting")
    }

    /// redis-py fails here if anyone has touched its key.
    async fn let_go(mut self) {
        let pid = Pid::from_raw(self.process.id().unwrap().cast_signed());
        kill(pid, Signal::SIGTERM).unwrap();
        assert!(timeout(SOON, self.process.wait()).await.unwrap().unwrap().success());
    }
}

fn their_prefix(target: &Target) -> String {
    format!("legacy:{}:", target.namespace)
}

fn client_with_their_prefix(target: &Target) -> Locks {
    let builder = target.builder(&target.backend_url()).lock_prefix(their_prefix(target));
    builder.ttl(LONG_TTL).build().unwrap()
}

run_on!(a_foreign_holder_keeps_us_out_until_it_lets_go: redis, redis_cluster, etcd);
async fn a_foreign_holder_keeps_us_out_until_it_lets_go(kind: Kind) {
    let target = Target::shared(kind).await;
    let locks = client_with_their_prefix(&target);
    let mut theirs = Foreigner::start(&target, kind);
    assert!(theirs.holds_within(SOON).await);

    let tried = locks.lock(NAME).wait(Duration::ZERO).await;
    assert_eq!(tried.unwrap_err().kind(), ErrorKind::Busy);
    let ours = Waiter::start(locks.lock(NAME).label("ours"));
    until_waiters(&locks, NAME, 1).await;

    let status = status_as_json(&target).await;
    // The server knows how long their lease lasts, even if they do not say who they are.
    let remaining_ms = &status[0]["holders"][0]["remaining_ms"];
    assert!(remaining_ms.is_null() || remaining_ms.as_u64().unwrap() <= 90_000, "{status}");
    let holders =
        json!([{ "token": null, "label": null, "remaining_ms": remaining_ms, "held_ms": null }]);
    let lock = json!({ "name": NAME, "holders": holders, "waiters": 1, "waiter_labels": ["ours"] });
    assert_eq!(status, json!([lock]));

    assert!(ours.is_waiting());
    theirs.let_go().await;
    ours.granted_within(PROMPTLY).await.release().await.unwrap();
}

async fn status_as_json(target: &Target) -> Value {
    let mut status = leasehold_command();
    status.args(["--namespace", target.namespace.as_str()]);
    status.args(["--backend", &target.backend_url(), "--lock-prefix", &their_prefix(target)]);
    let output = status.args(["status", "--json"]).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

run_on!(we_keep_a_foreign_client_out_until_we_let_go: redis, redis_cluster, etcd);
async fn we_keep_a_foreign_client_out_until_we_let_go(kind: Kind) {
    let target = Target::shared(kind).await;
    let locks = client_with_their_prefix(&target);
    let ours = locks.lock(NAME).ttl(TTL).await.unwrap();

    let mut theirs = Foreigner::start(&target, kind);
    match kind {
        Kind::Etcd => until_waiters(&locks, NAME, 1).await,
        _ => assert_eq!(theirs.line_within(SOON).await.unwrap(), "waiting"),
    }
    until_renewed(&ours).await;
    assert!(!theirs.holds_within(Duration::from_millis(100)).await);

    ours.release().await.unwrap();
    assert!(theirs.holds_within(SOON).await);
    // A resent release must not take their key for ours.
    ours.release().await.unwrap();
    assert_eq!(locks.status(NAME).await.unwrap().unwrap().holders[0].token, None);
    theirs.let_go().await;
}

async fn next_leader(changes: &mut LeaderChanges) -> Option<(String, bool)> {
    let leader = timeout(SOON, changes.changed()).await.expect("no change").unwrap();
    leader.map(|leader| (leader.value, leader.is_foreign))
}

run_on!(a_leader_from_gos_election_is_reported: etcd);
async fn a_leader_from_gos_election_is_reported(kind: Kind) {
    let target = Target::shared(kind).await;
    let election = client_with_their_prefix(&target).election(NAME);
    let mut changes = election.observe();
    assert_eq!(next_leader(&mut changes).await, None);

    let mut elect = target.etcd().etcdctl_command();
    elect.args(["elect", &format!("{}{NAME}", their_prefix(&target)), "10.0.0.7:8080"]);
    let theirs = Foreigner::spawn(elect);
    assert_eq!(next_leader(&mut changes).await, Some(("10.0.0.7:8080".to_owned(), true)));
    let revision = election.leader().await.unwrap().unwrap().token;

    let ours = Waiter::start(election.campaign("ours"));
    until_waiters(&client_with_their_prefix(&target), NAME, 1).await;
    theirs.let_go().await;
    let ours = ours.granted_within(SOON).await;
    assert_eq!(next_leader(&mut changes).await, Some(("ours".to_owned(), false)));
    assert!(Token::new(1).unwrap() < revision && revision < ours.token());
}

run_on!(whoever_has_set_the_lock_key_is_reported_as_leader: redis, redis_cluster);
async fn whoever_has_set_the_lock_key_is_reported_as_leader(kind: Kind) {
    let target = Target::shared(kind).await;
    let key = format!("{}{NAME}", their_prefix(&target));
    let mut changes = client_with_their_prefix(&target).election(NAME).observe();
    for value in ["10.0.0.7:8080", "readers"] {
        target.redis().command(&["SET", &key, value]).await;
        assert_eq!(next_leader(&mut changes).await, Some((value.to_owned(), true)));
    }
    target.redis().command(&["DEL", &key]).await;
    assert_eq!(next_leader(&mut changes).await, None);
    // Redisson keeps a lock in a hash.
    target.redis().command(&["HSET", &key, "owner", "1"]).await;
    assert_eq!(next_leader(&mut changes).await, Some((String::new(), true)));
}
