//! Semaphores on a backend that knows its members. Without them, most of this holds too.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use leasehold::Locks;
use tokio::time::sleep;

use super::permits::{has_members, line_up, pool};
use super::{LONG_TTL, Setup, builder};
use crate::fault::{Faulty, Plan};
use crate::support::soon;

pub async fn permits_that_come_free_together_go_to_the_first_waiters(setup: Setup) {
    // More than a backend might treat as a short queue.
    let mut held =
        try_join_all((0..20).map(|_| pool(&setup.locks, 20).into_future())).await.unwrap();
    let mut waiters = Vec::new();
    for _ in 0..6 {
        waiters.push(line_up(&setup, pool(&setup.locks, 20)).await);
    }
    for _ in 0..2 {
        held.drain(..3);
        for waiter in Vec::from_iter(waiters.drain(..3)) {
            held.push(waiter.granted().await);
        }
        assert!(waiters.iter().all(|waiter| waiter.is_waiting()));
    }
    drop(held);
    setup.await_all_free().await;
}

pub async fn a_slow_waiter_keeps_its_permit_and_holds_up_no_other(setup: Setup) {
    let held = [pool(&setup.locks, 2).await.unwrap(), pool(&setup.locks, 2).await.unwrap()];
    let mut slow = pin!(pool(&setup.locks, 2).into_future());
    tokio::select! {
        granted = &mut slow => panic!("{granted:?}"),
        () = setup.await_waiters("pool", 1) => {}
    }
    if has_members(&setup) {
        let second = line_up(&setup, pool(&setup.locks, 2)).await;
        let third = line_up(&setup, pool(&setup.locks, 2)).await;
        drop(held);
        let _second = second.granted().await;
        let _slow = soon("the slow one's permit", slow).await.unwrap();
        assert!(third.is_waiting());
    } else {
        drop(held);
        drop(soon("the slow one's permit", slow).await.unwrap());
    }
}

pub async fn the_revoked_permit_of_a_dead_holder_is_passed_on_at_once(setup: Setup) {
    let (doomed, line) = setup.severable(LONG_TTL * 2);
    let (_live, dead) = (pool(&setup.locks, 2).await.unwrap(), pool(&doomed, 2).await.unwrap());
    let waiter = line_up(&setup, pool(&setup.locks, 2)).await;
    line.cut();

    assert!(setup.locks.revoke("pool", dead.token()).await.unwrap());
    assert_eq!(waiter.granted().await.permit(), dead.permit());
    line.mend();
}

pub async fn a_plain_reader_takes_up_no_permit(setup: Setup) {
    let _reader = setup.locks.lock("pool").shared().await.unwrap();
    for _ in 0..2 {
        pool(&setup.locks, 1).wait(Duration::ZERO).await.unwrap().release().await.unwrap();
    }
}

pub async fn clients_that_take_no_turns_share_the_same_permits(setup: Setup) {
    let plain = Faulty::new(Arc::clone(&setup.backend), Plan::new()).without_optional_methods();
    let plain = builder(&(Arc::new(plain) as _), &setup.keyspace).build().unwrap();
    let holders = AtomicU32::new(0);
    let work = async |locks: &Locks| {
        for _ in 0..2 {
            let permit = pool(locks, 2).await.unwrap();
            assert!(holders.fetch_add(1, Relaxed) < 2);
            sleep(Duration::from_millis(20)).await;
            holders.fetch_sub(1, Relaxed);
            permit.release().await.unwrap();
        }
    };
    soon("every turn", join_all([&plain, &setup.locks].repeat(3).into_iter().map(work))).await;
    plain.flush().await.unwrap();
    setup.await_all_free().await;
}
