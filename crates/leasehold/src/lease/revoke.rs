//! Taking a lock from its holder.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::client::Client;
use super::permits;
use crate::retry::{retry, retry_read};
use crate::{ErrorKind, Fence, Locks, Mode, Name, Owner, Result, Store, Token};

/// How long a successor gets to make its own claim.
const SUCCESSOR_WITHIN: Duration = Duration::from_secs(1);
const RECHECK: Duration = Duration::from_millis(20);
const LABEL: &str = "leasehold: fencing out a revoked holder";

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

    /// Like [`Locks::revoke`], and `store` refuses the holder's fence once this has returned.
    ///
    /// A reader is fenced out only if that leaves the lock free. Otherwise it can read until the
    /// next writer's claim, before which nothing changes.
    ///
    /// # Errors
    /// Those of [`Locks::revoke`], and the store's. The message tells if the lease has ended.
    ///
    /// # Cancel safety
    /// The lease may have ended while the store still passes its fence, until the next claim.
    pub async fn revoke_and_fence<S: Store + Clone>(
        &self,
        name: impl AsRef<str>,
        token: Token,
        store: &S,
    ) -> Result<bool> {
        let Some(holder) = self.find_holder(name.as_ref(), token).await? else { return Ok(false) };
        // A second try would find no holder, so a store that is down must fail the first one early.
        self.is_outranked(&holder, store).await?;
        self.end_lease(&holder).await?;
        self.fence_out(&holder, store).await.map(|()| true).map_err(|error| {
            let kind = error.kind();
            error
                .recast(kind, "the lease has ended, but the store may pass it until the next claim")
        })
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

    /// Whether the mark has a token above the holder's.
    async fn is_outranked(&self, holder: &Fence, store: &impl Store) -> Result<bool> {
        let stranger = self.ownerless(holder.name(), Mode::Writer, holder.token());
        match retry_read(self.timeout(), |limit| store.head(&stranger, limit)).await {
            Err(error) if error.kind() == ErrorKind::Fenced => {
                Ok(error.token_to_beat() > Some(holder.token()))
            }
            other => other.map(|_| false),
        }
    }

    async fn fence_out<S: Store + Clone>(&self, holder: &Fence, store: &S) -> Result<()> {
        let lock = self.lock_name(holder.name().clone()).label(LABEL).wait(Duration::ZERO);
        match lock.claim(store).await {
            Ok(claimed) => drop(claimed.release().await),
            Err(error) if error.kind() != ErrorKind::Busy => return Err(error),
            Err(_) if holder.mode() == Mode::Writer => self.outrank(holder, store).await?,
            Err(_) => {}
        }
        Ok(())
    }

    /// Shuts out a writer whose successor may never claim. A reader's claim just above it leaves
    /// all later claims in force, and only makes a writer with that very token acquire again.
    async fn outrank(&self, writer: &Fence, store: &impl Store) -> Result<()> {
        let patience = Instant::now() + SUCCESSOR_WITHIN;
        while Instant::now() < patience {
            if self.is_outranked(writer, store).await? {
                return Ok(());
            }
            sleep(RECHECK).await;
        }
        let next = Token::new(writer.token().get() + 1)?;
        let reader = self.ownerless(writer.name(), Mode::Reader, next);
        match retry(self.timeout(), |limit| store.claim(&reader, limit)).await {
            Err(error) if error.kind() != ErrorKind::Fenced => Err(error),
            _ => Ok(()),
        }
    }
}
