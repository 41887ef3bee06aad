//! Through `etcd grpc-proxy`, which answers some requests itself and drops the errors' status codes.

use std::time::Duration;

use etcd_client::{Txn, TxnOp};
use futures_util::future::join_all;
use integration_tests::{
    Etcd, LONG_TTL, NAME, SOON, Waiter, assert_found, eventually, fails_with, until_renewed,
};
use leasehold::adapter::{Attempt, Keyspace, Request, Verdict};
use leasehold::{Backend, ErrorKind, Name, Namespace};
use leasehold_etcd::{EtcdBackend, EtcdStore, EtcdWrites};
use tokio::time::{Instant, sleep_until};

use super::{client, inspect_backend, patient_client};

#[tokio::test]
async fn locks_are_held_and_handed_over_also_after_a_compaction() {
    let etcd = Etcd::start().await;
    let proxy = etcd.start_grpc_proxy().await;
    let url = format!("etcd://{}", proxy.address());
    let (locks, direct) = (client(&url), patient_client(&etcd.url()));
    let held = locks.lock(NAME).claim(&EtcdStore::new(&url).unwrap()).await.unwrap();
    held.put("key", "value").await.unwrap();
    let twice = ["a", "b"].map(|value| TxnOp::put("own", value, None));
    fails_with(ErrorKind::Invalid, held.txn(Txn::new().and_then(twice)).await.map(drop));

    let queue = async |name: &str| {
        let ahead = direct.lock(name).ttl(LONG_TTL).await.unwrap();
        (ahead, Waiter::queue(locks.lock(name), &direct, name).await)
    };
    let watchers = || etcd.metric("etcd_debugging_mvcc_watcher_total", &[]);
    let mut queues = join_all(["a", "b", "c"].map(queue)).await;
    while let Some((ahead, waiter)) = queues.pop() {
        // The proxy has two watches of its own.
        let expected = (queues.len() + 3) as f64;
        eventually(SOON, "each queue has a watch", || async { watchers().await == expected }).await;
        ahead.release().await.unwrap();
        waiter.granted_within(SOON).await.release().await.unwrap();
    }

    // A renewal looks for the client's last release in the history.
    let mut operator = etcd.client().await;
    let revision = operator.put("later", "", None).await.unwrap().header().unwrap().revision();
    operator.compact(revision, None).await.unwrap();
    until_renewed(held.guard().unwrap()).await;

    let findings = inspect_backend(&url).await;
    assert_found(&findings, "quorum", Verdict::NotChecked, "grpc-proxy hides the members");
    assert_found(&findings, "compaction", Verdict::Passed, "");
    assert_found(&findings, "leases", Verdict::Passed, "");
}

/// The proxy sends keepalives without the client's login, which 3.5.30 refuses and 3.4.23 accepts.
#[tokio::test]
async fn a_renewal_is_confirmed_only_if_it_has_extended_the_lease() {
    const TTL: Duration = Duration::from_secs(18);
    let etcd = Etcd::start().await;
    let proxy = etcd.start_grpc_proxy().await;
    let etcd = etcd.enable_auth().await;
    let url = etcd.url().replace(&etcd.address().to_string(), &proxy.address().to_string());
    let request = Request::new(Keyspace::new(Namespace::default()), Name::new(NAME).unwrap(), TTL);
    let ticket = EtcdBackend::new(&url).unwrap().ticket(request);
    let Attempt::Held { term, .. } = ticket.acquire(SOON).await.unwrap() else {
        panic!("not held")
    };

    // Until then a renewal sends no keepalive.
    sleep_until(term.renew_at() - TTL / 12).await;
    let (renewed, findings) = tokio::join!(ticket.renew(SOON), inspect_backend(&url));

    let status = patient_client(&etcd.url()).status(NAME).await.unwrap().unwrap();
    let expires_by = Instant::now() + status.holders[0].remaining.unwrap() + Duration::from_secs(1);
    match renewed {
        Ok(term) => {
            assert!(term.unwrap().deadline() <= expires_by, "the holder outlasts its lease");
            assert_found(&findings, "leases", Verdict::Passed, "");
        }
        Err(error) => {
            assert!(error.to_string().contains("grpc-proxy"), "{error}");
            assert_found(&findings, "leases", Verdict::Fault, "grpc-proxy");
        }
    }
}
