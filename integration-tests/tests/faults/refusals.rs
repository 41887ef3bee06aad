//! Each reason for not getting a lock has its own error kind, exit code and message.

use std::error::Error as _;
use std::process::Output;
use std::time::Duration;

use integration_tests::{
    Etcd, Kind, LONG_TTL, NAME, Port, Redis, SOON, TTL, Target, leasehold_command, open_sqlite,
    run_on, until_renewed,
};
use leasehold::{Error, ErrorKind, Locks};
use sqlx::Connection;
use tokio::time;

const PASSWORD: &str = "s3cr3t-0f-th3-t3st";
/// For servers that will never answer.
const SHORT_TIMEOUT: Duration = Duration::from_secs(1);

struct Refusal<'a> {
    kind: ErrorKind,
    exit_code: i32,
    /// The message has one of these, in any case.
    causes: &'a [&'a str],
}

impl Refusal<'_> {
    /// Asks for the lock through the library and through the command.
    async fn meets(&self, url: &str, namespace: &str, timeout: Duration) {
        let backend = leasehold_connect::backend(url).unwrap();
        let locks = Locks::builder(backend).namespace(namespace).timeout(timeout).build().unwrap();
        let acquire = locks.lock(NAME).wait(Duration::ZERO).into_future();
        let (acquired, output) = tokio::join!(acquire, run_with_backend(url, namespace, timeout));

        self.is(&acquired.unwrap_err());
        assert!(!format!("{locks:?}").contains(PASSWORD));
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(self.exit_code), "{stderr}");
        assert_eq!(output.stdout, b"", "the work started");
        self.is_told_by(&stderr);
    }

    fn is(&self, error: &Error) {
        assert_eq!(error.kind(), self.kind, "{error}");
        self.is_told_by(&error.to_string());
        let details = format!("{error:?} {:?}", error.source());
        assert!(!details.contains(PASSWORD), "{details}");
    }

    fn is_told_by(&self, message: &str) {
        let named = self.causes.iter().any(|cause| message.to_lowercase().contains(cause));
        assert!(named, "{message:?} names none of {:?}", self.causes);
        assert!(!message.contains(PASSWORD), "{message}");
    }
}

/// Tries once to run `echo started` under [`NAME`].
async fn run_with_backend(url: &str, namespace: &str, timeout: Duration) -> Output {
    let mut run = leasehold_command();
    run.args(["--namespace", namespace]);
    run.args(["--backend", url, "--timeout", &timeout.as_secs_f64().to_string()]);
    run.args(["run", NAME, "--no-wait", "--", "echo", "started"]);
    time::timeout(timeout + SOON, run.output()).await.expect("leasehold hangs").unwrap()
}

fn unavailable<'a>(causes: &'a [&'a str]) -> Refusal<'a> {
    Refusal { kind: ErrorKind::Unavailable, exit_code: 69, causes }
}

fn url_with_password(kind: Kind, address: std::net::SocketAddr) -> String {
    match kind {
        Kind::Etcd => format!("etcd://{}:{PASSWORD}@{address}", Etcd::USER),
        _ => format!("{}://:{PASSWORD}@{address}", kind.scheme()),
    }
}

run_on!(a_held_lock_is_busy: redis, redis_cluster, etcd, sqlite, postgres_alone);
async fn a_held_lock_is_busy(kind: Kind) {
    let target = Target::shared(kind).await;
    let _held = target.client().lock(NAME).ttl(LONG_TTL).await.unwrap();
    let busy = Refusal { kind: ErrorKind::Busy, exit_code: 75, causes: &["held"] };
    busy.meets(&target.backend_url(), target.namespace.as_str(), SOON).await;
}

run_on!(a_server_that_is_down_is_unavailable: redis, redis_cluster, etcd);
async fn a_server_that_is_down_is_unavailable(kind: Kind) {
    let nobody_listens = Port::reserve();
    let address = nobody_listens.address();
    let url = url_with_password(kind, address);
    unavailable(&[&address.to_string()]).meets(&url, "down", SHORT_TIMEOUT).await;
}

run_on!(a_server_that_never_answers_is_unavailable: redis, etcd);
async fn a_server_that_never_answers_is_unavailable(kind: Kind) {
    let target = Target::shared(kind).await;
    let proxy = target.proxy().await;
    proxy.freeze();
    let url = url_with_password(kind, proxy.address());
    unavailable(&["answer", "timed out"])
        .meets(&url, target.namespace.as_str(), SHORT_TIMEOUT)
        .await;
}

run_on!(a_wrong_or_missing_password_is_denied: redis, redis_cluster, etcd);
async fn a_wrong_or_missing_password_is_denied(kind: Kind) {
    let (etcd, redis);
    let address = if kind == Kind::Etcd {
        etcd = Etcd::start_with_auth().await;
        etcd.address()
    } else {
        let args = ["--requirepass", "another"];
        redis = match kind {
            Kind::RedisCluster => Redis::start_cluster_with(&args).await,
            _ => Redis::start_with(&args).await,
        };
        redis.address()
    };
    let wrong = url_with_password(kind, address);
    let missing = format!("{}://{address}", wrong.split_once("://").unwrap().0);
    let causes = &["password", "authentication", "credentials"];
    for url in [wrong, missing] {
        Refusal { kind: ErrorKind::Denied, exit_code: 77, causes }
            .meets(&url, "denied", SOON)
            .await;
    }
}

run_on!(a_server_out_of_memory_grants_nothing_but_renews_and_releases: redis, redis_cluster);
async fn a_server_out_of_memory_grants_nothing_but_renews_and_releases(kind: Kind) {
    let target = Target::private(kind).await;
    let locks = target.client();
    let held = locks.lock("earlier").await.unwrap();
    target.redis().command(&["CONFIG", "SET", "maxmemory", "1"]).await;

    let url = target.backend_url();
    unavailable(&["memory"]).meets(&url, target.namespace.as_str(), Duration::from_secs(3)).await;
    assert_eq!(locks.status(NAME).await.unwrap(), None);

    until_renewed(&held).await;
    held.release().await.unwrap();
    assert_eq!(locks.status("earlier").await.unwrap(), None);
}

run_on!(a_file_of_leases_blocked_by_a_frozen_transaction_says_so: sqlite);
async fn a_file_of_leases_blocked_by_a_frozen_transaction_says_so(kind: Kind) {
    let target = Target::private(kind).await;
    let locks = target.client();
    locks.lock(NAME).await.unwrap().release().await.unwrap();
    let mut file = open_sqlite(&target.backend_url()).await.unwrap();

    let frozen = file.begin_with("BEGIN IMMEDIATE").await.unwrap();
    let url = target.backend_url();
    unavailable(&["transaction"])
        .meets(&url, target.namespace.as_str(), Duration::from_secs(3))
        .await;
    frozen.rollback().await.unwrap();

    locks.lock(NAME).wait(SOON).await.unwrap().release().await.unwrap();
}

run_on!(a_file_of_data_blocked_by_a_frozen_transaction_stops_writes_but_no_renewal: sqlite);
async fn a_file_of_data_blocked_by_a_frozen_transaction_stops_writes_but_no_renewal(kind: Kind) {
    let target = Target::private(kind).await;
    let account = target.client().lock(NAME).claim(&target.store()).await.unwrap();
    let mut file = open_sqlite(&target.store_url()).await.unwrap();

    let frozen = file.begin_with("BEGIN IMMEDIATE").await.unwrap();
    let blocked = account.clone().with_timeout(TTL).put("refused", "1").await;
    unavailable(&["transaction"]).is(&blocked.unwrap_err());
    until_renewed(account.guard().unwrap()).await;
    frozen.rollback().await.unwrap();

    account.put("accepted", "1").await.unwrap();
    assert_eq!(account.get("refused").await.unwrap(), None);
}
