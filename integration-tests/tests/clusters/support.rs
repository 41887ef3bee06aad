//! The workload that every topology has to carry.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use integration_tests::eventually;
use leasehold::{Batch, Fenced, Guard, Locks, Namespace, Query, Store};
use leasehold_redis::RedisBackend;
use tokio::time::Instant;

pub const NAME: &str = "the-lock";
/// No renewal or expiry comes within a test.
pub const LONG_TTL: Duration = Duration::from_secs(180);
/// How long anything may take for which no bound is promised.
pub const SOON: Duration = Duration::from_secs(30);

pub fn redis_locks(url: &str) -> Locks {
    Locks::new(RedisBackend::new(url).unwrap())
}

pub async fn count<S: Store>(counter: &Fenced<S>) -> usize {
    let stored = counter.get("count").await.unwrap();
    stored.map_or(0, |text| String::from_utf8(text).unwrap().parse().unwrap())
}

pub async fn increment<S: Store>(counter: &Fenced<S>) {
    let next = count(counter).await + 1;
    counter.write(Batch::new().put("count", next.to_string()).index_as("counted")).await.unwrap();
}

pub async fn until_waiters(locks: &Locks, name: &str, count: usize) {
    eventually(SOON, &format!("{count} wait for {name}"), || async {
        locks.status(name).await.unwrap().is_some_and(|status| status.waiters == count)
    })
    .await;
}

/// Waits for a renewal that was sent after this call.
pub async fn until_renewed(guard: &Guard) {
    let unrenewed = Instant::now() + guard.remaining() + guard.ttl() / 10;
    eventually(SOON, "the lease is renewed", || async {
        guard.check().unwrap();
        Instant::now() + guard.remaining() > unrenewed
    })
    .await;
}

/// Contended updates of names that spread over a cluster's primaries, then each kind of listing.
pub async fn counts_and_lists<S: Store + Clone>(connect: impl Fn() -> (Locks, S)) {
    const CLIENTS: usize = 3;
    const ROUNDS: usize = 2;
    let names: BTreeSet<String> = (0..8).map(|number| format!("counter/{number}")).collect();
    let client = |_| async {
        let (locks, store) = connect();
        for name in names.iter().flat_map(|name| [name; ROUNDS]) {
            let counter = locks.lock(name).wait(SOON).claim(&store).await.unwrap();
            increment(&counter).await;
            counter.release().await.unwrap();
        }
    };
    join_all((0..CLIENTS).map(client)).await;

    let ((locks, store), mut held) = (connect(), Vec::new());
    for name in &names {
        let counter = locks.lock(name).wait(SOON).claim(&store).await.unwrap();
        assert_eq!(count(&counter).await, CLIENTS * ROUNDS, "{name}");
        held.push(counter);
    }
    let namespace: &Namespace = locks.namespace();
    let locked = async |query| {
        let page = locks.list(&query).await.unwrap();
        (page.items.iter().map(|lock| lock.name.to_string()).collect(), page.next)
    };
    let indexed = async |query| {
        let page = store.names(namespace, "counted", &query, SOON).await.unwrap();
        (page.items.iter().map(ToString::to_string).collect(), page.next)
    };
    let marked = async |query| {
        let page = store.marks(namespace, &query, SOON).await.unwrap();
        (page.items.iter().map(|mark| mark.name.to_string()).collect(), page.next)
    };
    assert_eq!(all_pages(locked).await, names);
    assert_eq!(all_pages(indexed).await, names);
    assert_eq!(all_pages(marked).await, names);
}

async fn all_pages(page: impl AsyncFn(Query) -> (Vec<String>, Option<Query>)) -> BTreeSet<String> {
    let (mut names, mut next) = (BTreeSet::new(), Some(Query::prefix("counter/").size(3)));
    while let Some(query) = next {
        let found;
        (found, next) = page(query).await;
        names.extend(found);
    }
    names
}
