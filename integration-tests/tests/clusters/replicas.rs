//! A primary whose replica falls behind, with and without `replicas=1`.

use std::time::Duration;

use integration_tests::{
    LONG_TTL, NAME, Redis, RedisPair as Pair, SOON, eventually, until_renewed,
};
use leasehold::{Error, ErrorKind, Fenced, Locks, Name, Store, Token};
use leasehold_redis::redis::cmd;
use leasehold_redis::{RedisBackend, RedisStore, RedisWrites};

use super::workload::{count, increment, redis_locks};

/// Spent in full by each request that is to fail.
const TIMEOUT: Duration = Duration::from_secs(3);

fn acknowledged_locks(pair: &Pair) -> Locks {
    Locks::builder(RedisBackend::new(&pair.url()).unwrap()).timeout(TIMEOUT).build().unwrap()
}

#[track_caller]
fn assert_unacknowledged<T>(result: Result<T, Error>, kind: ErrorKind) {
    let error = result.err().expect("it succeeded without a replica");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains("0 of 1 required Redis replicas"), "{error}");
}

#[tokio::test]
async fn a_store_accepts_one_of_two_holders_after_a_lossy_promotion() {
    let (pair, elsewhere) = tokio::join!(Pair::start(), Redis::start());
    let store = RedisStore::new(&elsewhere.url()).unwrap();
    pair.link.freeze();
    let first =
        redis_locks(&pair.primary.url()).lock(NAME).ttl(LONG_TTL).claim(&store).await.unwrap();
    increment(&first).await;

    let second = redis_locks(&pair.promote().await)
        .lock(NAME)
        .wait(Duration::ZERO)
        .claim(&store)
        .await
        .unwrap();
    assert!(first.guard().unwrap().is_held(), "there are not two holders");
    assert_eq!(first.put("count", "100").await.unwrap_err().kind(), ErrorKind::Fenced);
    increment(&second).await;
    assert_eq!(count(&second).await, 2);
}

#[tokio::test]
async fn only_what_the_replica_has_is_granted() {
    let pair = Pair::start().await;
    let locks = acknowledged_locks(&pair);
    let earlier = locks.lock("earlier").ttl(LONG_TTL).await.unwrap();
    pair.link.freeze();
    let name = Name::new(NAME).unwrap();
    let (granted, raised) = tokio::join!(
        locks.lock(NAME).ttl(LONG_TTL).into_future(),
        // Already passed, so the script writes nothing.
        locks.raise_floor(&name, Token::new(1).unwrap()),
    );
    assert_unacknowledged(granted, ErrorKind::Unavailable);
    assert_unacknowledged(raised, ErrorKind::Indeterminate);
    locks.flush().await.unwrap();
    assert_eq!(locks.status(NAME).await.unwrap(), None);

    let promoted = redis_locks(&pair.promote().await);
    promoted.lock(NAME).wait(Duration::ZERO).await.unwrap().release().await.unwrap();
    let status = promoted.status("earlier").await.unwrap().unwrap();
    assert_eq!(status.holders[0].token, Some(earlier.token()));
}

#[tokio::test]
async fn a_grant_that_a_release_pushes_waits_for_the_replica_too() {
    let pair = Pair::start().await;
    let locks = acknowledged_locks(&pair);
    let holder = locks.lock(NAME).ttl(LONG_TTL).await.unwrap();
    let waiter = tokio::spawn(locks.lock(NAME).ttl(LONG_TTL).wait(SOON / 2).into_future());
    eventually(SOON, "the waiter listens", || async {
        !pair.primary.query::<Vec<String>>(&["PUBSUB", "CHANNELS"]).await.is_empty()
    })
    .await;
    pair.link.freeze();
    holder.release().await.unwrap();
    assert_unacknowledged(waiter.await.unwrap(), ErrorKind::Unavailable);
}

#[tokio::test]
async fn renewals_and_releases_pass_acquisitions_that_wait_for_the_replica() {
    let pair = Pair::start().await;
    // Each WAIT of the acquisitions below then lasts longer than the hold's TTL.
    let backend = RedisBackend::new(&pair.url()).unwrap();
    let locks = Locks::builder(backend).timeout(LONG_TTL).build().unwrap();
    let held = locks.lock(NAME).ttl(Duration::from_secs(3)).await.unwrap();
    pair.link.freeze();
    let acquire = |number| locks.lock(format!("other/{number}")).ttl(LONG_TTL).into_future();
    let blocked: Vec<_> = (0..40).map(acquire).map(tokio::spawn).collect();
    eventually(SOON, "a WAIT blocks", || async {
        !pair.primary.query::<String>(&["INFO", "clients"]).await.contains("\nblocked_clients:0")
    })
    .await;

    until_renewed(&held).await;
    held.release().await.unwrap();
    assert!(blocked.iter().all(|acquisition| !acquisition.is_finished()));
    pair.link.thaw();
    for acquisition in blocked {
        acquisition.await.unwrap().unwrap().release().await.unwrap();
    }
}

#[tokio::test]
async fn no_kind_of_write_succeeds_without_the_replica() {
    let pair = Pair::start().await;
    let (locks, store) = (redis_locks(&pair.primary.url()), RedisStore::new(&pair.url()).unwrap());
    let claim = |name| locks.lock(name).ttl(LONG_TTL).claim(&store);
    let (data, pruned) = (claim(NAME).await.unwrap(), claim("pruned").await.unwrap());
    let data = data.with_timeout(TIMEOUT);
    let own_write = [cmd("INCR").arg("own").clone()];
    increment(&data).await;
    data.run_commands::<()>(&own_write).await.unwrap();
    assert_eq!(pair.replica.query::<u32>(&["GET", "own"]).await, 1);

    pair.link.freeze();
    let unclaimed = locks.lock("unclaimed").await.unwrap();
    let (put, own, claim, prune) = tokio::join!(
        data.put("count", "2"),
        data.run_commands::<()>(&own_write),
        store.claim(unclaimed.fence(), TIMEOUT),
        store.prune(pruned.fence(), TIMEOUT),
    );
    assert_unacknowledged(put, ErrorKind::Indeterminate);
    assert_unacknowledged(own, ErrorKind::Indeterminate);
    assert_unacknowledged(claim, ErrorKind::Indeterminate);
    assert_unacknowledged(prune, ErrorKind::Indeterminate);
    assert_eq!(pair.primary.query::<u32>(&["GET", "own"]).await, 2, "it was resent");
    let other = Fenced::attach(store.clone(), data.fence().clone());
    assert_eq!(count(&other).await, 2, "reads do not wait");
    // A failover could still take the put back, so its own handle must not show it as done.
    assert_unacknowledged(data.get("count").await, ErrorKind::Unavailable);
}

#[test]
fn the_number_of_replicas_must_be_a_count() {
    for count in ["all", "-1", "70000"] {
        let error = RedisBackend::new(&format!("redis://127.0.0.1?replicas={count}")).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(error.to_string().contains("replicas=1"), "{error}");
    }
}
