//! A request that is neither polled nor dropped, as a pinned one is while another arm of a `select!`
//! runs, must not hold up the client's renewals.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::{BoxFuture, select_all, try_join_all};
use futures_util::{FutureExt, TryFutureExt};
use integration_tests::{Kind, LONG_TTL, NAME, SOON, TTL, Target, fails_with, run_on};
use leasehold::adapter::{Attempt, Keyspace, Ticket};
use leasehold::{Backend, ErrorKind, Name, Namespace, Query, Token};
use leasehold_redis::RedisBackend;
use tokio::task::unconstrained;
use tokio::time::{sleep_until, timeout};

use crate::embedding::{cluster_pool, pool};

/// Beyond [`SOON`], so that nothing gets through by giving up on what is in its way.
const LONG_TIMEOUT: Duration = LONG_TTL;
/// More than twice the places in the Redis driver's queues.
const CROWD: usize = 300;

async fn assert_others_go_on(held: &dyn Ticket, other: &dyn Ticket) {
    let renewed = timeout(SOON, held.renew(LONG_TIMEOUT)).await.expect("the renewal is held up");
    assert!(renewed.unwrap().is_some());
    let granted = timeout(SOON, other.acquire(LONG_TIMEOUT)).await.expect("the acquire is held up");
    assert!(matches!(granted.unwrap(), Attempt::Held { .. }));
}

/// Polls `request` as it is woken, at most `polls` times, and tells whether it has ended.
async fn ends_within(polls: usize, request: &mut BoxFuture<'_, leasehold::Result<()>>) -> bool {
    let mut left = polls;
    let polling = poll_fn(|context| {
        left -= 1;
        match request.poll_unpin(context) {
            Poll::Pending if left > 0 => Poll::Pending,
            polled => Poll::Ready(polled.map(Result::unwrap).is_ready()),
        }
    });
    timeout(SOON, polling).await.unwrap()
}

run_on!(an_acquire_is_left_lying_while_it_reconnects: redis, redis_cluster, etcd, postgres_alone);
async fn an_acquire_is_left_lying_while_it_reconnects(kind: Kind) {
    let target = Target::private_server(kind).await;
    let url = match kind {
        // With one member, connecting sends nothing.
        Kind::Etcd => format!("{},{}", target.backend_url(), target.server().address()),
        _ => target.backend_url(),
    };
    let backend = leasehold_connect::backend(&url).unwrap();
    let ticket = |name: &str| target.ticket(&*backend, name, LONG_TTL);
    let held = ticket(NAME);
    held.acquire(SOON).await.unwrap();

    for polls in 1.. {
        let [unanswered, lying, other] =
            ["unanswered", "lying", "other"].map(|name| ticket(&format!("{name}-{polls}")));
        target.server().pause().await;
        unanswered.acquire(Duration::from_millis(100)).await.unwrap_err();
        target.server().resume().await;
        let mut acquire = lying.acquire(LONG_TIMEOUT).map_ok(drop).boxed();
        if ends_within(polls, &mut acquire).await {
            break;
        }
        assert_others_go_on(&*held, &*other).await;
        acquire.await.unwrap();
    }
}

run_on!(an_acquire_is_left_lying_while_it_extends_the_shared_lease: etcd);
async fn an_acquire_is_left_lying_while_it_extends_the_shared_lease(kind: Kind) {
    let target = Target::shared(kind).await;
    let backend = target.backend();
    let ticket = |name| target.ticket(&*backend, name, 3 * TTL);
    let (held, lying) = (ticket(NAME), ticket("lying"));
    let Attempt::Held { term, .. } = held.acquire(SOON).await.unwrap() else { panic!("not held") };

    sleep_until(term.renew_at()).await;
    let mut acquire = lying.acquire(LONG_TIMEOUT);
    assert!(acquire.as_mut().now_or_never().is_none());

    assert_others_go_on(&*held, &*ticket("other")).await;
    assert!(matches!(acquire.await.unwrap(), Attempt::Held { .. }));
}

run_on!(an_operators_request_is_left_lying_at_each_await: redis, etcd, sqlite, postgres_alone);
async fn an_operators_request_is_left_lying_at_each_await(kind: Kind) {
    let target = Target::private(kind).await;
    let backend = target.backend();
    let held = target.ticket(&*backend, NAME, LONG_TTL);
    held.acquire(SOON).await.unwrap();
    let keyspace = Keyspace::new(target.namespace.clone());
    let (name, token) = (Name::new("free").unwrap(), Token::new(1).unwrap());
    let (unused, all) = (Namespace::new("unused").unwrap(), Query::all().size(1));

    // More than there are connections in any pool.
    let statuses = || try_join_all((0..20).map(|_| backend.status(&keyspace, &name, LONG_TIMEOUT)));
    let lists = || try_join_all((0..20).map(|_| backend.list(&keyspace, &all, LONG_TIMEOUT)));

    for request in ["status", "list", "raise_floor", "revoke", "erase"] {
        for polls in 1.. {
            let mut lying = match request {
                "status" => statuses().map_ok(drop).boxed(),
                "list" => lists().map_ok(drop).boxed(),
                "raise_floor" => backend.raise_floor(&keyspace, &name, token, LONG_TIMEOUT),
                "revoke" => {
                    backend.revoke(&keyspace, &name, token, LONG_TIMEOUT).map_ok(drop).boxed()
                }
                _ => backend.erase(&unused, LONG_TIMEOUT),
            };
            if ends_within(polls, &mut lying).await {
                break;
            }
            let other = target.ticket(&*backend, &format!("{request}-{polls}"), LONG_TTL);
            assert_others_go_on(&*held, &*other).await;
        }
    }
}

// On one thread the driver sends nothing during a poll, so the crowd always fills its queue.
run_on!(a_crowd_is_left_lying as one_thread: redis, redis_cluster, etcd, sqlite, postgres_alone);
async fn a_crowd_is_left_lying(kind: Kind) {
    let target = Target::shared(kind).await;
    assert_a_lying_crowd_holds_up_nobody(&target, &*target.backend()).await;
}

run_on!(a_crowd_is_left_lying_on_the_applications_pool as one_thread: redis, redis_cluster);
async fn a_crowd_is_left_lying_on_the_applications_pool(kind: Kind) {
    let target = Target::shared(kind).await;
    assert_a_lying_crowd_holds_up_nobody(&target, &on_a_pool(&target)).await;
}

fn on_a_pool(target: &Target) -> RedisBackend {
    match target.kind() {
        Kind::Redis => RedisBackend::from_pool(pool(&target.backend_url())),
        _ => RedisBackend::from_pool(cluster_pool(target.address())),
    }
}

async fn assert_a_lying_crowd_holds_up_nobody(target: &Target, backend: &dyn Backend) {
    let (keyspace, name) = (Keyspace::new(target.namespace.clone()), Name::new(NAME).unwrap());
    let ticket = |name: &str| target.ticket(backend, name, LONG_TTL);
    let held = ticket(NAME);
    held.acquire(SOON).await.unwrap();
    held.renew(SOON).await.unwrap();
    let tickets = Vec::from_iter((0..CROWD).map(|number| ticket(&format!("lying-{number}"))));

    // A repeated acquire goes the way of renewals.
    for request in ["status", "acquire", "acquire again"] {
        let mut crowd = Vec::from_iter(tickets.iter().map(|ticket| match request {
            "status" => backend.status(&keyspace, &name, LONG_TIMEOUT).map_ok(drop).boxed(),
            _ => ticket.acquire(LONG_TIMEOUT).map_ok(drop).boxed(),
        }));
        crowd.retain_mut(|lying| unconstrained(lying).now_or_never().map(Result::unwrap).is_none());

        assert_others_go_on(&*held, &*ticket(request)).await;
        timeout(SOON, try_join_all(crowd)).await.unwrap().unwrap();
    }
}

run_on!(a_crowd_is_left_lying_while_it_falls_back_on_old_connections as one_thread: redis);
async fn a_crowd_is_left_lying_while_it_falls_back_on_old_connections(kind: Kind) {
    let target = Target::private_server(kind).await;
    let backend = on_a_pool(&target);
    let (keyspace, name) = (Keyspace::new(target.namespace.clone()), Name::new(NAME).unwrap());
    let status = |timeout| backend.status(&keyspace, &name, timeout);
    let held = target.ticket(&backend, NAME, LONG_TTL);
    held.acquire(SOON).await.unwrap();
    held.renew(SOON).await.unwrap();
    target.redis().command(&["CONFIG", "SET", "maxclients", "1"]).await;

    for polls in 1.. {
        target.server().pause().await;
        status(Duration::from_millis(100)).await.unwrap_err();
        target.server().resume().await;
        let crowd = select_all((0..CROWD).map(|_| status(LONG_TIMEOUT)));
        let mut crowd = unconstrained(crowd).map(|(first, ..)| first.map(drop)).boxed();
        if ends_within(polls, &mut crowd).await {
            break;
        }
        let other = target.ticket(&backend, &format!("other-{polls}"), LONG_TTL);
        assert_others_go_on(&*held, &*other).await;
    }
}

run_on!(an_acquire_in_a_crowd_is_not_sent_after_a_stall as one_thread: redis_cluster);
async fn an_acquire_in_a_crowd_is_not_sent_after_a_stall(kind: Kind) {
    const BRIEF: Duration = Duration::from_millis(100);
    let target = Target::shared(kind).await;
    let backend = on_a_pool(&target);
    let (keyspace, name) = (Keyspace::new(target.namespace.clone()), Name::new(NAME).unwrap());
    let [first, late] = [(); 2].map(|()| target.ticket(&backend, NAME, LONG_TTL));
    first.acquire(SOON).await.unwrap();
    first.release(SOON).await.unwrap();
    let status = || backend.status(&keyspace, &name, LONG_TIMEOUT);
    let mut crowd = unconstrained(try_join_all((0..CROWD).map(|_| status())));
    let mut acquire = late.acquire(BRIEF);
    assert!((&mut crowd).now_or_never().is_none() && acquire.as_mut().now_or_never().is_none());

    std::thread::sleep(2 * BRIEF);
    crowd.await.unwrap();

    assert!(status().await.unwrap().is_none());
    fails_with(ErrorKind::Unavailable, acquire.await);
}
