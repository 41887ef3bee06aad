//! Databases that were made from a dump, or moved.

mod postgres;
mod sqlite;

use integration_tests::{SOON, all_pages};
use leasehold::adapter::Finding;
use leasehold::{Locks, MemoryBackend, Namespace, Query, Store, Tasks};

const TASKS: usize = 5;

fn tasks<S: Store + Clone>(store: &S) -> Tasks<S> {
    let locks = Locks::builder(MemoryBackend::new()).timeout(SOON).build().unwrap();
    Tasks::new(locks, store.clone())
}

async fn create_tasks<S: Store + Clone>(store: &S) {
    for number in 0..TASKS {
        assert!(tasks(store).create(format!("order/{number}"), &number).await.unwrap());
    }
}

async fn listed<S: Store + Clone>(store: &S) -> usize {
    all_pages(Query::all(), async |query| tasks(store).unfinished(query).await).await.len()
}

async fn findings(store: &impl Store) -> Vec<Finding> {
    store.inspect(&Namespace::default(), SOON).await
}
