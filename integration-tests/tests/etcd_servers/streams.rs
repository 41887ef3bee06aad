//! An etcd that allows a connection only a few streams.

use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use integration_tests::{
    Etcd, LONG_TTL, NAME, Proxy, SOON, Waiter, eventually, until_renewed, until_waiters,
};
use leasehold::{Guard, Locks, Query};
use leasehold_etcd::EtcdBackend;

use super::{client, patient_client};

async fn with_streams(count: u32) -> Etcd {
    Etcd::start_with(&[&format!("--max-concurrent-streams={count}")]).await
}

async fn watchers(etcd: &Etcd) -> f64 {
    etcd.metric("etcd_debugging_mvcc_watcher_total", &[]).await
}

#[tokio::test]
async fn waiting_for_one_of_ten_permits_starves_no_renewal() {
    let etcd = with_streams(8).await;
    let (locks, others) = (client(&etcd.url()), patient_client(&etcd.url()));
    // Behind a plain reader, a waiter has to queue for every slot.
    let _reader = others.lock("pool").shared().ttl(LONG_TTL).await.unwrap();
    let mut permits = Vec::new();
    for _ in 0..10 {
        permits.push(others.lock("pool").permits(10).ttl(LONG_TTL).await.unwrap());
    }
    let held = locks.lock(NAME).await.unwrap();

    let waiter = Waiter::start(locks.lock("pool").permits(10));
    eventually(SOON, "every permit is watched", || async { watchers(&etcd).await >= 10.0 }).await;
    until_renewed(&held).await;

    permits[7].release().await.unwrap();
    waiter.granted_within(SOON).await.release().await.unwrap();
}

#[tokio::test]
async fn with_a_single_stream_waiters_poll_and_starve_no_renewal() {
    let etcd = with_streams(1).await;
    let (locks, others) = (client(&etcd.url()), patient_client(&etcd.url()));
    let names = Vec::from_iter((0..20).map(|number| format!("name-{number}")));
    let take = |name: &String| others.lock(name.as_str()).ttl(LONG_TTL).into_future();
    let taken = try_join_all(names.iter().map(take)).await.unwrap();
    let held = locks.lock(NAME).await.unwrap();

    let waiters = Vec::from_iter(names.iter().map(|name| Waiter::start(locks.lock(name.as_str()))));
    join_all(names.iter().map(|name| until_waiters(&others, name, 1))).await;
    until_renewed(&held).await;

    try_join_all(taken.iter().map(Guard::release)).await.unwrap();
    join_all(waiters.into_iter().map(|waiter| waiter.granted_within(SOON))).await;
}

#[tokio::test]
async fn the_namespaces_of_a_backend_share_one_stream_which_ends_with_its_last_watch() {
    let etcd = Etcd::start().await;
    let backend = EtcdBackend::new(&etcd.url()).unwrap();
    let streams = || etcd.metric("etcd_debugging_mvcc_watch_stream_total", &[]);
    let mut queues = Vec::new();
    for namespace in ["a", "b", "c"] {
        let locks = Locks::builder(backend.clone()).namespace(namespace).timeout(SOON);
        let locks = locks.build().unwrap();
        queues.push((locks.lock(NAME).await.unwrap(), Waiter::start(locks.lock(NAME))));
    }
    eventually(SOON, "one stream has three watches", || async {
        (streams().await, watchers(&etcd).await) == (1.0, 3.0)
    })
    .await;

    for (left, (held, waiter)) in [2.0, 1.0, 0.0].into_iter().zip(queues) {
        held.release().await.unwrap();
        waiter.granted_within(SOON).await.release().await.unwrap();
        eventually(SOON, "its watch is cancelled", || async { watchers(&etcd).await == left })
            .await;
    }
    eventually(SOON, "the stream is closed", || async { streams().await == 0.0 }).await;
}

#[tokio::test]
async fn a_flood_of_listings_fails_none_of_them_and_no_renewal() {
    let etcd = with_streams(8).await;
    let proxy = Proxy::start(etcd.address()).await;
    proxy.delay(Duration::from_millis(80));
    let locks = client(&etcd.url_via(&proxy));
    let held = locks.lock(NAME).await.unwrap();

    // Sent all at once, the last would wait 4 s for a stream.
    let query = Query::prefix("nothing/");
    let listings = try_join_all((0..400).map(|_| locks.list(&query)));
    let (listed, ()) = tokio::join!(listings, until_renewed(&held));

    listed.unwrap();
    assert_eq!(proxy.total_connections(), 1, "a request timed out");
}

#[tokio::test]
async fn a_burst_on_a_new_connection_keeps_that_connection() {
    let etcd = with_streams(2).await;
    let proxy = Proxy::start(etcd.address()).await;
    // The requests are on their way before the client has heard of the limit.
    proxy.delay(Duration::from_millis(80));
    let (locks, query) = (patient_client(&etcd.url_via(&proxy)), Query::all());

    try_join_all((0..16).map(|_| locks.list(&query))).await.unwrap();

    assert_eq!(proxy.total_connections(), 1);
}
