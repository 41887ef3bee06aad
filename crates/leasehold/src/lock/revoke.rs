//! Taking a lock from its holder.

use super::locks::Locks;
use super::semaphore;
use crate::error::Result;
use crate::fence::{Fence, Mode, Owner, Token};
use crate::lease::client::Client;
use crate::name::Name;
use crate::retry::retry;

impl Locks {
    /// Ends the lease of the holder of `name` that has `token`, and tells whether there was one.
    /// The holder learns it at its next renewal, and stores pass its fence until the next claim.
    ///
    /// # Errors
    /// `Invalid` for a bad name; otherwise the backend's.
    ///
    /// # Cancel safety
    /// The lease may or may not have ended. Revoking it again is safe.
    pub async fn revoke(&self, name: impl AsRef<str>, token: Token) -> Result<bool> {
        let Some(holder) = self.find_holder(name.as_ref(), token).await? else { return Ok(false) };
        self.end_lease(&holder).await.map(|()| true)
    }

    /// The holder's fence but for its owner, which backends do not tell.
    pub(crate) async fn find_holder(&self, name: &str, token: Token) -> Result<Option<Fence>> {
        let Some(lock) = self.status(name).await? else { return Ok(None) };
        let holder = lock.holders.iter().find(|holder| holder.token == Some(token));
        Ok(holder.map(|holder| {
            let slot = holder.permit.map(|number| semaphore::slot(&lock.name, number));
            self.ownerless(slot.as_ref().unwrap_or(&lock.name), holder.mode, token)
        }))
    }

    pub(crate) fn ownerless(&self, name: &Name, mode: Mode, token: Token) -> Fence {
        Fence::new(self.namespace().clone(), name.clone(), mode, token, Owner::random())
    }

    /// It was there just now. If it is not found, a resend or its own release has removed it.
    pub(crate) async fn end_lease(&self, holder: &Fence) -> Result<()> {
        let Client { backend, keyspace, timeout, .. } = &**self.client();
        let revoke = |timeout| backend.revoke(keyspace, holder.name(), holder.token(), timeout);
        retry(*timeout, revoke).await.map(drop)
    }
}
