//! The application's client of etcd.

use etcd_client::{Client, ConnectOptions};
use integration_tests::{Etcd, EtcdCluster, NAME, assert_found, fails_with, until_renewed};
use leasehold::adapter::Verdict;
use leasehold::{ErrorKind, Locks};
use leasehold_etcd::{EtcdBackend, EtcdStore};

use super::patient;
use crate::clusters::workload::{count, increment};

#[tokio::test]
async fn an_expired_token_is_replaced_and_the_client_keeps_its_login() {
    let etcd = Etcd::start_with(&["--auth-token-ttl=1"]).await.enable_auth().await;
    let mut client = etcd.client().await;
    let held = patient(EtcdBackend::from_client(client.clone())).lock(NAME).await.unwrap();
    let logins = || etcd.metric("grpc_server_started_total", &[("grpc_method", "Authenticate")]);
    let before = logins().await;

    until_renewed(&held).await;

    assert!(logins().await > before, "the token has not expired");
    client.refresh_token().await.unwrap();
    client.user_list().await.unwrap();
}

#[tokio::test]
async fn a_lease_is_kept_while_a_member_is_dead() {
    let cluster = EtcdCluster::start().await;
    let endpoints = Vec::from_iter(cluster.members().iter().map(|it| it.address().to_string()));
    let options = ConnectOptions::new().with_require_leader(true);
    let client = Client::connect(endpoints, Some(options)).await.unwrap();
    let locks = patient(EtcdBackend::from_client(client.clone()));
    let held = locks.lock(NAME).claim(&EtcdStore::from_client(client)).await.unwrap();
    assert_found(&locks.inspect().await, "quorum", Verdict::NotChecked, "with a URL");

    let leader = cluster.leader().await.address();
    cluster.members().iter().find(|it| it.address() != leader).unwrap().kill().await;
    for _ in 0..5 {
        increment(&held).await;
    }
    until_renewed(held.guard().unwrap()).await;
    assert_eq!(count(&held).await, 5);
    held.release().await.unwrap();
}

#[tokio::test]
async fn an_own_thread_is_refused_since_the_client_would_stay_behind() {
    let backend = EtcdBackend::from_client(Etcd::shared().await.client().await);
    let error = fails_with(ErrorKind::Invalid, Locks::builder(backend).own_thread().build());
    assert!(error.to_string().contains("from a URL"), "{error}");
}
