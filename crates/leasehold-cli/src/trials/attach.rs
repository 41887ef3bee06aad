//! A worker's handle on the store.

use std::sync::Arc;

use leasehold::{Fence, Fenced, Locks, Store};

/// An attached handle does not check the lease, like a holder that stalls just after its check.
/// So every refusal is the store's own.
pub fn attach(locks: &Locks, store: &Arc<dyn Store>, fence: Fence) -> Fenced<Arc<dyn Store>> {
    Fenced::attach(Arc::clone(store), fence).with_timeout(locks.timeout())
}
