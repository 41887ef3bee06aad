//! The manual's etcd accounts are enough, and outlast their tokens.

use std::time::Duration;

use etcd_client::{Client, ConnectOptions, GetOptions, Txn, TxnOp};
use futures_util::future::join_all;
use integration_tests::{Certificates, SOON, Waiter};
use leasehold::{Locks, MemoryBackend};
use leasehold_etcd::{EtcdBackend, EtcdReads, EtcdStore, EtcdWrites};
use tokio::time::sleep;

use super::clients::{assert_denied, locks, store};
use super::smoke;
use super::tls::options;
use super::tls_etcd::TlsEtcd;

async fn restricted(args: &[&str], more: &[&str]) -> TlsEtcd {
    let server = TlsEtcd::start(&Certificates::create(), args).await;
    server.restrict(more).await;
    server
}

async fn log_in(server: &TlsEtcd, user: &str, password: &str) -> Client {
    let options = ConnectOptions::new().with_user(user, password);
    Client::connect([server.plain.address().to_string()], Some(options)).await.unwrap()
}

#[tokio::test]
async fn the_roles_are_enough_over_tls_by_password_and_by_certificate() {
    let certificates = Certificates::create();
    let server = TlsEtcd::start(&certificates, &[]).await;
    let app =
        ["user add app --no-password", "user grant-role app locks", "user grant-role app data"];
    server.restrict(&app).await;
    let (port, tls) = (server.tls_port, options(&certificates));
    let url = |login| format!("etcds://{login}localhost:{port}?{tls}");
    EtcdBackend::connect(&url("locks:PASSWORD@")).await.unwrap();
    EtcdStore::connect(&url("data:PASSWORD@")).await.unwrap();
    smoke::everything(&url("locks:PASSWORD@"), &url("data:PASSWORD@")).await;
    smoke::briefly(&url("")).await;
}

async fn outlast_tokens(argument: &str) {
    let server = restricted(&[argument], &[]).await;
    let [busy, idle, waiting] = [(); 3].map(|()| locks(&server.url("locks")));
    let store = EtcdStore::new(&server.url("data")).unwrap();
    let ttl = Duration::from_secs(5);
    let renewed = busy.lock("renewed").ttl(ttl).await.unwrap();
    let holder = idle.lock("name").claim(&store).await.unwrap();
    let own_store = EtcdStore::new(&server.url("data")).unwrap();
    let own = idle.lock("own").claim(&own_store).await.unwrap();
    let waiter = Waiter::queue(waiting.lock("name"), &busy, "name").await;
    let mut control = log_in(&server, "locks", "PASSWORD").await;

    sleep(ttl).await;
    let expired = control.get("shop/offset", None).await.unwrap_err();
    assert!(expired.to_string().contains("invalid auth token"), "{expired}");
    renewed.check().unwrap();
    holder.put("key", "value").await.unwrap();
    own.txn(Txn::new().and_then([TxnOp::get("shop/floor", None)])).await.unwrap();
    holder.release().await.unwrap();
    assert!(waiter.granted_within(SOON).await.token() > holder.token());
    renewed.release().await.unwrap();
}

#[tokio::test]
async fn holders_and_waiters_outlast_simple_tokens() {
    outlast_tokens("--auth-token-ttl=2").await;
}

#[tokio::test]
async fn holders_and_waiters_outlast_json_web_tokens() {
    outlast_tokens("--auth-token=jwt,priv-key=jwt.key,sign-method=HS256,ttl=2s").await;
}

#[tokio::test]
async fn a_wrong_account_is_denied_and_changes_nothing() {
    let no_head = "role revoke-permission data --prefix shop/head/";
    let server =
        restricted(&[], &[no_head, "role grant-permission data --prefix read shop/head/"]).await;
    let address = server.plain.address();
    for url in [format!("etcd://{address}"), format!("etcd://locks:WRONG_PASSWORD@{address}")] {
        assert_denied(locks(&url).lock("name").await, "user and password");
    }
    assert_denied(locks(&server.url("data")).lock("name").await, "grant");
    let mut root = log_in(&server, "root", "root").await;
    let mut count = async |prefix: &str| {
        root.get(prefix, Some(GetOptions::new().with_prefix())).await.unwrap().count()
    };
    assert_eq!(count("shop/").await, 0);

    let guard = locks(&server.url("locks")).lock("name").await.unwrap();
    assert_denied(guard.claim(&store(&server.url("locks"))).await.map(drop), "grant");
    let write = async { guard.claim(&store(&server.url("data"))).await?.put("key", "value").await };
    assert_denied(write.await, "grant");
    assert_eq!(count("shop/data/").await, 0);
}

/// Whether permissions hold inside nested txns depends on the server's version.
#[tokio::test]
async fn nested_txns_are_denied_if_the_server_checks_them_and_the_others_go_on() {
    let narrow = [
        "role revoke-permission locks --prefix shop/lock/",
        "role grant-permission locks --prefix readwrite shop/lock/ours",
    ];
    let server = restricted(&[], &narrow).await;
    let read = Txn::new().and_then([TxnOp::get("elsewhere", None)]);
    let mut plain = log_in(&server, "data", "PASSWORD").await;
    assert!(plain.txn(read.clone()).await.unwrap_err().to_string().contains("permission denied"));
    let checks = plain.txn(Txn::new().and_then([TxnOp::txn(read.clone())])).await.is_err();
    let version = plain.status().await.map(|status| status.version().to_owned());
    println!("etcd {version:?} checks nested txns: {checks}");
    let follows_the_server = |outcome: leasehold::Result<()>| match checks {
        true => assert_denied(outcome, "grant"),
        false => outcome.unwrap(),
    };

    let local = Locks::builder(MemoryBackend::new()).namespace("shop").build().unwrap();
    let data =
        local.lock("name").claim(&EtcdStore::new(&server.url("data")).unwrap()).await.unwrap();
    follows_the_server(data.read_txn(read).await.map(drop));
    let write = Txn::new().and_then([TxnOp::put("elsewhere", "value", None)]);
    follows_the_server(data.txn(write).await.map(drop));

    let locks = locks(&server.url("locks"));
    let name = |number| format!("{}{number}", if number == 20 { "theirs" } else { "ours" });
    let mut outcomes = join_all((0..40).map(|it| locks.lock(name(it)).into_future())).await;
    follows_the_server(outcomes.remove(20).map(drop));
    outcomes.into_iter().for_each(|outcome| outcome.unwrap().check().unwrap());
    assert_denied(locks.status(name(20)).await, "grant");
}
