//! The handle to a held lock.

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::Instant;

use super::acquire::LEAVE_WITHIN;
use super::client::Client;
use super::hold::{Ending, Hold};
use super::keeper::Keeper;
use crate::meter::{self, Access};
use crate::{Error, ErrorKind, Fence, Fenced, Name, ReadOnly, Result, Store, Token};

/// A held lock. Its lease is renewed until it is released, lost, or its last handle is dropped.
///
/// A guard cannot stop a stalled holder from writing. For that, [claim](Guard::claim) a store.
/// Locks are not re-entrant: code that needs the lock again takes a clone of the guard.
#[derive(Clone)]
#[must_use = "dropping the guard releases the lock"]
pub struct Guard(Arc<Held>);

struct Held {
    client: Arc<Client>,
    hold: Arc<Hold>,
    keeper: Arc<Keeper>,
    releases: AtomicU32,
}

impl Guard {
    pub(super) fn new(client: Arc<Client>, hold: Hold) -> Self {
        let hold = Arc::new(hold);
        let keeper = client.keepers.for_this_runtime();
        keeper.keep(&client, Arc::clone(&hold));
        Self(Arc::new(Held { client, hold, keeper, releases: AtomicU32::new(0) }))
    }

    /// The name of the lock.
    pub fn name(&self) -> &Name {
        self.fence().name()
    }

    /// The number of the permit, from 0, if the lock is a [semaphore](crate::Acquire::permits).
    pub fn permit(&self) -> Option<u32> {
        super::permits::slot_number(self.name())
    }

    /// The generation of this acquisition. It never changes.
    pub fn token(&self) -> Token {
        self.fence().token()
    }

    /// This acquisition as stores see it. Its text can be passed to other processes.
    pub fn fence(&self) -> &Fence {
        &self.0.hold.fence
    }

    /// The TTL that the backend granted, which may be longer than the one asked for.
    pub fn ttl(&self) -> Duration {
        self.0.hold.term().ttl()
    }

    /// How long the lease lasts if it is never renewed again; zero once it has ended.
    pub fn remaining(&self) -> Duration {
        let deadline = self.0.hold.deadline();
        deadline
            .map_or(Duration::ZERO, |deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// Whether the lease is still held, by the clock. Once false, it stays false.
    pub fn is_held(&self) -> bool {
        self.0.hold.deadline().is_ok()
    }

    /// [`Guard::is_held`] for use with `?`.
    ///
    /// # Errors
    /// `LeaseLost` with the reason, or `Fenced` if a store has refused this holder.
    pub fn check(&self) -> Result<()> {
        self.0.hold.deadline().map(drop).map_err(|ending| self.0.hold.error(&ending))
    }

    /// Waits until the lease has ended, by loss or by release, and gives the reason.
    ///
    /// # Cancel safety
    /// Dropping the future has no effect.
    pub async fn lost(&self) -> Error {
        self.0.hold.error(&self.0.hold.wait_for_end().await)
    }

    /// Runs `work` while the lease lasts. It is not polled again once the lease has ended.
    ///
    /// # Errors
    /// As [`Guard::check`], if the lease ends first; `work` is then dropped.
    ///
    /// # Cancel safety
    /// Dropping the future drops `work`. The lock stays held.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        run_while(|| self.check(), self.lost(), work).await
    }

    /// Raises this name's mark in `store` to this fence, shutting out all earlier holders.
    ///
    /// # Errors
    /// `Fenced` if the store has seen a higher token. This guard is then finished and the backend's
    /// floor has been raised, so a new guard will pass. [`Acquire::claim`](crate::Acquire::claim)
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
        self.check()?;
        let fenced = Fenced::held(store.clone(), self.clone(), self.0.client.timeout);
        let Err(error) = fenced.raise_mark().await else { return self.check().map(|()| fenced) };
        if error.kind() == ErrorKind::Fenced {
            meter::refused(Access::Claim);
            self.give_way(error.clone()).await?;
        }
        Err(error)
    }

    /// Does what a refused holder must, for a `refusal` that came another way, as from a service:
    /// raises the backend's floor above its token to beat, ends this guard and releases the lock.
    ///
    /// # Errors
    /// `Invalid` for a token far above any that a backend gives out, since other names share the
    /// floor; otherwise the backend's. The guard has ended all the same.
    ///
    /// # Cancel safety
    /// If the future is dropped early, the guard may not have ended.
    pub async fn give_way(&self, refusal: Error) -> Result<()> {
        // Before the release, so that the next holder gets a token that passes.
        let floor = refusal.token_to_beat().unwrap_or(self.token());
        let raised = self.0.client.catch_up(self.name(), floor, self.token()).await;
        let _ = self.0.hold.end(Ending::Refused(refusal));
        let _ = self.release().await;
        raised
    }

    /// Ends the lease for all clones and handles, and waits until the backend has confirmed it.
    ///
    /// # Errors
    /// `LeaseLost` or `Fenced` if the lease had been lost before. `Unavailable` or `Indeterminate`
    /// if the backend is out of reach; the release then goes on in the background.
    ///
    /// # Cancel safety
    /// Once polled, the release goes on in the background.
    #[tracing::instrument(name = "leasehold.release", level = "debug", skip_all, fields(name = %self.name()))]
    pub async fn release(&self) -> Result<()> {
        let Held { client, hold, keeper, releases } = &*self.0;
        let ended = hold.end(Ending::Released);
        releases.fetch_add(1, Ordering::Relaxed);
        let companion = hold.take_companion();
        let entry = hold.entry(client);
        let was_kept = keeper.forget(hold);
        let released = entry.release().await;
        if let (Some(companion), Ok(_)) = (companion, &released) {
            companion.let_go().await;
        }
        // Another clone's release, or a shutdown, may be why the entry was not there.
        let alone = was_kept && releases.load(Ordering::Relaxed) == 1;
        match ended {
            Ok(()) if !released.clone()? && alone => Err(hold.error(&Ending::Gone)),
            Ok(()) | Err(Ending::Released) => released.map(drop),
            Err(ending) => Err(hold.error(&ending)),
        }
    }

    /// Releases, for a caller that has no use for an error. It waits briefly for the backend, so
    /// that the caller's next try does not meet its own entry.
    pub(crate) fn let_go(&self) -> BoxFuture<'_, ()> {
        Box::pin(async { drop(tokio::time::timeout(LEAVE_WITHIN, self.release()).await) })
    }

    /// Holds `companion` for as long as this lock, and loses this lock with it.
    pub(super) fn accompanied_by(self, companion: Self) -> Self {
        let its_hold = Arc::clone(&companion.0.hold);
        self.0.hold.set_companion(companion, its_hold);
        self
    }

    /// A holder that a store has refused is finished, whatever the backend thinks.
    pub(crate) fn refuse(&self, refusal: Error) {
        self.0.finish(Ending::Refused(refusal));
    }
}

/// A guard that does not keep its lock held.
pub(crate) struct WeakGuard(Weak<Held>);

impl WeakGuard {
    pub(crate) fn new(guard: &Guard) -> Self {
        Self(Arc::downgrade(&guard.0))
    }

    pub(crate) fn upgrade(&self) -> Option<Guard> {
        self.0.upgrade().map(Guard)
    }
}

/// Runs `work` until `check` fails or `lost` completes.
pub(super) async fn run_while<T>(
    check: impl Fn() -> Result<()>,
    lost: impl Future<Output = Error>,
    work: impl Future<Output = T>,
) -> Result<T> {
    let mut work = std::pin::pin!(work);
    // Reads the clock on every poll: after a stall the timer may not have fired yet.
    let checked = std::future::poll_fn(|context| match check() {
        Ok(()) => work.as_mut().poll(context).map(Ok),
        Err(error) => Err(error).into(),
    });
    tokio::select! {
        biased;
        output = checked => output,
        error = lost => Err(error),
    }
}

impl Held {
    fn finish(&self, ending: Ending) {
        let _ = self.hold.end(ending);
        self.keeper.release(&self.client, &self.hold);
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.finish(Ending::Released);
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard")
            .field("name", self.name())
            .field("token", &self.token().get())
            .field("remaining", &self.remaining())
            .finish()
    }
}
