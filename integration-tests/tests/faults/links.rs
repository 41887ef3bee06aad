//! The link to the server freezes or breaks while a lock is held or awaited.

use std::time::Duration;

use integration_tests::{
    Kind, LONG_TTL, NAME, Proxy, SLACK, SOON, Target, Waiter, holder, run_on, until_free,
    until_renewed, until_waiters,
};
use leasehold::{ErrorKind, Guard, Locks};
use tokio::time::{Instant, sleep, timeout};

/// Leaves time for a server to restart.
const OUTAGE_TTL: Duration = Duration::from_secs(10);

run_on!(a_cut_off_holder_stops_before_its_successor_starts: redis, etcd, postgres_alone);
async fn a_cut_off_holder_stops_before_its_successor_starts(kind: Kind) {
    let target = Target::shared(kind).await;
    let proxy = target.proxy().await;
    let a = target.client_via(&proxy).lock(NAME).await.unwrap();
    let b = Waiter::start(target.client().lock(NAME));
    until_waiters(&target.client(), NAME, 1).await;
    until_renewed(&a).await;

    proxy.freeze();
    let mut a_last_worked = None;
    let a_works = a.run(async {
        loop {
            a_last_worked = Some(Instant::now());
            sleep(Duration::from_millis(5)).await;
        }
    });
    let b_starts = async {
        let b = b.granted_within(SOON).await;
        assert!(!a.is_held(), "both hold the lock");
        (Instant::now(), b)
    };
    let (a_ended, (b_started, b)) = tokio::join!(a_works, b_starts);
    assert_eq!(a_ended.unwrap_err().kind(), ErrorKind::LeaseLost);
    assert!(a_last_worked.unwrap() < b_started);

    // The renewals that were stuck in the link now arrive, and bring nothing back.
    proxy.thaw();
    assert_eq!(a.release().await.unwrap_err().kind(), ErrorKind::LeaseLost);
    assert_eq!(holder(&target.client(), NAME).await, Some(b.token()));
}

run_on!(a_hold_survives_killed_connections_and_later_holds_renew: redis, etcd, postgres_alone);
async fn a_hold_survives_killed_connections_and_later_holds_renew(kind: Kind) {
    let target = Target::shared(kind).await;
    let proxy = target.proxy().await;
    let locks = target.client_via(&proxy);
    let guard = locks.lock(NAME).ttl(OUTAGE_TTL).await.unwrap();
    proxy.kill_connections();
    assert_hold_survived(&target, guard).await;
    lose_a_lease_and_hold_again(&target, &proxy, &locks).await;
}

run_on!(a_hold_survives_a_restart_and_later_holds_renew: etcd);
async fn a_hold_survives_a_restart_and_later_holds_renew(kind: Kind) {
    let target = Target::private(kind).await;
    let proxy = target.proxy().await;
    let locks = target.client_via(&proxy);
    let guard = locks.lock(NAME).ttl(OUTAGE_TTL).await.unwrap();
    target.etcd().restart().await;
    assert_hold_survived(&target, guard).await;
    lose_a_lease_and_hold_again(&target, &proxy, &locks).await;
}

async fn assert_hold_survived(target: &Target, guard: Guard) {
    until_renewed(&guard).await;
    assert_eq!(holder(&target.client(), NAME).await, Some(guard.token()));
    guard.release().await.unwrap();
}

async fn lose_a_lease_and_hold_again(target: &Target, proxy: &Proxy, locks: &Locks) {
    let lost = locks.lock(NAME).await.unwrap();
    proxy.freeze();
    assert_eq!(timeout(SOON, lost.lost()).await.unwrap().kind(), ErrorKind::LeaseLost);
    until_free(&target.client(), NAME, SOON).await;
    proxy.thaw();

    let later = locks.lock(NAME).wait(SOON).await.unwrap();
    assert!(later.token() > lost.token());
    // Only renewals can carry a hold this far.
    later.run(sleep(later.ttl() + Duration::from_millis(600))).await.unwrap();
    assert_eq!(holder(&target.client(), NAME).await, Some(later.token()));
}

run_on!(the_server_closes_the_connections_of_a_holder_and_a_waiter: redis, redis_cluster);
async fn the_server_closes_the_connections_of_a_holder_and_a_waiter(kind: Kind) {
    let target = Target::private(kind).await;
    let a = target.client().lock(NAME).ttl(OUTAGE_TTL).await.unwrap();
    let b = Waiter::start(target.client().lock(NAME).ttl(LONG_TTL));
    until_waiters(&target.client(), NAME, 1).await;
    for clients in ["normal", "pubsub"] {
        target.redis().command(&["CLIENT", "KILL", "TYPE", clients]).await;
    }
    assert_hold_survived(&target, a).await;
    let b = b.granted_within(SLACK).await;
    assert_eq!(holder(&target.client(), NAME).await, Some(b.token()));
}

run_on!(the_holder_leaves_while_the_waiter_is_disconnected: redis, etcd, postgres_alone);
async fn the_holder_leaves_while_the_waiter_is_disconnected(kind: Kind) {
    let target = Target::private(kind).await;
    let proxy = target.proxy().await;
    let a = target.client().lock(NAME).ttl(LONG_TTL).await.unwrap();
    let b = Waiter::start(target.client_via(&proxy).lock(NAME).ttl(LONG_TTL));
    until_waiters(&target.client(), NAME, 1).await;

    proxy.freeze();
    proxy.kill_connections();
    a.release().await.unwrap();
    if kind == Kind::Etcd {
        // Compacted exactly at the deletion, a resumed watch gets neither an event nor an error.
        let mut etcd = target.etcd().client().await;
        let revision = etcd.get("any", None).await.unwrap().header().unwrap().revision();
        let physically = etcd_client::CompactionOptions::new().with_physical();
        etcd.compact(revision, Some(physically)).await.unwrap();
    }
    proxy.thaw();
    assert!(b.granted_within(Duration::from_secs(1) + SLACK).await.token() > a.token());
}
