//! Leases in memory, for cases that are about the store.

use integration_tests::{LONG_TTL, SOON, resume};
use leasehold::{Locks, MemoryBackend, Store, Task, Tasks};

/// No renewal comes within a test, so a revoked holder learns nothing from the backend.
pub fn locks() -> Locks {
    let builder = Locks::builder(MemoryBackend::new());
    builder.ttl(LONG_TTL).timeout(SOON).build().unwrap()
}

/// A task of the only holder that there is.
pub async fn task_in<S: Store + Clone>(store: &S) -> Task<S> {
    resume(&Tasks::new(locks(), store.clone()), "order").await
}
