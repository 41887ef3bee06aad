//! Readers beside each other, in line with writers.

use std::time::Duration;

use futures_util::future::try_join_all;
use leasehold::ErrorKind::{Busy, LeaseLost};
use leasehold::{Guard, Locks, Mode, Result};
use tokio::time::sleep;

use super::{DEAD_TTL, PAST_SHORT_TTL, SHORT_TTL, Setup, try_once};
use crate::support::{fails_with, soon};

async fn try_reading(locks: &Locks) -> Result<Guard> {
    locks.lock("doc").shared().wait(Duration::ZERO).await
}

pub async fn readers_hold_together_and_exclude_a_writer(setup: Setup) {
    let mut readers = try_join_all((0..8).map(|_| try_reading(&setup.locks))).await.unwrap();
    readers.sort_by_key(Guard::token);
    assert!(readers.is_sorted_by(|earlier, later| earlier.token() < later.token()));
    let status = setup.locks.status("doc").await.unwrap().unwrap();
    let shown: Vec<_> = status.holders.iter().map(|holder| (holder.mode, holder.token)).collect();
    let held: Vec<_> = readers.iter().map(|reader| (Mode::Reader, Some(reader.token()))).collect();
    assert_eq!((shown, status.waiters), (held, 0));

    for reader in readers.iter().rev() {
        fails_with(Busy, try_once(&setup.locks, "doc").await);
        reader.release().await.unwrap();
    }
    let writer = setup.hold("doc").await;
    assert!(writer.token() > readers[7].token());
    fails_with(Busy, try_reading(&setup.locks).await);
    writer.release().await.unwrap();
    setup.await_all_free().await;
}

pub async fn readers_and_writers_are_served_in_order_of_arrival(setup: Setup) {
    let lock = || setup.locks.lock("doc");
    let first = try_reading(&setup.locks).await.unwrap();
    let writer = setup.enqueue("doc", lock()).await;
    fails_with(Busy, try_reading(&setup.locks).await);
    setup.await_waiters("doc", 1).await;
    let left = setup.enqueue("doc", lock().shared()).await;
    let right = setup.enqueue("doc", lock().shared()).await;
    let late_writer = setup.enqueue("doc", lock()).await;
    let late_reader = setup.enqueue("doc", lock().shared()).await;

    first.release().await.unwrap();
    let writer = writer.granted().await;
    assert_eq!(setup.holder("doc").await, Some(writer.token()));
    writer.release().await.unwrap();
    let (left, right) = (left.granted().await, right.granted().await);
    right.release().await.unwrap();
    assert_eq!(setup.holder("doc").await, Some(left.token()));
    assert!(late_writer.is_waiting() && late_reader.is_waiting());
    left.release().await.unwrap();
    let late_writer = late_writer.granted().await;
    late_writer.release().await.unwrap();
    let late_reader = late_reader.granted().await;
    let served = [first, writer, left, right, late_writer, late_reader];
    assert!(served.is_sorted_by(|earlier, later| earlier.token() < later.token()));
}

pub async fn a_writer_that_leaves_or_dies_lets_the_readers_behind_it_in(setup: Setup) {
    let first = try_reading(&setup.locks).await.unwrap();
    let leaver = setup.enqueue("doc", setup.locks.lock("doc")).await;
    let second = setup.enqueue("doc", setup.locks.lock("doc").shared()).await;
    let (doomed, line) = setup.severable(DEAD_TTL);
    let _dead = setup.enqueue("doc", doomed.lock("doc")).await;
    let third = setup.enqueue("doc", setup.locks.lock("doc").shared()).await;

    leaver.cancel().await;
    let second = second.granted().await;
    assert!(third.is_waiting());
    line.cut();
    let third = third.granted().await;
    assert_eq!(setup.tokens("doc").await, [first.token(), second.token(), third.token()]);
}

pub async fn dead_readers_expire_alone_whether_they_hold_or_wait(setup: Setup) {
    let (doomed, line) = setup.severable(DEAD_TTL);
    let dead = try_reading(&doomed).await.unwrap();
    let live = try_reading(&setup.locks).await.unwrap();
    let writer = setup.enqueue("doc", setup.locks.lock("doc")).await;
    let _dead_waiter = setup.enqueue("doc", doomed.lock("doc").shared()).await;
    let last = setup.enqueue("doc", setup.locks.lock("doc")).await;

    line.cut();
    live.release().await.unwrap();
    let writer = writer.granted().await;
    assert!(!dead.is_held(), "a writer got in beside a reader");
    writer.release().await.unwrap();
    assert!(last.granted().await.token() > writer.token());
}

pub async fn a_reader_is_renewed_and_revoked_on_its_own(setup: Setup) {
    let read = || setup.locks.lock("doc").shared().ttl(SHORT_TTL);
    let (kept, revoked) = (read().await.unwrap(), read().await.unwrap());
    let writer = setup.enqueue("doc", setup.locks.lock("doc")).await;
    assert!(setup.locks.revoke("doc", revoked.token()).await.unwrap());
    assert!(!setup.revoke("doc", revoked.token()).await);
    sleep(PAST_SHORT_TTL).await;

    assert_eq!(soon("the reader is told", revoked.lost()).await.kind(), LeaseLost);
    assert_eq!(setup.holder("doc").await, Some(kept.token()));
    assert!(writer.is_waiting());
    kept.release().await.unwrap();
    assert!(writer.granted().await.token() > revoked.token());
}

pub async fn a_crowd_of_readers_is_let_in_without_waiting(setup: Setup) {
    let read = |_| setup.locks.lock("prices").shared().wait(Duration::ZERO).into_future();
    let readers = try_join_all((0..60).map(read)).await.unwrap();
    let mut tokens = Vec::from_iter(readers.iter().map(|reader| reader.token()));
    tokens.sort_unstable();
    assert!(tokens.is_sorted_by(|earlier, later| earlier < later));
    assert_eq!(setup.tokens("prices").await, tokens);

    let writer = setup.enqueue("prices", setup.locks.lock("prices")).await;
    fails_with(Busy, read(0).await);
    drop(readers);
    writer.granted().await.release().await.unwrap();
    setup.await_all_free().await;
}
