//! A primary and its replicas under Sentinel.

use std::time::Duration;

use integration_tests::{LONG_TTL, NAME, SOON, Sentinel, until_waiters};
use leasehold::ErrorKind;
use leasehold_redis::{RedisBackend, RedisStore};

use super::workload::{count, counts_and_lists, increment, redis_locks};

#[tokio::test]
async fn serves_as_backend_and_store_under_its_own_name_only() {
    let sentinel = Sentinel::start().await;
    let url = format!("{}?replicas=1", sentinel.url());
    counts_and_lists(|| (redis_locks(&url), RedisStore::new(&url).unwrap())).await;

    let error = RedisBackend::connect(&format!("{}-typo", sentinel.url())).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
    assert!(error.to_string().contains("main-typo"), "{error}");
}

#[tokio::test]
async fn clients_leave_a_deposed_primary_whose_sockets_stay_open() {
    let sentinel = Sentinel::start().await;
    let url = format!("{}?replicas=2", sentinel.url());
    let replicated = redis_locks(&url).lock(NAME).ttl(LONG_TTL).await.unwrap();
    let data = replicated.claim(&RedisStore::new(&url).unwrap()).await.unwrap();
    increment(&data).await;
    let [idle, fresh] = [(); 2].map(|()| redis_locks(&sentinel.url()));
    let store = RedisStore::new(&sentinel.url()).unwrap();
    idle.lock("warm").await.unwrap().release().await.unwrap();
    let old = sentinel.primary().await;

    sentinel.isolate(old).await;
    // Long enough for a client to distrust what it knows.
    let idle_spell = tokio::time::sleep(Duration::from_millis(2100));
    let (new, ()) = tokio::join!(sentinel.successor_of(old), idle_spell);
    let on_new = redis_locks(&new.url());
    // The old primary would still grant this without complaint.
    let granted = idle.lock("idle").await.unwrap();
    assert_eq!(
        on_new.status("idle").await.unwrap().unwrap().holders[0].token,
        Some(granted.token())
    );

    // Unlike a sentinel's demotion, this closes no client's socket.
    old.command(&["REPLICAOF", "127.0.0.1", &new.address().port().to_string()]).await;
    let waiter = tokio::spawn(async move { fresh.lock(NAME).wait(SOON).claim(&store).await });
    until_waiters(&on_new, NAME, 1).await;
    replicated.release().await.unwrap();
    let next = waiter.await.unwrap().unwrap();
    increment(&next).await;
    assert_eq!(count(&next).await, 2);
}

#[tokio::test]
async fn a_busy_client_recovers_from_readonly_on_its_open_sockets() {
    let sentinel = Sentinel::start().await;
    let locks = redis_locks(&format!("{}?replicas=2", sentinel.url()));
    let store = RedisStore::new(&format!("{}?replicas=1", sentinel.url())).unwrap();
    let data = locks.lock(NAME).ttl(LONG_TTL).claim(&store).await.unwrap().with_timeout(SOON);
    increment(&data).await;
    sentinel.wait_until_healthy().await;
    let old = sentinel.primary().await;

    // Demoted before the sentinels notice, so they still send clients to it.
    sentinel.isolate(old).await;
    let peer = sentinel.replicas_of(old)[0].address().port().to_string();
    old.command(&["REPLICAOF", "127.0.0.1", &peer]).await;
    data.put("count", "2").await.unwrap();
    assert!(old.query::<String>(&["INFO", "errorstats"]).await.contains("READONLY"));
    assert_eq!(count(&data).await, 2);
    data.release().await.unwrap();
    assert_eq!(locks.status(NAME).await.unwrap(), None);
}
