//! Cost follows what changes, and not the size of a crowd. Only requests and bytes are counted.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use integration_tests::{
    Kind, LONG_TTL, NAME, Proxy, SOON, Target, Waiter, eventually, run_on, until_waiters,
};
use leasehold::adapter::{Attempt, Keyspace, Request, Ticket};
use leasehold::{Acquire, Guard, Locks, Mode, Name};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::sleep;

/// Longer than the time between two polls of a waiter.
const TWO_POLLS: Duration = Duration::from_secs(2);

async fn counted_client(target: &Target) -> (Proxy, Locks) {
    let proxy = target.proxy().await;
    let locks = target.builder(&target.url_via(&proxy)).ttl(LONG_TTL).build().unwrap();
    (proxy, locks)
}

fn bytes(proxy: &Proxy) -> usize {
    proxy.request_bytes() + proxy.reply_bytes()
}

/// Each comes out as it is granted.
async fn queue_up(target: &Target, lock: &Acquire, count: usize) -> UnboundedReceiver<Guard> {
    let (grants, granted) = unbounded_channel();
    for _ in 0..count {
        let (lock, grants) = (lock.clone(), grants.clone());
        tokio::spawn(async move { grants.send(lock.await.unwrap()) });
    }
    until_waiters(&target.client(), NAME, count).await;
    granted
}

/// The bytes of ten handovers, once the first two have set up what they need.
async fn handovers(kind: Kind, permits: Option<u32>, waiters: usize) -> usize {
    let target = Target::shared(kind).await;
    let (proxy, locks) = counted_client(&target).await;
    let lock = permits.into_iter().fold(locks.lock(NAME), Acquire::permits);
    let take = |_| lock.clone().into_future();
    let mut held = try_join_all((0..permits.unwrap_or(1)).map(take)).await.unwrap();
    let (mut granted, mut before) = (queue_up(&target, &lock, waiters).await, 0);
    for handover in 0..12 {
        if handover == 2 {
            proxy.until_quiet().await;
            before = bytes(&proxy);
        }
        held.remove(0).release().await.unwrap();
        held.push(granted.recv().await.unwrap());
    }
    bytes(&proxy) - before
}

run_on!(a_handover_costs_the_same_in_a_long_queue: redis, etcd);
async fn a_handover_costs_the_same_in_a_long_queue(kind: Kind) {
    let (short, long) = tokio::join!(handovers(kind, None, 30), handovers(kind, None, 300));
    assert!(long < 2 * short, "{long} bytes, and {short} in a short queue");
}

run_on!(a_change_during_a_check_of_a_long_queue_is_left_to_the_watch: etcd);
async fn a_change_during_a_check_of_a_long_queue_is_left_to_the_watch(kind: Kind) {
    let target = Target::shared(kind).await;
    let ((proxy, locks), other) = (counted_client(&target).await, target.client());
    let _holder = locks.lock(NAME).await.unwrap();
    let _waiters = queue_up(&target, &locks.lock(NAME), 100).await;
    // A round may meet the read of the whole queue that comes every 10 s.
    eventually(SOON, "a newcomer costs less than reading the queue", || async {
        proxy.until_quiet().await;
        let before = bytes(&proxy);
        proxy.hold_requests();
        eventually(SOON, "the queue is checked", || async { proxy.held_requests() > 0 }).await;
        let newcomer = Waiter::start(other.lock(NAME));
        until_waiters(&other, NAME, 101).await;
        proxy.deliver_held().await;
        proxy.until_quiet().await;
        let cost = bytes(&proxy) - before;
        newcomer.cancel().await;
        until_waiters(&other, NAME, 100).await;
        cost < 100 * 30
    })
    .await;
}

run_on!(a_permit_costs_the_same_among_many: redis, etcd);
async fn a_permit_costs_the_same_among_many(kind: Kind) {
    let (few, many) = tokio::join!(handovers(kind, Some(20), 12), handovers(kind, Some(200), 12));
    assert!(many < 2 * few, "{many} bytes, and {few} among a few");
}

run_on!(waiters_behind_the_first_cost_next_to_nothing: redis, etcd);
async fn waiters_behind_the_first_cost_next_to_nothing(kind: Kind) {
    let target = Target::shared(kind).await;
    let (proxy, locks) = counted_client(&target).await;
    let _holder = locks.lock(NAME).await.unwrap();
    let _waiters = queue_up(&target, &locks.lock(NAME), 200).await;
    // Setting up the push channel makes them all look once.
    eventually(SOON, "200 waiters cost less than asking for each", || async {
        let before = bytes(&proxy);
        sleep(TWO_POLLS).await;
        bytes(&proxy) - before < 200 * 30
    })
    .await;
}

run_on!(readers_and_waiters_of_one_name_share_their_renewals as one_thread: redis, etcd);
async fn readers_and_waiters_of_one_name_share_their_renewals(kind: Kind) {
    let target = Target::shared(kind).await;
    let proxy = target.proxy().await;
    let backend = leasehold_connect::backend(&target.url_via(&proxy)).unwrap();
    let crowd = |mode| {
        let ticket = |_| {
            let keyspace = Keyspace::new(target.namespace.clone());
            let mut request = Request::new(keyspace, Name::new(NAME).unwrap(), LONG_TTL);
            request.mode = mode;
            backend.ticket(request)
        };
        Vec::<Arc<dyn Ticket>>::from_iter((0..200).map(ticket))
    };
    let (readers, waiters) = (crowd(Mode::Reader), crowd(Mode::Writer));
    for crowd in [&readers, &waiters] {
        try_join_all(crowd.iter().map(|ticket| ticket.acquire(SOON))).await.unwrap();
    }

    let before = proxy.requests();
    let renewed = join_all(readers.iter().map(|reader| reader.renew(SOON))).await;
    assert!(renewed.iter().all(|term| matches!(term, Ok(Some(_)))));
    let kept = join_all(waiters.iter().map(|waiter| waiter.acquire(SOON))).await;
    assert!(kept.iter().all(|place| matches!(place, Ok(Attempt::Queued { .. }))));
    let requests = proxy.requests() - before;
    assert!(requests <= 30, "{requests} requests");
}

run_on!(waiters_that_do_not_poll_follow_a_holder_that_announces_nothing: redis);
async fn waiters_that_do_not_poll_follow_a_holder_that_announces_nothing(kind: Kind) {
    let target = Target::shared(kind).await;
    let (locks, key) = (target.client(), format!("{}lock/{NAME}", target.namespace.key_prefix()));
    target.redis().command(&["SET", &key, "another library's"]).await;
    let mut waiters = Vec::new();
    for count in 1..=3 {
        waiters.push(Waiter::start(locks.lock(NAME).ttl(LONG_TTL)));
        until_waiters(&locks, NAME, count).await;
    }
    waiters.remove(0).cancel().await;
    until_waiters(&locks, NAME, 2).await;

    target.redis().command(&["DEL", &key]).await;
    for waiter in waiters {
        waiter.granted_within(SOON).await.release().await.unwrap();
    }
}
