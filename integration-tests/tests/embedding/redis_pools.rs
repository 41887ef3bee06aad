//! The application's pool or client of Redis.

use std::fs;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use futures_util::{FutureExt, StreamExt};
use integration_tests::{
    Certificates, LONG_TTL, NAME, Proxy, Redis, RedisCluster, SOON, Sentinel, TTL, eventually,
    fails_with, until_renewed,
};
use leasehold::adapter::{Keyspace, Request};
use leasehold::{Backend, ErrorKind, Locks, Mode, Name, Namespace, Owner};
use leasehold_redis::deadpool_redis::{Hook, HookError, Manager, Pool, sentinel};
use leasehold_redis::{Connector, RedisBackend, RedisStore, RedisWrites};
use redis::cluster::ClusterClient;
use redis::sentinel::{SentinelClient, SentinelServerType};
use redis::{Client, cmd};
use tokio::sync::watch;
use tokio::time::timeout;

use super::{cluster_pool, patient, pool};
use crate::accounts::tls_redis::{ADMIN_PASSWORD, TlsRedis};
use crate::clusters::workload::{count, counts_and_lists, increment};

fn both<C: Into<Connector>>(make: impl Fn() -> C) -> (Locks, RedisStore) {
    (patient(RedisBackend::from_pool(make())), RedisStore::from_client(make()))
}

#[tokio::test]
async fn a_pool_that_is_used_up_holds_up_nothing_and_loses_no_place() {
    let redis = Redis::start_with(&["--requirepass", "secret"]).await;
    let pool = pool(&format!("{}/3?protocol=resp3", redis.url()));
    let mut only = pool.get().await.unwrap();
    let (locks, store) = both(|| pool.clone());

    let held = locks.lock(NAME).ttl(TTL).claim(&store).await.unwrap();
    held.run_commands::<()>(&[cmd("SET").arg("own").arg(7).clone()]).await.unwrap();
    until_renewed(held.guard().unwrap()).await;

    assert_eq!(cmd("GET").arg("own").query_async::<u8>(&mut only).await.unwrap(), 7);
    let by_url = patient(RedisBackend::new(&format!("{}/3", redis.url())).unwrap());
    fails_with(ErrorKind::Busy, by_url.lock(NAME).wait(Duration::ZERO).await);
    drop(only);
    assert_eq!(pool.status().available, 1);
    assert!(!format!("{locks:?} {store:?}").contains("secret"));
}

#[tokio::test]
async fn a_login_by_a_hook_is_used_and_a_wrong_one_is_denied() {
    let redis = Redis::start_with(&["--requirepass", "secret"]).await;
    let url = format!("redis://{}", redis.address());
    let log_in = Hook::async_fn(|connection, _| {
        let auth = async { cmd("AUTH").arg("secret").exec_async(connection).await };
        auth.map(|done| done.map_err(HookError::Backend)).boxed()
    });
    let hooked = Pool::builder(Manager::new(&*url).unwrap()).post_create(log_in).build().unwrap();
    counts_and_lists(|| both(|| hooked.clone())).await;

    for url in [url.clone(), url.replace("//", "//:wrong@")] {
        fails_with(ErrorKind::Denied, both(|| pool(&url)).0.lock(NAME).await);
    }
}

#[tokio::test]
async fn a_pools_connection_gets_every_message_and_waits_longer_than_its_default() {
    let redis = Redis::start().await;
    let proxy = Proxy::start(redis.address()).await;
    let backend =
        RedisBackend::from_pool(pool(&format!("{}?protocol=resp3", redis.url_via(&proxy))));
    let (keyspace, name) = (Keyspace::new(Namespace::default()), Name::new(NAME).unwrap());
    let messages = backend.watch(&keyspace, &name, SOON).await.unwrap().unwrap();
    let (counter, mut heard) = watch::channel(0);
    let reader = tokio::spawn(messages.map(move |()| counter.send_modify(|n| *n += 1)).count());
    for round in 1..=10 {
        join_all((0..100).map(|_| backend.announce(&keyspace, &name, SOON))).await;
        timeout(SOON, heard.wait_for(|n| *n == round * 100)).await.unwrap().unwrap();
    }

    let connections = proxy.total_connections();
    proxy.delay(Duration::from_millis(700));
    backend.announce(&keyspace, &name, SOON).await.unwrap();
    assert_eq!(proxy.total_connections(), connections);
    proxy.kill_connections();
    timeout(SOON, reader).await.unwrap().unwrap();
}

#[tokio::test]
async fn a_burst_of_grants_reaches_every_waiter_as_a_message() {
    const WAITERS: usize = 600;
    let redis = Redis::start().await;
    let (holder, backend) =
        (both(|| pool(&redis.url())).0, RedisBackend::from_pool(pool(&redis.url())));
    let held = holder.lock(NAME).ttl(LONG_TTL).await.unwrap();
    let mut request =
        Request::new(Keyspace::new(Namespace::default()), held.name().clone(), LONG_TTL);
    request.mode = Mode::Reader;
    let reader = |_| {
        request.owner = Owner::random();
        backend.ticket(request.clone())
    };
    let readers = Vec::from_iter((0..WAITERS).map(reader));
    try_join_all(readers.iter().map(|it| it.acquire(SOON))).await.unwrap();
    // They never ask again, so only a message can grant them.
    let granted = join_all(readers.iter().map(async |it| while it.woken().await.is_none() {}));
    let pings = async || {
        let stats: String = redis.query(&["INFO", "commandstats"]).await;
        stats.lines().find(|line| line.starts_with("cmdstat_ping")).map(str::to_owned)
    };
    let release = async {
        let channels = || redis.query::<Vec<String>>(&["PUBSUB", "CHANNELS"]);
        eventually(SOON, "it has subscribed", async || channels().await.len() == 1).await;
        let before = pings().await;
        eventually(SOON, "it listens", async || pings().await != before).await;
        held.release().await.unwrap();
    };
    tokio::join!(timeout(SOON, granted), release).0.unwrap();
}

#[tokio::test]
async fn a_cluster_pool_on_another_server_is_told_so() {
    let redis = Redis::start().await;
    let error =
        fails_with(ErrorKind::Invalid, both(|| cluster_pool(redis.address())).0.lock(NAME).await);
    assert!(error.to_string().contains("not part of a cluster"), "{error}");
}

#[tokio::test]
async fn a_client_and_a_pool_bring_their_tls() {
    let certificates = Certificates::create();
    let (redis, read) = (TlsRedis::standalone(&certificates).await, |file| fs::read(file).unwrap());
    let (client_cert, client_key) =
        (read(certificates.client_cert()), read(certificates.client_key()));
    let client_tls = Some(redis::ClientTlsConfig { client_cert, client_key });
    let tls = redis::TlsCertificates { client_tls, root_cert: Some(read(certificates.ca())) };
    let url = format!("rediss://:{ADMIN_PASSWORD}@localhost:{}", redis.tls_port);
    let client = Client::build_with_tls(url, tls).unwrap();
    let pool = Pool::builder(Manager::new(client.get_connection_info().clone()).unwrap());
    let pool = pool.build().unwrap();
    counts_and_lists(|| (both(|| client.clone()).0, both(|| pool.clone()).1)).await;
}

/// WAIT counts only the writes of its own connection, and those before them.
async fn until_replicated(primary: &Redis, replicas: u8) {
    let mut wait = redis::pipe();
    wait.set("{one}marker", "").ignore().cmd("WAIT").arg(replicas).arg(0);
    wait.exec_async(&mut primary.connection().await).await.unwrap();
}

#[tokio::test]
async fn a_sentinel_pool_and_client_follow_a_failover() {
    let sentinel = Sentinel::start().await;
    let urls = || Vec::from_iter(sentinel.sentinels().iter().map(Redis::url));
    let manager = sentinel::Manager::new(urls(), "main".into(), None, Default::default());
    let pool = sentinel::Pool::builder(manager.unwrap()).build().unwrap();
    counts_and_lists(|| both(|| pool.clone())).await;
    let client =
        || SentinelClient::build(urls(), "main", None, SentinelServerType::Master).unwrap();

    let (locks, store) = (both(|| pool.clone()).0, both(client).1);
    let held = locks.lock(NAME).ttl(LONG_TTL).claim(&store).await.unwrap();
    increment(&held).await;
    let old = sentinel.primary().await;
    until_replicated(old, 2).await;
    old.kill().await;
    let new = sentinel.successor_of(old).await;
    increment(&held).await;
    assert_eq!(count(&held).await, 2);
    assert!(both(|| super::pool(&new.url())).0.status(NAME).await.unwrap().is_some());
    held.release().await.unwrap();
}

#[tokio::test]
async fn a_cluster_pool_and_client_reach_every_primary_and_follow_a_failover() {
    let cluster = RedisCluster::start().await;
    let seed = cluster.members()[0].address();
    counts_and_lists(|| both(|| cluster_pool(seed))).await;

    let (locks, store) = both(|| ClusterClient::new([format!("redis://{seed}")]).unwrap());
    let held = locks.lock("{one}").ttl(LONG_TTL).claim(&store).await.unwrap();
    increment(&held).await;
    let own = held.run_commands::<()>(&[cmd("INCR").arg("{one}n").clone()]).await;
    assert!(fails_with(ErrorKind::Invalid, own).to_string().contains("redis+cluster://"));
    let shard = cluster.shard_of("{one}").await;
    until_replicated(cluster.primary(shard).await, 1).await;
    cluster.fail_over(shard).await;
    cluster.wait_until_healthy().await;
    increment(&held).await;
    assert_eq!(count(&held).await, 2);
    held.release().await.unwrap();

    let primary = cluster.primary(shard).await.address();
    let single = both(|| pool(&format!("redis://{primary}"))).0.lock(NAME).await;
    assert!(fails_with(ErrorKind::Invalid, single).to_string().contains("client for cluster"));
}

#[tokio::test]
async fn what_a_cluster_client_has_sent_twice_is_not_reported_as_lost() {
    let redis = Redis::start_cluster().await;
    let proxy = Proxy::start(redis.address()).await;
    let port = proxy.address().port().to_string();
    redis.command(&["CONFIG", "SET", "cluster-announce-port", &port]).await;
    let (locks, observer) = (both(|| cluster_pool(proxy.address())).0, redis.connection().await);
    locks.lock(NAME).await.unwrap().release().await.unwrap();
    let held = locks.lock(NAME).ttl(LONG_TTL).await.unwrap();

    proxy.drop_replies();
    let break_after_the_first_copy = async {
        let mut exists = cmd("EXISTS");
        exists.arg(format!("leasehold/lock/{NAME}"));
        let is_gone = async || !exists.query_async::<bool>(&mut observer.clone()).await.unwrap();
        eventually(SOON, "the release is applied", is_gone).await;
        proxy.kill_connections();
    };
    tokio::join!(held.release(), break_after_the_first_copy).0.unwrap();
}
