//! First come, first served.

use std::time::Duration;

use futures_util::future::join_all;
use leasehold::ErrorKind::Busy;
use tokio::time::{Instant, sleep};

use super::{DEAD_TTL, PAST_SHORT_TTL, SHORT_TTL, Setup, Waiter, try_once};
use crate::support::{eventually, fails_with};

pub async fn waiters_are_served_in_order_of_arrival(setup: Setup) {
    let mut holder = setup.hold("job").await;
    let mut waiters = Vec::new();
    for _ in 0..8 {
        let client = setup.builder().build().unwrap();
        waiters.push(setup.enqueue("job", client.lock("job")).await);
    }
    while !waiters.is_empty() {
        assert!(waiters.iter().all(Waiter::is_waiting));
        holder.release().await.unwrap();
        fails_with(Busy, try_once(&setup.locks, "job").await);
        let next = waiters.remove(0).granted().await;
        assert!(next.token() > holder.token());
        holder = next;
    }
}

pub async fn a_waiter_that_leaves_lets_nobody_in(setup: Setup) {
    let holder = setup.hold("job").await;
    let leaver = setup.enqueue("job", setup.locks.lock("job")).await;
    let stayer = setup.enqueue("job", setup.locks.lock("job")).await;
    leaver.cancel().await;
    setup.await_waiters("job", 1).await;

    // A whole wait gives a wrong wake-up the time to arrive.
    fails_with(Busy, setup.locks.lock("job").wait(Duration::from_millis(200)).await);
    assert!(stayer.is_waiting());
    holder.release().await.unwrap();
    assert!(stayer.granted().await.token() > holder.token());
}

pub async fn a_waiter_keeps_its_place_beyond_its_ttl(setup: Setup) {
    let holder = setup.hold("job").await;
    let first = setup.enqueue("job", setup.locks.lock("job").ttl(SHORT_TTL)).await;
    let second = setup.enqueue("job", setup.locks.lock("job")).await;
    sleep(PAST_SHORT_TTL).await;

    holder.release().await.unwrap();
    let first = first.granted().await;
    assert!(first.is_held(), "the wait was charged to the lease");
    assert!(second.is_waiting());
}

pub async fn an_expired_waiter_joins_at_the_back(setup: Setup) {
    let holder = setup.hold("job").await;
    let frozen = setup.ticket("job", DEAD_TTL);
    frozen.queue().await;
    setup.await_waiters("job", 0).await;
    let next = setup.enqueue("job", setup.locks.lock("job")).await;

    frozen.queue().await;
    holder.release().await.unwrap();
    let next = next.granted().await;
    frozen.queue().await;
    next.release().await.unwrap();
    assert!(frozen.hold().await.0 > next.token());
}

pub async fn dead_waiters_cost_one_ttl_in_total(setup: Setup) {
    const DEAD: usize = 20;
    let holder = setup.hold("job").await;
    let die = async |_| setup.ticket("job", SHORT_TTL).queue().await;
    let terms = join_all((0..DEAD).map(die)).await;
    let time_out = async |_| setup.locks.lock("job").wait(Duration::from_secs(1)).await;
    for result in join_all((0..50).map(time_out)).await {
        fails_with(Busy, result);
    }
    setup.locks.flush().await.unwrap();
    let last = Waiter::spawn(setup.locks.lock("job"));
    let queued = async || setup.waiters("job").await > DEAD || Instant::now() > terms[0].deadline();
    eventually("the live waiter is behind the dead ones", queued).await;

    holder.release().await.unwrap();
    let released = Instant::now();
    let _guard = last.granted().await;
    let waited = released.elapsed();
    assert!(waited <= terms[0].ttl() + Duration::from_millis(700), "waited {waited:?}");
}

pub async fn one_client_waits_for_many_names(setup: Setup) {
    let client = setup.builder().build().unwrap();
    let held_throughout = try_once(&client, "other").await.unwrap();
    let contend = async |number: usize| {
        let lock = format!("job/{number}");
        let holder = setup.hold(&lock).await;
        (holder, setup.enqueue(&lock, client.lock(&lock)).await)
    };
    let contests = join_all((0..100).map(contend)).await;

    let settle = async |(number, (holder, waiter)): (usize, (leasehold::Guard, Waiter))| {
        if number % 2 == 0 {
            waiter.cancel().await;
            holder.release().await.unwrap();
        } else {
            holder.release().await.unwrap();
            waiter.granted().await.release().await.unwrap();
        }
    };
    join_all(contests.into_iter().enumerate().map(settle)).await;
    held_throughout.release().await.unwrap();
    setup.await_all_free().await;
}
