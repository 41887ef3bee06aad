//! The workload that every topology has to carry.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use integration_tests::{SOON, all_pages};
use leasehold::{Batch, Fenced, Locks, Query, Store};
use leasehold_redis::RedisBackend;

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
    let (namespace, first) = (locks.namespace(), || Query::prefix("counter/").size(3));
    let locked = all_pages(first(), async |query| locks.list(query).await).await;
    assert_eq!(BTreeSet::from_iter(locked.iter().map(|lock| lock.name.to_string())), names);
    let indexed = async |query: &Query| store.names(namespace, "counted", query, SOON).await;
    let indexed = all_pages(first(), indexed).await;
    assert_eq!(BTreeSet::from_iter(indexed.iter().map(ToString::to_string)), names);
    let marked = all_pages(first(), async |query| store.marks(namespace, query, SOON).await).await;
    assert_eq!(BTreeSet::from_iter(marked.iter().map(|mark| mark.name.to_string())), names);
}
