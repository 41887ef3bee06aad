//! The cases of a backend and a store together, a file per topic.

pub mod cancelling;
pub mod composed;
pub mod revoking;
pub mod takeover;
pub mod updates;
pub mod wild;

use std::sync::Arc;

use leasehold::{Backend, Store};

use crate::{backend, store};

/// A backend and a store under one namespace that nobody else uses.
pub struct Setup {
    pub(crate) leases: backend::Setup,
    pub(crate) data: store::Setup,
}

impl Setup {
    pub fn new((backend, store): (impl Backend, impl Store)) -> Self {
        let leases = backend::Setup::new(backend);
        let namespace = leases.locks.namespace().clone();
        Self { leases, data: store::Setup { store: Arc::new(store), namespace } }
    }
}
