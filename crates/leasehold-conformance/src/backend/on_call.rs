//! What an operator sees of a lock, and asks of its holder. A backend may leave all of it out.

use std::time::{Duration, Instant};

use leasehold::{ErrorKind, Guard};

use super::{SHORT_TTL, Setup};
use crate::support::{eventually, soon};

pub async fn the_time_held_leaves_out_the_wait(setup: Setup) {
    let held = async || setup.locks.status("job").await.unwrap().unwrap().holders[0].held;
    let began = Instant::now();
    let first = setup.hold("job").await;
    let Some(at_first) = held().await else { return };
    assert!(at_first <= began.elapsed() + Duration::from_millis(50), "{at_first:?}");
    let next = setup.enqueue("job", setup.locks.lock("job")).await;
    let queued_at = held().await.unwrap();
    eventually("it grows", async || held().await > Some(queued_at + Duration::from_secs(1))).await;

    let released = Instant::now();
    first.release().await.unwrap();
    let next = next.granted().await;
    let is_own = async || held().await.is_some_and(|held| held <= released.elapsed());
    eventually("the wait is left out", is_own).await;
    eventually("it grows again", async || held().await > Some(Duration::from_millis(300))).await;
    next.release().await.unwrap();
    setup.await_all_free().await;
}

pub async fn waiters_are_named_in_order(setup: Setup) {
    let _holder = setup.locks.lock("job").shared().label("holder").await.unwrap();
    let _first = setup.enqueue("job", setup.locks.lock("job").label("a:1 é")).await;
    let _second = setup.enqueue("job", setup.locks.lock("job").shared().label("b")).await;
    let labels = setup.locks.status("job").await.unwrap().unwrap().waiter_labels;
    assert!(labels.is_empty() || labels == ["a:1 é", "b"], "{labels:?}");
}

pub async fn only_the_holder_that_is_asked_stops_and_it_keeps_the_lock_until_then(setup: Setup) {
    let lock = |name| setup.locks.lock(name).ttl(SHORT_TTL).grace(Duration::MAX);
    let writer = lock("writer").await.unwrap();
    let next = setup.enqueue("writer", lock("writer")).await;
    let (reader, other_reader) =
        (lock("read").shared().await.unwrap(), lock("read").shared().await.unwrap());
    let (alone, permit) = (lock("alone").await.unwrap(), lock("pool").permits(2).await.unwrap());
    let asked = [&writer, &reader, &alone, &permit];
    for guard in asked {
        match setup.locks.ask_to_stop(guard.name().base(), guard.token()).await {
            Err(error) if error.kind() == ErrorKind::Invalid => return,
            found => assert!(found.unwrap()),
        }
    }
    for guard in asked {
        soon("it is told", guard.asked_to_stop()).await;
    }
    assert_eq!(setup.holder("writer").await, Some(writer.token()));
    assert!(asked.into_iter().all(Guard::is_held));

    for guard in asked {
        guard.release().await.unwrap();
    }
    assert!(!setup.locks.ask_to_stop("writer", writer.token()).await.unwrap());
    let next = next.granted().await;
    let until = Instant::now() + next.remaining().max(other_reader.remaining());
    eventually("both were renewed", async || Instant::now() > until).await;
    assert!([next, other_reader].iter().all(|it| it.is_held() && !it.is_asked_to_stop()));
}
