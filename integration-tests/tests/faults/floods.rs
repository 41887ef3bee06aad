//! However much a client asks of etcd at once, little of it may be on the wire, since renewals use the
//! same connection. On Redis they have their own.

use futures_util::FutureExt;
use futures_util::future::{join_all, try_join_all};
use integration_tests::{Kind, LONG_TTL, NAME, SOON, Target, eventually};
use leasehold::adapter::Attempt;
use leasehold::{Guard, Query};
use tokio::task::coop::unconstrained;
use tokio::time::timeout;

const NAMES: usize = 200;
/// Well below one for each name.
const FEW: usize = 50;

fn names() -> impl Iterator<Item = String> {
    (0..NAMES).map(|index| format!("name-{index}"))
}

async fn hold_all(target: &Target) -> Vec<Guard> {
    let locks = target.client();
    try_join_all(names().map(|name| locks.lock(name).ttl(LONG_TTL).into_future())).await.unwrap()
}

#[tokio::test]
async fn waiting_for_many_names_opens_few_watches_at_once() {
    let target = Target::shared(Kind::Etcd).await;
    let (held, proxy) = (hold_all(&target).await, target.proxy().await);
    let backend = leasehold_connect::backend(&target.url_via(&proxy)).unwrap();
    // With a connection and a lease at hand, one poll is enough to send an acquire.
    let first = target.ticket(&*backend, NAME, LONG_TTL);
    first.acquire(SOON).await.unwrap();
    let tickets = Vec::from_iter(names().map(|name| target.ticket(&*backend, &name, LONG_TTL)));

    // A ticket opens its watch when it reads its reply, so none is polled again before the hold.
    // Watches sent earlier could stall in the proxy uncounted, and keep the others from being sent.
    let mut acquires = Vec::from_iter(tickets.iter().map(|ticket| ticket.acquire(SOON)));
    for acquire in &mut acquires {
        assert!(unconstrained(acquire).now_or_never().is_none());
    }
    let observer = target.client();
    eventually(SOON, "every ticket is queued", || async {
        let statuses = try_join_all(names().map(|name| observer.status(name))).await.unwrap();
        statuses.iter().flatten().map(|status| status.waiters).sum::<usize>() == NAMES
    })
    .await;
    let connection = proxy.connections().pop().unwrap();
    connection.hold_requests();
    let attempts = try_join_all(acquires).await.unwrap();
    assert!(attempts.iter().all(|attempt| matches!(attempt, Attempt::Queued { .. })));

    let is_replaced = || proxy.connections().last().unwrap().held_requests() == 0;
    eventually(SOON, "the client gives the connection up", || async {
        connection.held_requests() > 0 && is_replaced()
    })
    .await;
    let sent = connection.held_requests();
    assert!(sent <= FEW, "{sent} requests were under way");
    try_join_all(held.iter().map(Guard::release)).await.unwrap();
    let woken = join_all(tickets.iter().map(|ticket| ticket.woken()));
    assert!(timeout(SOON, woken).await.unwrap().iter().all(Option::is_some));
}

#[tokio::test]
async fn many_statuses_share_requests() {
    let target = Target::shared(Kind::Etcd).await;
    let (held, proxy) = (hold_all(&target).await, target.proxy().await);
    let observer = target.builder(&target.url_via(&proxy)).build().unwrap();
    observer.status(NAME).await.unwrap();

    let before = proxy.requests();
    let statuses = try_join_all(names().map(|name| observer.status(name))).await.unwrap();

    let requests = proxy.requests() - before;
    assert!(requests <= FEW, "{requests} requests");
    for (status, guard) in statuses.into_iter().zip(&held) {
        assert_eq!(status.unwrap().holders[0].token, Some(guard.token()));
    }
}

#[tokio::test]
async fn a_long_list_takes_few_requests() {
    let target = Target::shared(Kind::Etcd).await;
    let (_held, proxy) = (hold_all(&target).await, target.proxy().await);
    let observer = target.builder(&target.url_via(&proxy)).build().unwrap();

    let page = observer.list(&Query::all().size(1000)).await.unwrap();

    assert_eq!(page.items.len(), NAMES);
    assert!(proxy.requests() <= FEW, "{} requests", proxy.requests());
}
