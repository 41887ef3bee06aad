//! What updates cost, alone and in a crowd.

use std::sync::Arc;

use integration_tests::{Kind, LONG_TTL, NAME, Proxy, SOON, Target, eventually, run_on};
use leasehold::{Error, Locks, Result, Store};

use super::crowd::{FAR, all_succeed, near_and_far};

async fn add_one(locks: Locks, store: Arc<dyn Store>, name: String) -> Result<u32> {
    let add = async |old: Option<u32>| Ok::<_, Error>(old.unwrap_or(0) + 1);
    locks.lock(name).update_json(&store, "n", add).await
}

/// Its leases and its data are behind the proxy, and it has made one update.
async fn counted_client(target: &Target) -> (Proxy, Locks, Arc<dyn Store>) {
    let proxy = target.proxy().await;
    let locks = target.builder(&target.url_via(&proxy)).ttl(LONG_TTL).build().unwrap();
    let store = leasehold_connect::store(&target.url_via(&proxy)).unwrap();
    add_one(locks.clone(), store.clone(), "first".into()).await.unwrap();
    locks.flush().await.unwrap();
    (proxy, locks, store)
}

run_on!(updates_in_a_row_take_three_requests_each as one_thread: redis, etcd);
async fn updates_in_a_row_take_three_requests_each(kind: Kind) {
    let target = Target::shared(kind).await;
    let (proxy, locks, store) = counted_client(&target).await;
    let before = proxy.requests();
    for count in 1..=20 {
        assert_eq!(add_one(locks.clone(), store.clone(), NAME.into()).await.unwrap(), count);
    }
    locks.flush().await.unwrap();
    // Each release but the last goes with the next acquire.
    assert_eq!(proxy.requests() - before, 61);
    assert_eq!(locks.status(NAME).await.unwrap(), None);
}

run_on!(updates_of_many_names_share_requests as one_thread: redis, etcd);
async fn updates_of_many_names_share_requests(kind: Kind) {
    let target = Target::shared(kind).await;
    let (proxy, locks, store) = counted_client(&target).await;
    let before = proxy.requests();
    let update = |number| add_one(locks.clone(), store.clone(), format!("name-{number}"));
    assert_eq!(all_succeed((0..256).map(update)).await, [1; 256]);
    let requests = proxy.requests() - before;
    assert!(requests <= 100, "{requests} requests");
}

run_on!(claims_of_many_names_share_transactions as one_thread: postgres);
async fn claims_of_many_names_share_transactions(kind: Kind) {
    let target = Target::private(kind).await.with_backend(Kind::Redis).await;
    let (locks, store) = (target.client(), target.store());
    add_one(locks.clone(), store.clone(), "first".into()).await.unwrap();
    let update = |number| add_one(locks.clone(), store.clone(), format!("name-{number}"));
    assert_eq!(all_succeed((0..256).map(update)).await, [1; 256]);

    let of_claims = "SELECT count(DISTINCT claimed_at) FROM leasehold.marks";
    let of_writes = "SELECT count(DISTINCT xmin::text) FROM leasehold.data";
    for transactions in [of_claims, of_writes] {
        let transactions = target.database().number(transactions).await;
        assert!(transactions <= 128, "{transactions} transactions");
    }
}

run_on!(a_crowd_updates_far_from_its_servers: redis, etcd, sqlite, postgres, postgres_alone, mysql, mariadb);
async fn a_crowd_updates_far_from_its_servers(kind: Kind) {
    let (near, far) = near_and_far(kind, FAR).await;
    let (locks, store) = (far.default_client(), far.store());
    let update = |number| add_one(locks.clone(), store.clone(), format!("name-{}", number % 100));
    let mut counts = all_succeed((0..300).map(update)).await;
    counts.sort_unstable();
    assert_eq!(counts, [[1; 100], [2; 100], [3; 100]].concat());

    assert_eq!(near.data("name-99").get("n").await.unwrap().unwrap(), b"3");
    let observer = near.client();
    eventually(SOON, "all are released", || async {
        observer.list(&leasehold::Query::all()).await.unwrap().items.is_empty()
    })
    .await;
}
