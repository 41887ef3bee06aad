//! One holder at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use leasehold::ErrorKind::{Busy, LeaseLost};
use tokio::time::{Instant, sleep};

use super::{Setup, try_once};
use crate::support::{TIMEOUT, fails_with};

pub async fn a_held_lock_is_busy_for_every_client(setup: Setup) {
    let other_client = setup.builder().build().unwrap();
    let first = setup.hold("job").await;
    fails_with(Busy, try_once(&setup.locks, "job").await);
    fails_with(Busy, try_once(&other_client, "job").await);
    setup.await_waiters("job", 0).await;

    first.release().await.unwrap();
    let second = try_once(&other_client, "job").await.unwrap();
    assert!(second.token() > first.token());
    assert_ne!(second.fence().owner(), first.fence().owner());
}

pub async fn one_of_many_simultaneous_tries_wins(setup: Setup) {
    let tries = join_all((0..32).map(|_| try_once(&setup.locks, "job"))).await;
    let (won, lost): (Vec<_>, Vec<_>) = tries.into_iter().partition(Result::is_ok);
    assert_eq!(won.len(), 1, "{won:?}");
    for result in lost {
        fails_with(Busy, result);
    }
}

pub async fn a_timed_wait_gives_up_and_leaves_the_queue(setup: Setup) {
    let holder = setup.hold("job").await;
    let (started, wait) = (Instant::now(), Duration::from_millis(200));
    fails_with(Busy, setup.locks.lock("job").wait(wait).await);
    assert!(started.elapsed() >= wait);
    setup.await_waiters("job", 0).await;

    let patient = setup.enqueue("job", setup.locks.lock("job").wait(TIMEOUT)).await;
    holder.release().await.unwrap();
    assert!(patient.granted().await.token() > holder.token());
}

pub async fn tasks_that_share_a_client_exclude_each_other(setup: Setup) {
    const TASKS: usize = 200;
    let counter = Arc::new(AtomicUsize::new(0));
    let increments = (0..TASKS).map(|_| {
        let (locks, counter) = (setup.locks.clone(), Arc::clone(&counter));
        tokio::spawn(async move {
            let guard = locks.lock("counter").await.unwrap();
            let seen = counter.load(SeqCst);
            sleep(Duration::from_millis(1)).await;
            counter.store(seen + 1, SeqCst);
            guard.release().await.unwrap();
            (seen, guard.token())
        })
    });
    let mut turns = try_join_all(increments).await.unwrap();
    assert_eq!(counter.load(SeqCst), TASKS);
    turns.sort();
    assert!(turns.is_sorted_by(|earlier, later| earlier.1 < later.1), "{turns:?}");
}

pub async fn a_lock_lasts_until_its_release_or_its_last_handle(setup: Setup) {
    let guard = setup.hold("job").await;
    let clone = guard.clone();
    drop(guard);
    setup.locks.flush().await.unwrap();
    assert_eq!(setup.holder("job").await, Some(clone.token()));
    drop(clone);
    setup.await_all_free().await;

    let guard = setup.hold("job").await;
    guard.clone().release().await.unwrap();
    fails_with(LeaseLost, guard.check());
    assert_eq!(setup.locks.status("job").await.unwrap(), None);
    guard.release().await.unwrap();
}
