//! `leasehold doctor` on servers that are set up well and badly.

use integration_tests::{Etcd, Port, Postgres, Redis, SOON, eventually, leasehold_command};
use serde_json::Value;

struct Examination {
    code: i32,
    findings: Vec<Value>,
}

impl Examination {
    async fn of(part: &str, url: &str) -> Self {
        let output =
            leasehold_command().args(["doctor", "--json", part, url]).output().await.unwrap();
        let findings =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        Self { code: output.status.code().unwrap(), findings }
    }

    #[track_caller]
    fn says(&self, check: &str, result: &str, words: &str) -> &Self {
        let found = self.findings.iter().find(|finding| finding["check"] == check);
        let found = found.unwrap_or_else(|| panic!("no {check} in {:#?}", self.findings));
        assert!(
            found["result"] == result && found["detail"].as_str().unwrap().contains(words),
            "{found:#}"
        );
        self
    }

    #[track_caller]
    fn exits(&self, code: i32) {
        assert_eq!(self.code, code, "{:#?}", self.findings);
    }
}

#[tokio::test]
async fn a_sound_redis_passes_and_keeps_no_trial_data() {
    let redis = Redis::start_with(&["--appendonly", "yes"]).await;
    for part in ["--backend", "--store"] {
        let found = Examination::of(part, &redis.url()).await;
        found
            .says("permissions", "ok", "")
            .says("persistence", "ok", "")
            .says("replicas", "warning", "add one")
            .exits(0);
    }
    assert_eq!(redis.query::<Vec<String>>(&["KEYS", "*doctor*"]).await, [""; 0]);
}

#[tokio::test]
async fn a_redis_that_forgets_is_a_fault() {
    let redis =
        Redis::start_with(&["--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru"]).await;
    Examination::of("--backend", &redis.url())
        .await
        .says("eviction policy", "fault", "noeviction")
        .exits(1);
    let store = Examination::of("--store", &redis.url()).await;
    store.says("eviction policy", "ok", "").says("persistence", "fault", "appendonly yes").exits(1);
}

#[tokio::test]
async fn a_redis_store_that_does_not_wait_for_its_replicas_is_warned_of() {
    let primary = Redis::start_with(&["--repl-diskless-sync-delay", "0"]).await;
    let port = primary.address().port().to_string();
    let _replica = Redis::start_with(&["--replicaof", "127.0.0.1", &port]).await;
    eventually(SOON, "the replica is online", || async {
        primary.query::<String>(&["INFO", "replication"]).await.contains("state=online")
    })
    .await;

    for (part, options, result, words) in [
        ("--store", "", "warning", "add replicas=N"),
        ("--store", "?replicas=1", "ok", "wait for 1"),
        ("--store", "?replicas=2", "fault", "replicas=2"),
        ("--backend", "", "ok", ""),
    ] {
        Examination::of(part, &(primary.url() + options)).await.says("replicas", result, words);
    }
}

#[tokio::test]
async fn a_check_that_the_account_may_not_make_is_not_checked() {
    let redis = Redis::start().await;
    redis
        .command(&["ACL", "SETUSER", "app", "on", ">pw", "~*", "resetchannels", "+@all", "-info"])
        .await;
    let url = format!("redis://app:pw@{}", redis.address());
    let found = Examination::of("--backend", &url).await;
    found
        .says("persistence", "not checked", "NOPERM")
        .says("wake-ups", "warning", "SUBSCRIBE")
        .exits(0);

    redis.command(&["ACL", "SETUSER", "app", "-zadd"]).await;
    Examination::of("--backend", &url).await.says("permissions", "fault", "grant").exits(1);
}

#[tokio::test]
async fn a_newer_layout_and_a_closed_port_are_faults() {
    let redis = Redis::start().await;
    redis.command(&["SET", "leasehold/layout/backend", "9 8"]).await;
    Examination::of("--backend", &redis.url())
        .await
        .says("schema version", "fault", "upgrade")
        .exits(1);

    let closed = Port::reserve();
    let found = Examination::of("--backend", &format!("redis://{}", closed.address())).await;
    found.says("reachability", "fault", "check the URL").exits(1);
}

#[tokio::test]
async fn etcd_is_checked_for_quorum_compaction_and_alarms() {
    let etcd = Etcd::start_with(&["--quota-backend-bytes=2000000"]).await;
    let found = Examination::of("--backend", &etcd.url()).await;
    found
        .says("quorum", "warning", "run three")
        .says("alarms", "ok", "")
        .says("compaction", "not checked", "")
        .exits(0);

    let mut client = etcd.client().await;
    client.compact(2, None).await.unwrap();
    for number in 0..100 {
        if client.put(format!("filler-{number}"), vec![0; 500_000], None).await.is_err() {
            break;
        }
    }
    Examination::of("--store", &etcd.url())
        .await
        .says("compaction", "ok", "")
        .says("alarms", "fault", "disarm")
        .exits(1);
}

#[tokio::test]
async fn postgres_without_fsync_is_a_fault() {
    let found = Examination::of("--store", &Postgres::shared().await.database().url()).await;
    found
        .says("permissions", "ok", "")
        .says("persistence", "fault", "fsync = on")
        .says("ending old holders", "warning", "GRANT")
        .exits(1);
}
