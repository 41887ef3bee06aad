//! Three primaries with a replica each.

use std::time::Duration;

use integration_tests::{Redis, RedisCluster, SOON, until_renewed, until_waiters};
use leasehold::{Fenced, Locks};
use leasehold_redis::{RedisBackend, RedisStore, RedisWrites, redis::cmd};

use super::workload::{count, counts_and_lists, increment};

const TTL: Duration = Duration::from_secs(15);
/// Its hash tag puts the lock key and the name's data in one slot.
const TAGGED: &str = "{moving}";

fn connect(url: &str) -> (Locks, RedisStore) {
    let locks = Locks::builder(RedisBackend::new(url).unwrap()).ttl(TTL).timeout(SOON);
    (locks.build().unwrap(), RedisStore::new(url).unwrap())
}

/// Holds [`TAGGED`], has another client wait for it, and writes under it throughout `upheaval`.
async fn work_through(url: &str, upheaval: impl Future) -> Fenced<RedisStore> {
    let ((locks, store), (other, other_store)) = (connect(url), connect(url));
    let holder = locks.lock(TAGGED).claim(&store).await.unwrap().with_timeout(SOON);
    let waiter = tokio::spawn(async move { other.lock(TAGGED).claim(&other_store).await });
    until_waiters(&locks, TAGGED, 1).await;
    increment(&holder).await;

    let (mut written, mut upheaval) = (1, std::pin::pin!(upheaval));
    let mut is_over = false;
    while !is_over {
        let mut write = std::pin::pin!(increment(&holder));
        tokio::select! {
            () = &mut write => {}
            _ = &mut upheaval => {
                is_over = true;
                write.await;
            }
        }
        written += 1;
    }
    until_renewed(holder.guard().unwrap()).await;
    increment(&holder).await;
    assert!(!waiter.is_finished(), "the waiter did not wait");
    holder.release().await.unwrap();

    let next = waiter.await.unwrap().unwrap();
    assert!(next.token() > holder.token());
    assert_eq!(count(&next).await, written + 1);
    next
}

async fn move_slot(slot: &str, from: &Redis, to: &Redis) {
    let id = async |node: &Redis| node.query::<String>(&["CLUSTER", "MYID"]).await;
    let (source, target, port) = (id(from).await, id(to).await, to.address().port().to_string());
    to.command(&["CLUSTER", "SETSLOT", slot, "IMPORTING", &source]).await;
    from.command(&["CLUSTER", "SETSLOT", slot, "MIGRATING", &target]).await;
    // One key at a time, so that requests meet a slot that is split between the two.
    let next_key = ["CLUSTER", "GETKEYSINSLOT", slot, "1"];
    while let Some(key) = from.query::<Vec<String>>(&next_key).await.pop() {
        from.command(&["MIGRATE", "127.0.0.1", &port, &key, "0", "5000"]).await;
    }
    for node in [to, from] {
        node.command(&["CLUSTER", "SETSLOT", slot, "NODE", &target]).await;
    }
}

#[tokio::test]
async fn serves_as_backend_and_store_through_a_resharding() {
    let cluster = RedisCluster::start().await;
    let url = cluster.url();
    counts_and_lists(|| connect(&url)).await;

    let shard = cluster.shard_of(TAGGED).await;
    let from = cluster.primary(shard).await;
    let to = cluster.primary((shard + 1) % RedisCluster::SHARDS).await;
    let slot = from.query::<u16>(&["CLUSTER", "KEYSLOT", TAGGED]).await.to_string();
    let next = work_through(&url, move_slot(&slot, from, to)).await;

    next.run_commands::<()>(&[cmd("SET").arg("{moving}:own").arg(7).clone()]).await.unwrap();
    assert_eq!(to.query::<u32>(&["GET", "{moving}:own"]).await, 7);
    assert_eq!(from.query::<u32>(&["CLUSTER", "COUNTKEYSINSLOT", &slot]).await, 0);
}

#[tokio::test]
async fn loses_no_hold_and_no_acknowledged_write_when_a_primary_is_killed() {
    let cluster = RedisCluster::start().await;
    let shard = cluster.shard_of(TAGGED).await;
    let old = cluster.primary(shard).await;
    let failover = async {
        old.kill().await;
        assert_ne!(cluster.primary(shard).await.address(), old.address());
        // The new primary acknowledges nothing until it has a replica.
        old.start_again().await;
        cluster.wait_until_healthy().await;
    };
    work_through(&format!("{}?replicas=1", cluster.url()), failover).await.release().await.unwrap();
}
