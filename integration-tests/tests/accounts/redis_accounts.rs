//! The manual's Redis accounts are enough in every topology, over TLS.

use integration_tests::{Certificates, Redis, eventually};
use leasehold_redis::redis::cmd;
use leasehold_redis::{RedisBackend, RedisReads, RedisStore, RedisWrites};

use crate::redis_site::{ADMIN_PASSWORD, RedisSite};
use crate::tls::options;
use crate::{PATIENCE, assert_denied, locks, manual, store, tour};

const ACCOUNTS: [&str; 2] = ["Redis backend", "Redis store"];

/// `url` gives the URL for a user.
async fn tour_as_documented(site: &RedisSite, url: impl Fn(&str) -> String) {
    RedisBackend::connect(&url("locks")).await.unwrap();
    let store = RedisStore::connect(&url("data")).await.unwrap();
    tour::everything(&url("locks"), &url("data")).await;
    let used: String = site.admin(&["INFO", "commandstats"]).await;
    for command in ACCOUNTS.map(manual::allowed).concat() {
        assert!(used.contains(&format!("cmdstat_{command}:")), "{command} is not needed");
    }

    site.follow(&["Redis own keys"]).await;
    let account = locks(&url("locks")).lock("account/42").claim(&store).await.unwrap();
    let key = "{account/42}:balance";
    let add = [cmd("INCRBY").arg(key).arg(5).clone()];
    assert_eq!(account.run_commands::<(i64,)>(&add).await.unwrap(), (5,));
    let script = "return redis.call('INCRBY', KEYS[1], ARGV[1])";
    assert_eq!(account.run_script::<i64>(script, key, 2).await.unwrap(), 7);
    let read = [cmd("GET").arg(key).clone()];
    assert_eq!(account.read_commands::<(i64,)>(&read).await.unwrap(), (7,));
    site.assert_nothing_was_denied().await;

    let other = cmd("INCRBY").arg("{account/42}:limit").arg(1).clone();
    assert_denied(account.run_commands::<()>(&[add[0].clone(), other]).await, "grant");
    assert_eq!(account.read_commands::<(i64,)>(&read).await.unwrap(), (7,));
}

#[tokio::test]
async fn on_one_server() {
    let certificates = Certificates::create();
    let site = RedisSite::standalone(&certificates).await;
    site.follow(&ACCOUNTS).await;
    let (port, tls) = (site.tls_port, options(&certificates));
    tour_as_documented(&site, |user| format!("rediss://{user}:PASSWORD@localhost:{port}?{tls}"))
        .await;
}

#[tokio::test]
async fn in_a_cluster() {
    let certificates = Certificates::create();
    let site = RedisSite::cluster(&certificates).await;
    site.follow(&ACCOUNTS).await;
    site.follow(&["Redis Cluster"]).await;
    let (port, tls) = (site.tls_port, options(&certificates));
    let url = |user: &str| format!("rediss+cluster://{user}:PASSWORD@127.0.0.1:{port}?{tls}");
    tour_as_documented(&site, url).await;
}

#[tokio::test]
async fn behind_a_sentinel_with_its_own_accounts() {
    let certificates = Certificates::create();
    let primary = RedisSite::standalone(&certificates).await;
    let sentinel = RedisSite::sentinel(&certificates, &primary).await;
    primary.follow(&ACCOUNTS).await;
    primary.follow(&["Redis database"]).await;
    sentinel.follow(&["Redis Sentinel"]).await;
    let (port, tls) = (sentinel.tls_port, options(&certificates));
    let url = |user: &str, login: &str| {
        format!("rediss+sentinel://{user}:PASSWORD@127.0.0.1:{port}/main/3?{tls}{login}")
    };
    let finder = "&sentinel_user=finder&sentinel_password=SENTINEL_PASSWORD";
    tour_as_documented(&primary, |user| url(user, finder)).await;
    sentinel.assert_nothing_was_denied().await;

    let by_password = url("locks", &format!("&sentinel_password={ADMIN_PASSWORD}"));
    RedisBackend::connect(&by_password).await.unwrap();
    for login in ["", "&sentinel_password=WRONG_PASSWORD"] {
        assert_denied(RedisBackend::connect(&url("locks", login)).await, "sentinel_password");
    }
}

#[tokio::test]
async fn when_waiting_for_a_replica() {
    let site = RedisSite::standalone(&Certificates::create()).await;
    site.follow(&ACCOUNTS).await;
    site.follow(&["Redis replicas"]).await;
    let () = site.admin(&["CONFIG", "SET", "repl-diskless-sync-delay", "0"]).await;
    let port = site.server.address().port().to_string();
    let _replica =
        Redis::start_with(&["--replicaof", "127.0.0.1", &port, "--masterauth", ADMIN_PASSWORD])
            .await;
    let online =
        || async { site.admin::<String>(&["INFO", "replication"]).await.contains("online") };
    eventually(PATIENCE, "the replica is online", online).await;

    let url = |user| site.url(user, "PASSWORD") + "?replicas=1";
    let data = locks(&url("locks")).lock("name").claim(&store(&url("data"))).await.unwrap();
    data.put("key", "value").await.unwrap();
    site.assert_nothing_was_denied().await;
}

#[tokio::test]
async fn every_form_of_url_reaches_the_server() {
    let certificates = Certificates::create();
    let site = RedisSite::standalone(&certificates).await;
    let socket = site.server.data_dir().join("redis.sock");
    let (socket, login) = (socket.display(), format!(":{ADMIN_PASSWORD}@"));
    let urls = [
        format!("redis+unix://{login}{socket}?db=0"),
        format!("valkey+unix://{login}{socket}?db=1"),
        format!("valkey://{login}{}/2", site.server.address()),
        format!("valkeys://{login}localhost:{}/3?{}", site.tls_port, options(&certificates)),
    ];
    for (database, url) in urls.iter().enumerate() {
        tour::briefly(url).await;
        let in_use: String = site.admin(&["INFO", "keyspace"]).await;
        assert!(in_use.contains(&format!("db{database}:")), "{url}: {in_use}");
    }
}
