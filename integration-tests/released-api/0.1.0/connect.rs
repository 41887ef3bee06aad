//! The crate `leasehold-connect`.

use std::sync::Arc;

use leasehold::{Backend, Result, Store};

fn backend(url: &str) -> Result<Arc<dyn Backend>> {
    leasehold_connect::backend(url)
}

fn store(url: &str) -> Result<Arc<dyn Store>> {
    leasehold_connect::store(url)
}
