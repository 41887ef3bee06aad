//! Replies that are lost, and requests that reach the server late or twice.

use std::sync::Arc;
use std::time::Duration;

use integration_tests::{
    Kind, LONG_TTL, NAME, Proxy, SLACK, SOON, TTL, Target, Waiter, eventually, holder, run_on,
    until_free, until_renewed,
};
use leasehold::adapter::Keyspace;
use leasehold::{ErrorKind, Fenced, Guard, Locks, MemoryBackend, Store, Value};
use tokio::time::timeout;

use super::late_requests::deliver_late;

const HOLD_TTL: Duration = Duration::from_secs(30);

/// A connected client that holds another lock, so that on etcd it has its lease for `ttl`.
async fn busy_client(target: &Target, ttl: Duration) -> (Proxy, Locks, Guard) {
    let proxy = target.proxy().await;
    let locks = target.client_via(&proxy);
    let other = locks.lock("other").ttl(ttl).await.unwrap();
    (proxy, locks, other)
}

run_on!(the_reply_to_an_acquire_is_lost: redis, etcd, postgres_alone);
async fn the_reply_to_an_acquire_is_lost(kind: Kind) {
    let target = Target::shared(kind).await;
    let observer = target.client();
    let (proxy, locks, _other) = busy_client(&target, HOLD_TTL).await;

    proxy.drop_replies();
    let caller = Waiter::start(locks.lock(NAME).ttl(HOLD_TTL));
    eventually(SOON, "the server has granted it", || async {
        holder(&observer, NAME).await.is_some()
    })
    .await;
    let first_token = holder(&observer, NAME).await;

    let guard = caller.granted_within(HOLD_TTL / 2).await;
    assert_eq!(Some(guard.token()), first_token);
    assert_eq!(observer.status(NAME).await.unwrap().unwrap().waiters, 0);
    guard.release().await.unwrap();
    assert_eq!(observer.status(NAME).await.unwrap(), None);
}

run_on!(a_release_loses_its_reply_and_is_resent_after_the_next_acquire: redis, etcd, postgres_alone);
async fn a_release_loses_its_reply_and_is_resent_after_the_next_acquire(kind: Kind) {
    let target = Target::shared(kind).await;
    let (proxy, locks, _other) = busy_client(&target, HOLD_TTL).await;
    let first = locks.lock(NAME).ttl(HOLD_TTL).await.unwrap();

    proxy.drop_replies();
    let (released, second) = tokio::join!(first.release(), async {
        until_free(&target.client(), NAME, SOON).await;
        locks.lock(NAME).ttl(HOLD_TTL).await.unwrap()
    });
    released.unwrap();
    // The client's own resend may have come before the second acquire. This one cannot.
    first.release().await.unwrap();

    assert_eq!(holder(&target.client(), NAME).await, Some(second.token()));
    second.release().await.unwrap();
}

run_on!(the_first_copy_of_a_release_lands_after_the_next_acquire: redis, etcd, postgres_alone);
async fn the_first_copy_of_a_release_lands_after_the_next_acquire(kind: Kind) {
    let target = Target::shared(kind).await;
    let (proxy, locks, _other) = busy_client(&target, HOLD_TTL).await;
    let first = locks.lock(NAME).ttl(HOLD_TTL).await.unwrap();

    proxy.hold_requests();
    first.release().await.unwrap();
    let second = locks.lock(NAME).ttl(HOLD_TTL).await.unwrap();
    deliver_late(&proxy).await;

    assert_eq!(holder(&target.client(), NAME).await, Some(second.token()));
    second.release().await.unwrap();
}

run_on!(an_abandoned_acquire_lands_after_its_cleanup: redis, etcd, postgres_alone);
async fn an_abandoned_acquire_lands_after_its_cleanup(kind: Kind) {
    let target = Target::shared(kind).await;
    let (proxy, locks, other) = busy_client(&target, TTL).await;
    until_renewed(&other).await;

    proxy.hold_requests();
    let caller = Waiter::start(locks.lock(NAME));
    eventually(SOON, "the acquire is on its way", || async {
        proxy.connection_that_sent(NAME).is_some()
    })
    .await;
    caller.cancel().await;
    locks.flush().await.unwrap();

    late_acquire_does_not_block_the_name(&target, &proxy, &other).await;
}

run_on!(the_first_copy_of_an_acquire_lands_after_its_release: redis, etcd, postgres_alone);
async fn the_first_copy_of_an_acquire_lands_after_its_release(kind: Kind) {
    let target = Target::shared(kind).await;
    let (proxy, locks, other) = busy_client(&target, TTL).await;
    until_renewed(&other).await;

    proxy.hold_requests();
    locks.lock(NAME).await.unwrap().release().await.unwrap();

    late_acquire_does_not_block_the_name(&target, &proxy, &other).await;
}

async fn late_acquire_does_not_block_the_name(target: &Target, proxy: &Proxy, other: &Guard) {
    let observer = target.client();
    assert_eq!(observer.status(NAME).await.unwrap(), None);
    deliver_late(proxy).await;
    until_free(&observer, NAME, TTL + SLACK).await;
    until_renewed(other).await;
    other.release().await.unwrap();
}

run_on!(the_first_copy_of_an_acquire_lands_after_a_revocation: redis, etcd, postgres_alone);
async fn the_first_copy_of_an_acquire_lands_after_a_revocation(kind: Kind) {
    /// Leaves time for the story between the grant and the first renewal.
    const SLOWLY_RENEWED: Duration = Duration::from_secs(12);
    let target = Target::shared(kind).await;
    let (proxy, locks, _other) = busy_client(&target, SLOWLY_RENEWED).await;
    proxy.hold_requests();
    let a = locks.lock(NAME).ttl(SLOWLY_RENEWED).await.unwrap();

    let operator = target.backend();
    let keyspace = Keyspace::new(locks.namespace().clone());
    assert!(operator.revoke(&keyspace, a.name(), a.token(), SOON).await.unwrap());
    deliver_late(&proxy).await;

    let lost = timeout(SLOWLY_RENEWED, a.lost()).await.expect("A renews another acquisition");
    assert_eq!(lost.kind(), ErrorKind::LeaseLost);
    until_free(&target.client(), NAME, SLOWLY_RENEWED + SLACK).await;
}

/// Only the store is behind the proxy, so that every request there belongs to the story.
async fn claim_via(target: &Target, proxy: &Proxy) -> Fenced<Arc<dyn Store>> {
    let locks =
        Locks::builder(MemoryBackend::new()).namespace(target.namespace.as_str()).build().unwrap();
    let store = leasehold_connect::store(&target.url_via(proxy)).unwrap();
    let account = locks.lock(NAME).ttl(LONG_TTL).claim(&store).await.unwrap();
    account.put("balance", "opening").await.unwrap();
    account.with_timeout(Duration::from_secs(6))
}

async fn balance(target: &Target) -> Value {
    target.data(NAME).get_versioned("balance").await.unwrap().unwrap()
}

run_on!(the_reply_to_a_write_is_lost: redis, etcd);
async fn the_reply_to_a_write_is_lost(kind: Kind) {
    let target = Target::shared(kind).await;
    let proxy = target.proxy().await;
    let account = claim_via(&target, &proxy).await;
    let sibling = Fenced::attach(target.store(), account.fence().clone());

    proxy.drop_replies();
    let (reported, (applied, later)) = tokio::join!(account.put("balance", "first"), async {
        eventually(SOON, "it is applied", || async { balance(&target).await.bytes == b"first" })
            .await;
        (balance(&target).await.version, sibling.put("balance", "later").await.unwrap())
    });

    assert_eq!(reported.unwrap(), applied);
    assert_eq!(balance(&target).await, Value::new("later".into(), later));
}

run_on!(the_first_copy_of_a_write_lands_after_a_later_write: redis, etcd);
async fn the_first_copy_of_a_write_lands_after_a_later_write(kind: Kind) {
    let target = Target::shared(kind).await;
    let proxy = target.proxy().await;
    let account = claim_via(&target, &proxy).await;

    proxy.hold_requests();
    account.put("balance", "first").await.unwrap();
    let later = account.put("balance", "later").await.unwrap();
    deliver_late(&proxy).await;

    assert_eq!(balance(&target).await, Value::new("later".into(), later));
}

run_on!(a_claim_and_its_writes_are_replayed_after_a_later_write: redis, etcd);
async fn a_claim_and_its_writes_are_replayed_after_a_later_write(kind: Kind) {
    let target = Target::shared(kind).await;
    let proxy = target.proxy().await;
    let account = claim_via(&target, &proxy).await;
    let sibling = Fenced::attach(target.store(), account.fence().clone());
    let later = sibling.put("balance", "later").await.unwrap();

    assert!(!proxy.connection_that_sent("opening").unwrap().replay().await.is_empty());

    assert_eq!(balance(&target).await, Value::new("later".into(), later));
    assert!(account.put("balance", "last").await.unwrap() > later);
}
