//! A request's lease, as its handler's future and its response body watch it.

use std::task::Context;

use leasehold::{Error, Guard};
use parking_lot::Mutex;

use crate::future::BoxFuture;

pub(super) struct Lease {
    guard: Guard,
    /// In a mutex only so that a body can be `Sync`.
    ended: Mutex<Option<BoxFuture<Error>>>,
}

impl Lease {
    pub(super) fn new(guard: Guard) -> Self {
        let watched = guard.clone();
        Self { guard, ended: Mutex::new(Some(Box::pin(async move { watched.lost().await }))) }
    }

    /// Fails once the lease is lost, and otherwise has the caller woken for that. A handler that
    /// releases the lock early goes on without it.
    pub(super) fn check(&mut self, context: &mut Context<'_>) -> Result<(), Error> {
        self.ended.get_mut().take_if(|ended| ended.as_mut().poll(context).is_ready());
        let lost = self.guard.check().err().filter(|_| !self.guard.is_released());
        lost.map_or(Ok(()), Err)
    }
}
