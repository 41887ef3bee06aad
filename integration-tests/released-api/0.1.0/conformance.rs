//! The macros of `leasehold-conformance`, on adapters that offer nothing but their traits.

use leasehold::{Backend, MemoryBackend, MemoryStore, Store};

async fn backend() -> impl Backend {
    MemoryBackend::new()
}

async fn store() -> impl Store {
    MemoryStore::new()
}

mod backend_tests {
    leasehold_conformance::backend_tests!(super::backend());
}

mod store_tests {
    leasehold_conformance::store_tests!(super::store());
}

mod takeover_test {
    leasehold_conformance::takeover_test!(async { (super::backend().await, super::store().await) });
}
