//! The link to the server freezes or breaks while a lock is held or awaited.

use std::time::Duration;

use integration_tests::Proxy;
use leasehold::{ErrorKind, Guard, Locks};
use tokio::time::{Instant, sleep, timeout};

use crate::support::*;

/// Leaves time for a server to restart.
const OUTAGE_TTL: Duration = Duration::from_secs(10);

run_on!(a_cut_off_holder_stops_before_its_successor_starts: redis, etcd);
async fn a_cut_off_holder_stops_before_its_successor_starts(kind: Kind) {
    let site = Site::shared(kind).await;
    let proxy = site.proxy().await;
    let a = site.client_via(&proxy).lock(NAME).await.unwrap();
    let b = Waiter::start(site.client().lock(NAME));
    until_waiters(&site.client(), 1).await;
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
    assert_eq!(holder(&site.client()).await, Some(b.token()));
}

run_on!(a_hold_survives_killed_connections_and_later_holds_renew: redis, etcd);
async fn a_hold_survives_killed_connections_and_later_holds_renew(kind: Kind) {
    let site = Site::shared(kind).await;
    let proxy = site.proxy().await;
    let locks = site.client_via(&proxy);
    let guard = locks.lock(NAME).ttl(OUTAGE_TTL).await.unwrap();
    proxy.kill_connections();
    assert_hold_survived(&site, guard).await;
    lose_a_lease_and_hold_again(&site, &proxy, &locks).await;
}

run_on!(a_hold_survives_a_restart_and_later_holds_renew: etcd);
async fn a_hold_survives_a_restart_and_later_holds_renew(kind: Kind) {
    let site = Site::private(kind).await;
    let proxy = site.proxy().await;
    let locks = site.client_via(&proxy);
    let guard = locks.lock(NAME).ttl(OUTAGE_TTL).await.unwrap();
    site.etcd().restart().await;
    assert_hold_survived(&site, guard).await;
    lose_a_lease_and_hold_again(&site, &proxy, &locks).await;
}

async fn assert_hold_survived(site: &Site, guard: Guard) {
    until_renewed(&guard).await;
    assert_eq!(holder(&site.client()).await, Some(guard.token()));
    guard.release().await.unwrap();
}

async fn lose_a_lease_and_hold_again(site: &Site, proxy: &Proxy, locks: &Locks) {
    let lost = locks.lock(NAME).await.unwrap();
    proxy.freeze();
    assert_eq!(timeout(SOON, lost.lost()).await.unwrap().kind(), ErrorKind::LeaseLost);
    until_free(&site.client(), SOON).await;
    proxy.thaw();

    let later = locks.lock(NAME).wait(SOON).await.unwrap();
    assert!(later.token() > lost.token());
    assert_outlives_its_ttl(&later).await;
    assert_eq!(holder(&site.client()).await, Some(later.token()));
}

run_on!(the_server_closes_the_connections_of_a_holder_and_a_waiter: redis, redis_cluster);
async fn the_server_closes_the_connections_of_a_holder_and_a_waiter(kind: Kind) {
    let site = Site::private(kind).await;
    let a = site.client().lock(NAME).ttl(OUTAGE_TTL).await.unwrap();
    let b = Waiter::start(site.client().lock(NAME).ttl(LONG_TTL));
    until_waiters(&site.client(), 1).await;
    for clients in ["normal", "pubsub"] {
        site.redis().command(&["CLIENT", "KILL", "TYPE", clients]).await;
    }
    assert_hold_survived(&site, a).await;
    let b = b.granted_within(SLACK).await;
    assert_eq!(holder(&site.client()).await, Some(b.token()));
}

run_on!(the_holder_leaves_while_the_waiter_is_disconnected: redis, etcd);
async fn the_holder_leaves_while_the_waiter_is_disconnected(kind: Kind) {
    let site = Site::private(kind).await;
    let proxy = site.proxy().await;
    let a = site.client().lock(NAME).ttl(LONG_TTL).await.unwrap();
    let b = Waiter::start(site.client_via(&proxy).lock(NAME).ttl(LONG_TTL));
    until_waiters(&site.client(), 1).await;

    proxy.freeze();
    proxy.kill_connections();
    a.release().await.unwrap();
    if kind == Kind::Etcd {
        // Compacted exactly at the deletion, a resumed watch gets neither an event nor an error.
        let mut etcd = site.etcd().client().await;
        let revision = etcd.get("any", None).await.unwrap().header().unwrap().revision();
        let physically = etcd_client::CompactionOptions::new().with_physical();
        etcd.compact(revision, Some(physically)).await.unwrap();
    }
    proxy.thaw();
    assert!(b.granted_within(Duration::from_secs(1) + SLACK).await.token() > a.token());
}
