//! Semaphores.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use leasehold::ErrorKind::{Busy, Invalid, LeaseLost};
use leasehold::adapter::Request;
use leasehold::{Acquire, Guard, Locks, Mode, Name, Query};
use tokio::time::{sleep, timeout};

use super::{DEAD_TTL, SHORT_TTL, Setup, Waiter, listed, try_once};
use crate::support::{TIMEOUT, eventually, fails_with, name, set_of, soon};

pub(super) fn pool(locks: &Locks, permits: u32) -> Acquire {
    locks.lock("pool").permits(permits)
}

pub(super) fn has_members(setup: &Setup) -> bool {
    let mut request = Request::new(setup.keyspace.clone(), name("pool"), SHORT_TTL);
    (request.mode, request.permits) = (Mode::Reader, Some(1));
    setup.backend.ticket(request).member().is_some()
}

/// A waiter's place is its membership, or else at the queue lock, which it reaches a moment later.
pub(super) async fn line_up(setup: &Setup, acquire: Acquire) -> Waiter {
    let line = if has_members(setup) { "pool" } else { "pool\u{1f}gate" };
    let line = Name::from_stored(line).unwrap();
    let length = async || {
        let status = setup.backend.status(&setup.keyspace, &line, TIMEOUT).await.unwrap();
        status.map_or(0, |lock| lock.holders.len() + lock.waiters)
    };
    let before = length().await;
    let waiter = Waiter::spawn(acquire);
    eventually("the waiter has its place", async || length().await > before).await;
    waiter
}

pub async fn no_slot_has_two_holders_under_load(setup: Setup) {
    let taken = Mutex::new(BTreeSet::new());
    let work = async |_| {
        for _ in 0..4 {
            let permit = pool(&setup.locks, 3).await.unwrap();
            let slot = permit.permit().unwrap();
            assert!(slot < 3 && taken.lock().unwrap().insert(slot), "slot {slot}");
            sleep(Duration::from_millis(20)).await;
            taken.lock().unwrap().remove(&slot);
            permit.release().await.unwrap();
        }
    };
    join_all((0..8).map(work)).await;
    setup.await_all_free().await;
}

pub async fn simultaneous_tries_take_every_permit_and_no_more(setup: Setup) {
    let try_one = |_| pool(&setup.locks, 6).wait(Duration::ZERO).into_future();
    let mut permits = try_join_all((0..4).map(try_one)).await.unwrap();
    for result in join_all((0..5).map(try_one)).await {
        match result {
            Ok(permit) => permits.push(permit),
            refused => drop(fails_with(Busy, refused)),
        }
    }
    let mut slots: Vec<_> = permits.iter().filter_map(Guard::permit).collect();
    slots.sort_unstable();
    assert_eq!(slots, [0, 1, 2, 3, 4, 5]);
    drop(permits);
    setup.await_all_free().await;
}

pub async fn permits_go_to_waiters_in_order_of_arrival(setup: Setup) {
    let _kept = pool(&setup.locks, 2).await.unwrap();
    let mut holder = pool(&setup.locks, 2).await.unwrap();
    let mut waiters = Vec::new();
    for _ in 0..4 {
        waiters.push(line_up(&setup, pool(&setup.locks, 2)).await);
    }
    while !waiters.is_empty() {
        assert!(waiters.iter().all(Waiter::is_waiting));
        holder.release().await.unwrap();
        let next = waiters.remove(0).granted().await;
        assert_eq!(next.permit(), holder.permit());
        assert!(next.token() > holder.token());
        holder = next;
    }
}

pub async fn callers_must_agree_on_the_number_of_permits(setup: Setup) {
    for out_of_range in [0, 1001] {
        fails_with(Invalid, pool(&setup.locks, out_of_range).await);
    }
    fails_with(Invalid, pool(&setup.locks, 2).shared().await);
    let permit = pool(&setup.locks, 2).await.unwrap();
    for other in [1, 3] {
        let error = fails_with(Invalid, pool(&setup.locks, other).await).to_string();
        assert!(error.contains(&format!("2 permits, not {other}")), "{error}");
    }
    fails_with(Busy, try_once(&setup.locks, "pool").await);

    permit.release().await.unwrap();
    setup.await_all_free().await;
    pool(&setup.locks, 3).await.unwrap().release().await.unwrap();
}

pub async fn permits_are_shown_and_revoked_under_their_own_name(setup: Setup) {
    let kept = pool(&setup.locks, 2).label("kept").await.unwrap();
    let revoked = pool(&setup.locks, 2).label("revoked").ttl(SHORT_TTL).await.unwrap();
    let waiter = line_up(&setup, pool(&setup.locks, 2)).await;
    let status = setup.locks.status("pool").await.unwrap().unwrap();
    assert_eq!((status.holders.len(), status.waiters), (2, 1));
    for (guard, label) in [(&kept, "kept"), (&revoked, "revoked")] {
        let shown = status.holders.iter().find(|holder| holder.permit == guard.permit()).unwrap();
        assert_eq!((shown.token, shown.label.as_deref()), (Some(guard.token()), Some(label)));
    }
    assert_eq!(listed(&setup.locks, Query::all()).await, set_of(["pool"]));

    assert!(setup.locks.revoke("pool", revoked.token()).await.unwrap());
    assert_eq!(soon("the holder is told", revoked.lost()).await.kind(), LeaseLost);
    let successor = waiter.granted().await;
    assert_eq!(successor.permit(), revoked.permit());
    kept.release().await.unwrap();
    successor.release().await.unwrap();
    setup.await_all_free().await;
}

pub async fn abandoned_requests_for_permits_leave_nothing(setup: Setup) {
    let abandon = async |millis: u64| {
        if let Ok(result) = timeout(Duration::from_millis(millis), pool(&setup.locks, 2)).await {
            drop(result.unwrap());
        }
    };
    join_all((0..30).map(abandon)).await;
    let held = [pool(&setup.locks, 2).await.unwrap(), pool(&setup.locks, 2).await.unwrap()];
    join_all((0..30).map(abandon)).await;
    fails_with(Busy, pool(&setup.locks, 2).wait(Duration::from_millis(200)).await);

    setup.await_waiters("pool", 0).await;
    drop(held);
    setup.await_all_free().await;
}

pub async fn dead_holders_and_waiters_give_their_permits_back(setup: Setup) {
    let (doomed, line) = setup.severable(DEAD_TTL);
    let live = pool(&setup.locks, 2).await.unwrap();
    let dead = pool(&doomed, 2).await.unwrap();
    for _ in 0..3 {
        line_up(&setup, pool(&doomed, 2)).await;
    }
    let waiter = line_up(&setup, pool(&setup.locks, 2)).await;

    line.cut();
    let successor = waiter.granted().await;
    assert!(!dead.is_held(), "three held two permits");
    assert_eq!(successor.permit(), dead.permit());
    drop((live, successor));
    setup.await_all_free().await;
}

pub async fn a_waiter_that_was_cut_off_still_counts_once_it_has_a_permit(setup: Setup) {
    let holder = pool(&setup.locks, 1).await.unwrap();
    let (flaky, line) = setup.severable(SHORT_TTL);
    let waiter = line_up(&setup, pool(&flaky, 1)).await;
    line.cut();
    setup.await_waiters("pool", 0).await;
    line.mend();

    holder.release().await.unwrap();
    let permit = waiter.granted().await;
    assert_eq!(setup.holder("pool").await, Some(permit.token()));
    fails_with(Invalid, pool(&setup.locks, 2).await);
    fails_with(Busy, try_once(&setup.locks, "pool").await);
}

pub async fn a_permit_is_lost_with_its_membership(setup: Setup) {
    let permit = pool(&setup.locks, 1).ttl(SHORT_TTL).await.unwrap();
    let members = setup.backend.status(&setup.keyspace, &name("pool"), TIMEOUT).await.unwrap();
    assert!(setup.revoke("pool", members.unwrap().holders[0].token.unwrap()).await);

    assert_eq!(soon("the holder is told", permit.lost()).await.kind(), LeaseLost);
    setup.await_all_free().await;
}
