//! Claiming a store with one lock.

use super::handle::Fenced;
use crate::contract::batch::Value;
use crate::contract::store::Store;
use crate::error::{Error, ErrorKind, Result};
use crate::lease::guard::Guard;
use crate::lease::waiter::Waiter;
use crate::lock::markers::ReadOnly;
use crate::lock::request::Acquire;
use crate::meter::{self, Access};
use crate::name::Name;

/// One raised token floor is enough unless the backend goes backwards again meanwhile.
pub(crate) const MAX_CLAIMS: u32 = 5;

/// What a key holds, if a claim has read it.
type Read = Option<Option<Value>>;

impl<A> Acquire<A> {
    /// Acquires the lock and claims it at `store`, shutting out all earlier holders.
    ///
    /// If the backend has gone backwards, this raises its token floor and acquires again. A request that
    /// has had to wait also outlasts an outage of the store.
    ///
    /// # Errors
    /// Those of [`Acquire`], and those of the store. The lock is not held after an error.
    ///
    /// # Cancel safety
    /// As for [`Acquire`].
    pub async fn claim<S: Store + Clone>(self, store: &S) -> Result<Fenced<S, A>> {
        Ok(self.claim_reading(store, None).await?.0)
    }

    pub(crate) async fn claim_reading<S: Store + Clone>(
        self,
        store: &S,
        key: Option<&str>,
    ) -> Result<(Fenced<S, A>, Read)> {
        let waiter = self.waiter();
        let (mut claims, mut slot) = (1, None);
        loop {
            let guard = self.acquire(slot, &waiter).await?;
            // A refusal may raise the token floor of this permit's slot alone, so the next try returns to it.
            slot = guard.permit();
            let error = match guard.claim_reading(store, key).await {
                Ok(claimed) => return Ok(claimed),
                Err(error) => error,
            };
            drop(guard);
            Box::pin(after_failure(error, &mut claims, self.name()?, &waiter)).await?;
        }
    }
}

/// Gives the `error` of a claim back, unless the lock is to be acquired again.
pub(super) async fn after_failure(
    error: Error,
    claims: &mut u32,
    name: &Name,
    waiter: &Waiter,
) -> Result<()> {
    if error.kind() == ErrorKind::Fenced && *claims < MAX_CLAIMS {
        *claims += 1;
        return Ok(());
    }
    waiter.ride_out(name, &error).await
}

impl Guard {
    /// Raises this name's mark in `store` to this fence, shutting out all earlier holders.
    ///
    /// # Errors
    /// `Fenced` if the store has seen a higher token. This guard is then finished and the backend's
    /// token floor has been raised, so a new guard will pass. [`Acquire::claim`](crate::Acquire::claim)
    /// takes that step for you. `Invalid` for a reader's guard, and for a token in the store that is
    /// far above any that a backend gives out.
    ///
    /// # Cancel safety
    /// The claim may or may not be made. Claiming again is safe.
    pub async fn claim<S: Store + Clone>(&self, store: &S) -> Result<Fenced<S>> {
        self.fence().require_writer()?;
        self.claim_as(store).await
    }

    /// Like [`Guard::claim`], for a reader's guard too. A reader's claim shuts out earlier writers.
    pub async fn claim_read_only<S: Store + Clone>(
        &self,
        store: &S,
    ) -> Result<Fenced<S, ReadOnly>> {
        self.claim_as(store).await
    }

    pub(crate) async fn claim_as<S: Store + Clone, A>(&self, store: &S) -> Result<Fenced<S, A>> {
        Ok(self.claim_reading(store, None).await?.0)
    }

    async fn claim_reading<S: Store + Clone, A>(
        &self,
        store: &S,
        key: Option<&str>,
    ) -> Result<(Fenced<S, A>, Read)> {
        self.check()?;
        let fenced = Fenced::held(store.clone(), self.clone(), self.timeout());
        let error = match fenced.raise_mark(key).await {
            Ok(read) => return self.check().map(|()| (fenced, read)),
            Err(error) => error,
        };
        if error.kind() == ErrorKind::Fenced {
            meter::refused(Access::Claim);
            Box::pin(self.give_way(error.clone())).await?;
        }
        Err(error)
    }
}
