//! What the clones of a handle, and the requests that they share, know of their store.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::backlog::Backlog;
use super::slow_link::retry_large_read;
use crate::contract::batch::Value;
use crate::contract::store::Store;
use crate::contract::store_types::{Head, View};
use crate::error::{Error, ErrorKind, Result};
use crate::fence::Fence;
use crate::lease::guard::{Guard, WeakGuard};
use crate::meter::{self, Access};
use crate::retry::retry_read;

pub(super) struct Link<S> {
    pub(super) store: S,
    pub(super) fence: Fence,
    pub(super) backlog: Mutex<Backlog>,
    /// Weak, so that a request that outlives its callers does not put off the release.
    guard: Option<WeakGuard>,
    refusal: OnceLock<Error>,
    highest_head: AtomicU64,
}

impl<S: Store> Link<S> {
    pub(super) fn new(store: S, fence: Fence, guard: Option<&Guard>) -> Self {
        Self {
            store,
            fence,
            backlog: Mutex::default(),
            guard: guard.map(WeakGuard::new),
            refusal: OnceLock::new(),
            highest_head: AtomicU64::new(0),
        }
    }

    pub(super) fn view(&self) -> View<'_> {
        View::fenced(&self.fence)
    }

    pub(super) fn check_locally(&self) -> Result<()> {
        self.refusal.get().cloned().map_or(Ok(()), Err)?;
        match self.guard.as_ref().map(WeakGuard::upgrade) {
            None => Ok(()),
            Some(Some(guard)) => guard.check(),
            Some(None) => Err(Error::new(ErrorKind::LeaseLost, "the lock has been released")),
        }
    }

    /// Finishes the handle if `error` is a refusal.
    pub(super) fn note(&self, access: Access, error: &Error) {
        if error.kind() == ErrorKind::Fenced && self.refusal.set(error.clone()).is_ok() {
            tracing::warn!(%error, "access refused");
            meter::refused(access);
            if let Some(guard) = self.guard.as_ref().and_then(WeakGuard::upgrade) {
                guard.refuse(error.clone());
            }
        }
    }

    /// The highest version of the name's own head so far. Take it before sending a request: the
    /// answer may be older than those that come in meanwhile.
    pub(super) fn known_head(&self) -> u64 {
        self.highest_head.load(Ordering::Acquire)
    }

    /// Takes in the name's own head, from the answer to a request sent when it was `known`.
    pub(super) fn see_head(&self, known: u64, answered: u64) -> Result<()> {
        if answered < known {
            return Err(self.gone_backwards(known, answered));
        }
        self.highest_head.fetch_max(answered, Ordering::AcqRel);
        Ok(())
    }

    pub(super) fn gone_backwards(&self, known: u64, answered: u64) -> Error {
        let message = format!(
            "the store has gone backwards: {:?} was at version {known} and is now at {answered}, so \
             acknowledged writes are lost, as after a restore or a failover. Check its data before going on",
            self.fence.name()
        );
        Error::new(ErrorKind::Fenced, message)
    }

    pub(super) async fn head(&self, timeout: Duration) -> Result<Head> {
        let known = self.known_head();
        let head = retry_read(timeout, |timeout| self.store.head(&self.fence, timeout)).await?;
        self.see_head(known, head.version).map(|()| head)
    }

    /// The values of the first of `keys`, and at least one.
    pub(super) async fn values(
        &self,
        view: View<'_>,
        keys: &[&str],
        timeout: Duration,
    ) -> Result<Vec<Option<Value>>> {
        let known = self.known_head();
        let get = |timeout| self.store.get_many(view, keys, timeout);
        let found = retry_large_read(&self.store, view, timeout, get).await?;
        found.head.map_or(Ok(()), |head| self.see_head(known, head))?;
        if !(1..=keys.len()).contains(&found.values.len()) {
            return Err(Error::unreadable("the store's reply to a read"));
        }
        Ok(found.values)
    }
}
