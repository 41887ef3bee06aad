//! The manual's Redis accounts are enough in every topology, over TLS.

use integration_tests::{Certificates, Redis, SOON, eventually};
use leasehold_redis::redis::cmd;
use leasehold_redis::{RedisBackend, RedisReads, RedisStore, RedisWrites};

use super::clients::{assert_denied, locks, store};
use super::tls::options;
use super::tls_redis::{ADMIN_PASSWORD, TlsRedis};
use super::{manual, smoke};

const ACCOUNTS: [&str; 3] = ["Redis backend", "Redis store", "Redis tasks"];

/// `url` gives the URL for a user.
async fn smoke_as_documented(server: &TlsRedis, url: impl Fn(&str) -> String) {
    RedisBackend::connect(&url("locks")).await.unwrap();
    let store = RedisStore::connect(&url("data")).await.unwrap();
    smoke::everything(&url("locks"), &url("data")).await;
    let used: String = server.plain.query(&["INFO", "commandstats"]).await;
    for command in ACCOUNTS.map(manual::allowed).concat() {
        assert!(used.contains(&format!("cmdstat_{command}:")), "{command} is not needed");
    }

    server.follow(&["Redis own keys"]).await;
    let account = locks(&url("locks")).lock("account/42").claim(&store).await.unwrap();
    let key = "{account/42}:balance";
    let add = [cmd("INCRBY").arg(key).arg(5).clone()];
    assert_eq!(account.run_commands::<(i64,)>(&add).await.unwrap(), (5,));
    let script = "return redis.call('INCRBY', KEYS[1], ARGV[1])";
    assert_eq!(account.run_script::<i64>(script, key, 2).await.unwrap(), 7);
    let read = [cmd("GET").arg(key).clone()];
    assert_eq!(account.read_commands::<(i64,)>(&read).await.unwrap(), (7,));
    server.assert_nothing_was_denied().await;

    let other = cmd("INCRBY").arg("{account/42}:limit").arg(1).clone();
    assert_denied(account.run_commands::<()>(&[add[0].clone(), other]).await, "grant");
    assert_eq!(account.read_commands::<(i64,)>(&read).await.unwrap(), (7,));
}

#[tokio::test]
async fn on_one_server() {
    let certificates = Certificates::create();
    let server = TlsRedis::standalone(&certificates).await;
    server.follow(&ACCOUNTS).await;
    let (port, tls) = (server.tls_port, options(&certificates));
    smoke_as_documented(&server, |user| format!("rediss://{user}:PASSWORD@localhost:{port}?{tls}"))
        .await;
}

#[tokio::test]
async fn in_a_cluster() {
    let certificates = Certificates::create();
    let server = TlsRedis::cluster(&certificates).await;
    server.follow(&ACCOUNTS).await;
    server.follow(&["Redis Cluster"]).await;
    let (port, tls) = (server.tls_port, options(&certificates));
    let url = |user: &str| format!("rediss+cluster://{user}:PASSWORD@127.0.0.1:{port}?{tls}");
    smoke_as_documented(&server, url).await;
}

#[tokio::test]
async fn behind_a_sentinel_with_its_own_accounts() {
    let certificates = Certificates::create();
    let primary = TlsRedis::standalone(&certificates).await;
    let sentinel = TlsRedis::sentinel(&certificates, &primary).await;
    primary.follow(&ACCOUNTS).await;
    primary.follow(&["Redis database"]).await;
    sentinel.follow(&["Redis Sentinel"]).await;
    let (port, tls) = (sentinel.tls_port, options(&certificates));
    let url = |user: &str, login: &str| {
        format!("rediss+sentinel://{user}:PASSWORD@127.0.0.1:{port}/main/3?{tls}{login}")
    };
    let finder = "&sentinel_user=finder&sentinel_password=SENTINEL_PASSWORD";
    smoke_as_documented(&primary, |user| url(user, finder)).await;
    sentinel.assert_nothing_was_denied().await;

    let by_password = url("locks", &format!("&sentinel_password={ADMIN_PASSWORD}"));
    RedisBackend::connect(&by_password).await.unwrap();
    for login in ["", "&sentinel_password=WRONG_PASSWORD"] {
        assert_denied(RedisBackend::connect(&url("locks", login)).await, "sentinel_password");
    }
}

#[tokio::test]
async fn when_waiting_for_a_replica() {
    let server = TlsRedis::standalone(&Certificates::create()).await;
    server.follow(&ACCOUNTS).await;
    server.follow(&["Redis replicas"]).await;
    let () = server.plain.query(&["CONFIG", "SET", "repl-diskless-sync-delay", "0"]).await;
    let port = server.plain.address().port().to_string();
    let _replica =
        Redis::start_with(&["--replicaof", "127.0.0.1", &port, "--masterauth", ADMIN_PASSWORD])
            .await;
    let online = || async {
        server.plain.query::<String>(&["INFO", "replication"]).await.contains("online")
    };
    eventually(SOON, "the replica is online", online).await;

    let url = |user| server.url(user, "PASSWORD") + "?replicas=1";
    let data = locks(&url("locks")).lock("name").claim(&store(&url("data"))).await.unwrap();
    data.put("key", "value").await.unwrap();
    server.assert_nothing_was_denied().await;
}

#[tokio::test]
async fn every_form_of_url_reaches_the_server() {
    let certificates = Certificates::create();
    let server = TlsRedis::standalone(&certificates).await;
    let socket = server.plain.server().data_dir().join("redis.sock");
    let (socket, login) = (socket.display(), format!(":{ADMIN_PASSWORD}@"));
    let urls = [
        format!("redis+unix://{login}{socket}?db=0"),
        format!("valkey+unix://{login}{socket}?db=1"),
        format!("valkey://{login}{}/2", server.plain.address()),
        format!("valkeys://{login}localhost:{}/3?{}", server.tls_port, options(&certificates)),
    ];
    for (database, url) in urls.iter().enumerate() {
        smoke::briefly(url).await;
        let in_use: String = server.plain.query(&["INFO", "keyspace"]).await;
        assert!(in_use.contains(&format!("db{database}:")), "{url}: {in_use}");
    }
}
