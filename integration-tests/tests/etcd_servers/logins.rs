//! Accounts, and connections that have to outlast a login or a timeout.

use std::time::Duration;

use etcd_client::{GetOptions, Permission};
use futures_util::future::try_join_all;
use integration_tests::{Etcd, LONG_TTL, NAME, Proxy, SOON, Waiter, assert_found, until_renewed};
use leasehold::adapter::{Keyspace, Verdict};
use leasehold::{Backend, Guard, Locks, Namespace};
use leasehold_etcd::{EtcdBackend, EtcdStore};

use super::{client, inspect_backend, patient_client};

/// Adds an account that may use the default namespace, and gives its URL.
async fn add_account(etcd: &Etcd) -> String {
    let mut root = etcd.client().await;
    root.role_add("app").await.unwrap();
    let namespace = Permission::read_write("leasehold/").with_prefix();
    root.role_grant_permission("app", namespace).await.unwrap();
    root.user_add("app", "secret", None).await.unwrap();
    root.user_grant_role("app", "app").await.unwrap();
    format!("etcd://app:secret@{}", etcd.address())
}

#[tokio::test]
async fn holders_and_waiters_go_on_while_authentication_is_turned_on_and_off() {
    let etcd = Etcd::start().await;
    let url = add_account(&etcd).await;
    let (locks, store) = (patient_client(&url), EtcdStore::connect(&url).await.unwrap());
    let held = locks.lock(NAME).claim(&store).await.unwrap();
    let waiter = Waiter::queue(patient_client(&url).lock(NAME), &locks, NAME).await;
    assert_found(&inspect_backend(&url).await, "authentication", Verdict::Warning, "auth enable");

    let etcd = etcd.enable_auth().await;
    held.put("key", "with a login").await.unwrap();
    until_renewed(held.guard().unwrap()).await;
    assert_found(&inspect_backend(&url).await, "authentication", Verdict::Passed, "");

    etcd.client().await.auth_disable().await.unwrap();
    held.put("key", "without one").await.unwrap();
    held.release().await.unwrap();
    waiter.granted_within(SOON).await.release().await.unwrap();
}

/// From 3.5.30 on, each put under a role checks every key of its lease.
#[tokio::test]
async fn under_a_role_no_lease_carries_many_keys_and_released_places_are_used_again() {
    let etcd = Etcd::start_with_auth().await;
    let locks = patient_client(&add_account(&etcd).await);
    let mut root = etcd.client().await;

    for _ in 0..2 {
        let lock = |number| locks.lock(format!("name-{number}")).ttl(LONG_TTL).into_future();
        let held = try_join_all((0..1200).map(lock)).await.unwrap();

        let keys =
            root.get("leasehold/lock/", Some(GetOptions::new().with_prefix())).await.unwrap();
        let mut leases = Vec::from_iter(keys.kvs().iter().map(|key| key.lease()));
        leases.sort_unstable();
        assert_eq!(Vec::from_iter(leases.chunk_by(i64::eq).map(<[_]>::len)), [240; 5]);
        try_join_all(held.iter().map(Guard::release)).await.unwrap();
    }
    assert_eq!(root.leases().await.unwrap().leases().len(), 5);
}

#[tokio::test]
async fn an_expired_login_is_renewed_over_the_open_connection_if_there_is_no_other() {
    // The token expires between two renewals.
    let etcd = Etcd::start_with(&["--auth-token-ttl=1"]).await.enable_auth().await;
    let proxy = Proxy::start(etcd.address()).await;
    let held = client(&etcd.url_via(&proxy)).lock(NAME).await.unwrap();
    let logins = || etcd.metric("grpc_server_started_total", &[("grpc_method", "Authenticate")]);
    let before = logins().await;

    proxy.refuse_new(true);
    until_renewed(&held).await;

    assert!(logins().await > before, "the token has not expired");
}

#[tokio::test]
async fn a_connection_that_stalled_is_used_again_if_there_is_no_other() {
    let etcd = Etcd::start().await;
    let proxy = Proxy::start(etcd.address()).await;
    let backend = EtcdBackend::new(&etcd.url_via(&proxy)).unwrap();
    let held = Locks::new(backend.clone()).lock(NAME).await.unwrap();

    proxy.refuse_new(true);
    etcd.pause().await;
    let keyspace = Keyspace::new(Namespace::default());
    let stalled = backend.status(&keyspace, held.name(), Duration::from_millis(100)).await;
    etcd.resume().await;

    stalled.unwrap_err();
    until_renewed(&held).await;
}
