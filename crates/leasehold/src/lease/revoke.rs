//! Taking a lock from its holder.

use std::time::Duration;

use super::client::Client;
use super::permits;
use crate::retry::retry;
use crate::{ErrorKind, Fence, Locks, Mode, Name, Owner, Result, Store, Token};

const LABEL: &str = "leasehold: fencing out a revoked reader";

/// What [`Locks::revoke_and_fence`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Revoked {
    /// No holder has that token, and nothing was changed.
    NotHeld,
    /// The lease has ended, and the store refuses its fence.
    Fenced,
    /// A reader's lease has ended. The lock has other holders, so the store passes that reader until
    /// the next writer's claim, before which nothing changes.
    LeaseOnly,
}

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

    /// Like [`Locks::revoke`], and also makes `store` refuse the holder's fence.
    ///
    /// A waiter with the very next token has its claim refused once, which
    /// [`Acquire::claim`](crate::Acquire::claim) mends by queueing again.
    ///
    /// # Errors
    /// Those of [`Locks::revoke`], and the store's. A writer is fenced out before its lease ends, so
    /// calling this again after an error finishes the work.
    ///
    /// # Cancel safety
    /// As after an error.
    pub async fn revoke_and_fence<S: Store + Clone>(
        &self,
        name: impl AsRef<str>,
        token: Token,
        store: &S,
    ) -> Result<Revoked> {
        match self.find_holder(name.as_ref(), token).await? {
            None => Ok(Revoked::NotHeld),
            Some(holder) if holder.mode() == Mode::Writer => {
                self.revoke_writer(&holder, store).await
            }
            Some(holder) => self.revoke_reader(&holder, store).await,
        }
    }

    /// The holder's fence but for its owner, which backends do not tell.
    async fn find_holder(&self, name: &str, token: Token) -> Result<Option<Fence>> {
        let Some(lock) = self.status(name).await? else { return Ok(None) };
        let holder = lock.holders.iter().find(|holder| holder.token == Some(token));
        Ok(holder.map(|holder| {
            let slot = holder.permit.map(|number| permits::slot(&lock.name, number));
            self.ownerless(slot.as_ref().unwrap_or(&lock.name), holder.mode, token)
        }))
    }

    fn ownerless(&self, name: &Name, mode: Mode, token: Token) -> Fence {
        Fence::new(self.namespace().clone(), name.clone(), mode, token, Owner::random())
    }

    /// It was there just now. If it is not found, a resend or its own release has removed it.
    async fn end_lease(&self, holder: &Fence) -> Result<()> {
        let Client { backend, keyspace, timeout, .. } = &*self.0;
        let revoke = |limit| backend.revoke(keyspace, holder.name(), holder.token(), limit);
        retry(*timeout, revoke).await.map(drop)
    }

    /// A reader's claim just above the writer shuts it out, and leaves any successor's claim in force.
    async fn revoke_writer(&self, writer: &Fence, store: &impl Store) -> Result<Revoked> {
        let Client { backend, keyspace, timeout, .. } = &*self.0;
        let (name, next) = (writer.name(), Token::new(writer.token().get() + 1)?);
        let reader = self.ownerless(name, Mode::Reader, next);
        match retry(*timeout, |limit| store.claim(&reader, limit)).await {
            Err(error) if error.kind() != ErrorKind::Fenced => return Err(error),
            _ => self.end_lease(writer).await?,
        }
        // This only spares whoever comes next a refused claim. The backend has not gone backwards, so
        // it is not counted as `Client::raise_floor` would.
        let _ = retry(*timeout, |limit| backend.raise_floor(keyspace, name, next, limit)).await;
        Ok(Revoked::Fenced)
    }

    /// Only a writer's claim shuts a reader out, and all other readers with it, so that takes the lock.
    async fn revoke_reader<S: Store + Clone>(&self, reader: &Fence, store: &S) -> Result<Revoked> {
        self.end_lease(reader).await?;
        let lock = self.lock_name(reader.name().clone()).label(LABEL).wait(Duration::ZERO);
        match lock.claim(store).await {
            Ok(claimed) => {
                let _ = claimed.release().await;
                Ok(Revoked::Fenced)
            }
            Err(error) if error.kind() == ErrorKind::Busy => Ok(Revoked::LeaseOnly),
            Err(error) => {
                let kind = error.kind();
                Err(error.recast(kind, "the reader's lease has ended, but it was not fenced out"))
            }
        }
    }
}
