//! `doctor` names each setting that weakens a guarantee, and passes the server once it is changed.

use integration_tests::{Certificates, Redis, SOON, assert_found, eventually};
use leasehold::adapter::Verdict;
use leasehold::{Namespace, Store};

use super::clients::store;
use crate::accounts::tls::options;
use crate::accounts::tls_redis::{ADMIN_PASSWORD, TlsRedis};

async fn finds(url: &str, check: &str, verdict: Verdict, words: &str) {
    let findings = store(url).inspect(&Namespace::default(), SOON).await;
    assert_found(&findings, check, verdict, words);
}

#[tokio::test]
async fn each_weak_setting_is_a_warning() {
    let redis = Redis::start_with(&["--appendonly", "yes", "--appendfsync", "always"]).await;
    for (check, name, weak, sound) in [
        ("disk syncs", "appendfsync", "everysec", "always"),
        ("disk syncs", "no-appendfsync-on-rewrite", "yes", "no"),
        ("deposed primary", "replica-read-only", "no", "yes"),
        ("deposed primary", "cluster-allow-reads-when-down", "yes", "no"),
        ("memory", "maxmemory", "1000", "1gb"),
    ] {
        redis.command(&["CONFIG", "SET", name, weak]).await;
        finds(&redis.url(), check, Verdict::Warning, name).await;
        redis.command(&["CONFIG", "SET", name, sound]).await;
        finds(&redis.url(), check, Verdict::Passed, "").await;
    }

    finds(&redis.url(), "connections", Verdict::Passed, "").await;
    let mut others = Vec::new();
    for _ in 0..36 {
        others.push(redis.connection().await);
    }
    redis.command(&["CONFIG", "SET", "maxclients", "40"]).await;
    finds(&redis.url(), "connections", Verdict::Warning, "raise maxclients").await;
}

#[tokio::test]
async fn a_primary_that_would_go_on_without_its_replicas_is_a_warning() {
    // By default the replica would wait 5 s for its data.
    let primary = Redis::start_with(&["--repl-diskless-sync-delay", "0"]).await;
    let (url, port) = (primary.url(), primary.address().port().to_string());
    let _replica = Redis::start_with(&["--replicaof", "127.0.0.1", &port]).await;
    eventually(SOON, "the replica is online", || async {
        primary.query::<String>(&["INFO", "replication"]).await.contains("state=online")
    })
    .await;
    finds(&url, "deposed primary", Verdict::Warning, "min-replicas-to-write").await;
    finds(&format!("{url}?replicas=1"), "deposed primary", Verdict::Passed, "").await;
    primary.command(&["CONFIG", "SET", "min-replicas-to-write", "1"]).await;
    finds(&url, "deposed primary", Verdict::Passed, "").await;
}

#[tokio::test]
async fn a_server_without_config_is_checked_as_far_as_info_goes() {
    let redis = Redis::start_with(&["--rename-command", "CONFIG", ""]).await;
    finds(&redis.url(), "disk syncs", Verdict::NotChecked, "unknown command").await;
    finds(&redis.url(), "eviction policy", Verdict::Passed, "noeviction").await;
}

#[tokio::test]
async fn a_certificate_that_is_not_fully_checked_is_a_warning() {
    let certificates = Certificates::create();
    let server = TlsRedis::standalone(&certificates).await;
    let (port, tls) = (server.tls_port, options(&certificates));
    let url = format!("rediss://:{ADMIN_PASSWORD}@localhost:{port}?{tls}");
    finds(&url, "certificate", Verdict::Passed, "").await;
    let url = url.replace("?ca=", "?ssl_ca_certs=");
    for (option, value) in [("ssl_cert_reqs", "none"), ("ssl_check_hostname", "false")] {
        finds(&format!("{url}&{option}={value}"), "certificate", Verdict::Warning, option).await;
    }
}
