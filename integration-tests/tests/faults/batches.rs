//! What sharing requests saves, and what it must not cost.

use std::pin::pin;

use futures_util::FutureExt;
use futures_util::future::join_all;
use integration_tests::{Etcd, Kind, LONG_TTL, NAME, SOON, Target, run_on};
use leasehold::{Guard, Locks, Result};
use tokio::task::unconstrained;

fn acquire_many(locks: &Locks, count: usize) -> impl Future<Output = Vec<Result<Guard>>> {
    let all = (0..count).map(|index| locks.lock(format!("name-{index}")).into_future());
    // Without a budget, the first poll queues every one of them.
    unconstrained(join_all(all))
}

run_on!(a_cycle_takes_two_requests: redis, etcd);
async fn a_cycle_takes_two_requests(kind: Kind) {
    let target = Target::shared(kind).await;
    let proxy = target.proxy().await;
    let locks = target.builder(&target.url_via(&proxy)).ttl(LONG_TTL).build().unwrap();
    let cycle = async || locks.lock(NAME).await.unwrap().release().await.unwrap();
    cycle().await;

    let before = proxy.requests();
    for _ in 0..20 {
        cycle().await;
    }
    assert_eq!(proxy.requests() - before, 40);
}

run_on!(concurrent_acquisitions_share_requests: redis, etcd);
async fn concurrent_acquisitions_share_requests(kind: Kind) {
    let target = Target::shared(kind).await;
    let proxy = target.proxy().await;
    let locks = target.builder(&target.url_via(&proxy)).ttl(LONG_TTL).build().unwrap();
    let _first = locks.lock(NAME).await.unwrap();

    let before = proxy.requests();
    proxy.freeze();
    let mut all = pin!(acquire_many(&locks, 256));
    assert!(all.as_mut().now_or_never().is_none());
    proxy.thaw();
    let guards = all.await;

    let requests = proxy.requests() - before;
    assert!(guards.iter().all(Result::is_ok) && requests <= 10, "{requests} requests");
}

run_on!(a_renewal_overtakes_a_flood_of_acquisitions as heavy: redis, etcd, postgres_alone);
async fn a_renewal_overtakes_a_flood_of_acquisitions(kind: Kind) {
    const FLOOD: usize = 10_000;
    let target = Target::private(kind).await;
    let proxy = target.proxy().await;
    let backend = leasehold_connect::backend(&target.url_via(&proxy)).unwrap();
    let ticket = |name: &str| target.ticket(&*backend, name, LONG_TTL);
    let held = ticket(NAME);
    held.acquire(SOON).await.unwrap();
    held.renew(SOON).await.unwrap();

    proxy.freeze();
    let tickets = Vec::from_iter((0..FLOOD).map(|index| ticket(&format!("name-{index}"))));
    let mut flood = Vec::from_iter(tickets.iter().map(|ticket| ticket.acquire(SOON)));
    for acquire in &mut flood {
        assert!(unconstrained(acquire).now_or_never().is_none());
    }
    let mut renewal = held.renew(SOON);
    assert!(unconstrained(&mut renewal).now_or_never().is_none());
    proxy.thaw();

    assert!(renewal.await.unwrap().is_some());
    let mut late = flood.swap_remove(FLOOD / 2);
    assert!(unconstrained(&mut late).now_or_never().is_none(), "the renewal waited its turn");
}

run_on!(a_lock_with_a_broken_queue_fails_alone: redis);
async fn a_lock_with_a_broken_queue_fails_alone(kind: Kind) {
    let target = Target::private(kind).await;
    let locks = target.client();
    let _reader = locks.lock("name-20").ttl(LONG_TTL).shared().await.unwrap();
    let [queue]: [String; 1] = target.redis().query(&["KEYS", "*/queue/*"]).await;
    target.redis().command(&["SET", &queue, "not a sorted set"]).await;

    let mut outcomes = acquire_many(&locks, 40).await;
    assert!(outcomes.remove(20).unwrap_err().to_string().contains("WRONGTYPE"));
    outcomes.into_iter().for_each(|outcome| outcome.unwrap().check().unwrap());
}

#[tokio::test]
async fn a_batch_that_etcd_refuses_as_too_long_is_sent_in_parts() {
    let etcd = Etcd::start_with(&["--max-txn-ops=16"]).await;
    let backend = leasehold_connect::backend(&etcd.url()).unwrap();
    let locks = Locks::builder(backend).timeout(SOON).build().unwrap();
    let _first = locks.lock(NAME).await.unwrap();

    for outcome in acquire_many(&locks, 100).await {
        outcome.unwrap().check().unwrap();
    }
}
