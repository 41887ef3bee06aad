//! The wrapper.

use std::sync::Arc;

use super::{Hook, Plan};

/// A backend or a store whose every request passes through a [`Hook`], by default a [`Plan`].
///
/// It is a [`Backend`](leasehold::Backend) if `T` is one, and a [`Store`](leasehold::Store) if `T`
/// is one. Clones share the adapter and the hook. `OPTIONAL` tells whether the traits' optional
/// methods reach `T`: see [`Faulty::without_optional_methods`].
#[derive(Debug, Default)]
pub struct Faulty<T, H = Plan, const OPTIONAL: bool = true> {
    pub(super) inner: Arc<T>,
    pub(super) hook: Arc<H>,
}

impl<T, H: Hook> Faulty<T, H> {
    /// Puts `hook` in front of `inner`.
    pub fn new(inner: T, hook: H) -> Self {
        Self { inner: Arc::new(inner), hook: Arc::new(hook) }
    }

    /// Keeps the traits' defaults for the optional methods, like an adapter that has only the
    /// required ones. A store then has no lanes and reads one key at a time, but keeps its limits.
    /// A backend grants permits one at a time.
    pub fn without_optional_methods(self) -> Faulty<T, H, false> {
        Faulty { inner: self.inner, hook: self.hook }
    }
}

impl<T, H, const OPTIONAL: bool> Faulty<T, H, OPTIONAL> {
    /// The wrapped adapter, for requests that meet no fault.
    pub fn inner(&self) -> &T {
        &self.inner
    }

    /// The hook.
    pub fn hook(&self) -> &H {
        &self.hook
    }
}

impl<T, H, const OPTIONAL: bool> Clone for Faulty<T, H, OPTIONAL> {
    fn clone(&self) -> Self {
        Self { inner: Arc::clone(&self.inner), hook: Arc::clone(&self.hook) }
    }
}
