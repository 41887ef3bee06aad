//! The memory backend and store.

use std::fmt::Debug;

use leasehold::{Backend, MemoryBackend, MemoryStore, Store};

mod memory_backend {
    use super::*;

    fn traits(this: MemoryBackend) -> impl Clone + Default + Debug + Backend + Send + Sync + Unpin {
        this
    }

    fn new() -> MemoryBackend {
        MemoryBackend::new()
    }

    fn expire(this: &MemoryBackend, name: &str) -> bool {
        MemoryBackend::expire(this, name)
    }
}

mod memory_store {
    use super::*;

    fn traits(this: MemoryStore) -> impl Clone + Default + Debug + Store + Send + Sync + Unpin {
        this
    }

    fn new() -> MemoryStore {
        MemoryStore::new()
    }
}
