//! The whole job in one call.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all};
use leasehold::{Acquire, Error, ErrorKind, Result, Store};

use super::Setup;
use crate::fault::{Fault, Faulty, Op, Pause, Plan};
use crate::support::{fails_with, soon};

async fn add_one(lock: Acquire, store: &(impl Store + Clone)) -> Result<u32> {
    lock.update_json(store, "n", async |old: Option<u32>| Ok::<_, Error>(old.unwrap_or(0) + 1))
        .await
}

pub async fn updates_take_turns_and_count_once_despite_lost_replies(setup: Setup) {
    let Setup { leases, data } = setup;
    let client = async |_| {
        let (locks, plan) = (leases.builder().build().unwrap(), Plan::new());
        let store = Faulty::new(Arc::clone(&data.store), plan.clone());
        let mut counts = Vec::new();
        for op in [None, Some(Op::Claim), Some(Op::Write), None] {
            op.inspect(|op| plan.once(*op, Fault::LoseReply));
            counts.push(add_one(locks.lock("total"), &store).await.unwrap());
        }
        locks.flush().await.map(|()| counts).unwrap()
    };
    let mut counts = soon("all updates", join_all((0..4).map(client))).await.concat();
    counts.sort_unstable();
    assert_eq!(counts, Vec::from_iter(1..=16));
    assert_eq!(data.text("total", "n").await.unwrap(), "16");
    leases.await_all_free().await;
}

pub async fn the_next_request_is_not_busy_because_of_an_update(setup: Setup) {
    let Setup { leases, data } = setup;
    let lock = || leases.locks.lock("total");
    let once = || lock().wait(Duration::ZERO);
    for round in 0..3 {
        for (step, lock) in
            (1..).zip([lock(), lock(), once(), lock().wait(Duration::from_micros(1))])
        {
            assert_eq!(add_one(lock, &data.store).await.unwrap(), 4 * round + step);
        }
        drop(once().shared().await.unwrap());
        for _ in 0..2 {
            add_one(once().permits(1), &data.store).await.unwrap();
        }
    }
    leases.await_all_free().await;
}

pub async fn a_waiter_comes_between_two_updates_of_one_client(setup: Setup) {
    let Setup { leases, data } = setup;
    let (rival, working) = (leases.builder().build().unwrap(), Pause::new());
    let twice = async {
        let first = async |_| {
            working.pass().await;
            Ok::<_, Error>(1)
        };
        leases.locks.lock("total").update_json(&data.store, "n", first).await.unwrap();
        add_one(leases.locks.lock("total"), &data.store).await.unwrap()
    };
    let between = async {
        working.reached().await;
        let let_go = async {
            leases.await_waiters("total", 1).await;
            working.resume();
        };
        join(add_one(rival.lock("total"), &data.store), let_go).await.0.unwrap()
    };
    assert_eq!(soon("all three", join(twice, between)).await, (3, 2));
}

pub async fn an_update_that_was_overtaken_writes_nothing(setup: Setup) {
    let Setup { leases, data } = setup;
    let stall = async |_| {
        assert!(leases.revoke("total", leases.holder("total").await.unwrap()).await);
        add_one(leases.builder().build()?.lock("total"), &data.store).await.map(|_| 100)
    };
    let stalled = leases.locks.lock("total").update_json(&data.store, "n", stall);
    fails_with(ErrorKind::Fenced, stalled.await);
    assert_eq!(add_one(leases.locks.lock("total"), &data.store).await.unwrap(), 2);
}
