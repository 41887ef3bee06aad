//! Servers that forget, or go back to an earlier state.

use std::time::Duration;

use integration_tests::{
    Kind, LONG_TTL, NAME, SOON, Target, Waiter, holder, run_on, until_renewed, until_waiters,
};
use leasehold::{Locks, Name, Token};

run_on!(the_next_holder_passes_the_mark_after_a_restore: redis, redis_cluster, etcd);
async fn the_next_holder_passes_the_mark_after_a_restore(kind: Kind) {
    let target = Target::private(kind).await;
    target.client().lock(NAME).await.unwrap().release().await.unwrap();
    if kind == Kind::Etcd {
        let snapshot = target.etcd().snapshot().await;
        next_holder_passes_the_mark_after(&target, target.etcd().restore(&snapshot)).await;
    } else {
        let snapshot = target.redis().snapshot().await;
        next_holder_passes_the_mark_after(&target, target.redis().restore(&snapshot)).await;
    }
}

run_on!(the_next_holder_passes_the_mark_after_a_flush: redis, redis_cluster);
async fn the_next_holder_passes_the_mark_after_a_flush(kind: Kind) {
    let target = Target::private(kind).await;
    next_holder_passes_the_mark_after(&target, target.redis().command(&["FLUSHALL"])).await;
}

async fn next_holder_passes_the_mark_after(target: &Target, going_back: impl Future) {
    let elsewhere = Target::private(Kind::Sqlite).await;
    let (survivor, store) = (target.client(), elsewhere.store());
    // As if Redis's clock had been ahead: otherwise the time alone would lift the next token.
    raise_the_floor_far(&survivor).await;
    let before = survivor.lock(NAME).claim(&store).await.unwrap();
    before.put("balance", "100").await.unwrap();
    before.release().await.unwrap();

    going_back.await;
    let unclaimed = target.client().lock(NAME).await.unwrap();
    assert!(unclaimed.token() < before.token(), "the backend did not go backwards");
    unclaimed.release().await.unwrap();

    let mut mark = before.token();
    for locks in [survivor, target.client()] {
        let next = locks.lock(NAME).wait(SOON).claim(&store).await.unwrap();
        assert!(next.token() > mark);
        assert_eq!(next.get("balance").await.unwrap().unwrap(), b"100");
        next.release().await.unwrap();
        mark = next.token();
    }
}

async fn raise_the_floor_far(locks: &Locks) -> Token {
    const AN_HOUR_IN_MICROSECONDS: u64 = 3_600_000_000;
    let now = locks.lock("probe").await.unwrap().token().get();
    let floor = Token::new(now + AN_HOUR_IN_MICROSECONDS).unwrap();
    locks.raise_floor(&Name::new(NAME).unwrap(), floor).await.unwrap();
    floor
}

run_on!(tokens_keep_rising_while_the_floor_is_ahead_of_the_clock: redis, redis_cluster, etcd);
async fn tokens_keep_rising_while_the_floor_is_ahead_of_the_clock(kind: Kind) {
    let target = Target::shared(kind).await;
    let locks = target.client();
    let mut tokens = vec![raise_the_floor_far(&locks).await];
    let mut queue = Vec::new();
    for waiters in 0..4 {
        queue.push(Waiter::start(locks.lock(NAME).ttl(LONG_TTL)));
        until_waiters(&locks, NAME, waiters).await;
    }
    for next in queue {
        tokens.push(next.granted_within(SOON).await.token());
    }
    assert!(tokens.is_sorted_by(|earlier, later| earlier < later), "{tokens:?}");
}

run_on!(a_restore_brings_back_a_released_key_on_a_lease_that_is_still_renewed: etcd);
async fn a_restore_brings_back_a_released_key_on_a_lease_that_is_still_renewed(kind: Kind) {
    const RESTORE_TTL: Duration = Duration::from_secs(15);
    let target = Target::private(kind).await;
    let proxy = target.proxy().await;
    let locks = target.client_via(&proxy);
    let kept = locks.lock("kept").ttl(RESTORE_TTL).await.unwrap();
    let released = locks.lock(NAME).ttl(RESTORE_TTL).await.unwrap();
    let snapshot = target.etcd().snapshot().await;
    released.release().await.unwrap();

    proxy.freeze();
    target.etcd().restore(&snapshot).await;
    assert_eq!(holder(&target.client(), NAME).await, Some(released.token()));
    // The successor's key takes the revision up again before the client can see that it fell.
    let successor = Waiter::start(target.client().lock(NAME));
    until_waiters(&target.client(), NAME, 1).await;
    proxy.thaw();
    assert!(kept.is_held(), "the client has no reason left to renew its lease");

    successor.granted_within(2 * RESTORE_TTL).await.release().await.unwrap();
}

run_on!(flushed_scripts_are_loaded_again: redis, redis_cluster);
async fn flushed_scripts_are_loaded_again(kind: Kind) {
    let target = Target::private(kind).await;
    let (locks, store) = (target.client(), target.store());
    let flush = || target.redis().command(&["SCRIPT", "FLUSH"]);
    // The second round finds a client that has loaded every script before.
    for round in ["first", "second"] {
        let account = locks.lock(NAME).claim(&store).await.unwrap();
        flush().await;
        account.put("round", round).await.unwrap();
        flush().await;
        assert_eq!(account.get("round").await.unwrap().unwrap(), round.as_bytes());
        flush().await;
        until_renewed(account.guard().unwrap()).await;
        flush().await;
        account.release().await.unwrap();
        assert_eq!(locks.status(NAME).await.unwrap(), None);
        flush().await;
    }
}
