//! The request for a lock, and its settings.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::markers::{ReadOnly, ReadWrite};
use super::semaphore::Semaphore;
use crate::contract::timing::check_ttl;
use crate::error::{Error, Result};
use crate::fence::Mode;
use crate::lease::acquire::{Leases, Settings};
use crate::lease::guard::Guard;
use crate::lease::waiter::Waiter;
use crate::meter::Wait;
use crate::name::{Name, check_text};

/// A request for a lock. Await it for a [`Guard`], or [claim](Acquire::claim) a store with it.
///
/// # Errors
/// `Busy` if the wait runs out. `Unavailable` if the backend is out of reach for longer than the
/// [timeout](crate::LocksBuilder::timeout). Once the backend has told it to wait, a request outlasts
/// any outage, and is `Unavailable` only if its wait ends during one. `Closed` after a
/// [shutdown](crate::Locks::shutdown). `Denied` and `Invalid` as their names say.
///
/// # Cancel safety
/// Dropping the future at any point leaves the queue, or releases the lock, in the background.
/// Poll it or drop it: one that is left lying can hold up other acquisitions.
#[derive(Clone)]
#[must_use = "a lock is not asked for until this is awaited"]
pub struct Acquire<A = ReadWrite> {
    pub(super) leases: Arc<Leases>,
    name: Result<Name>,
    mode: Mode,
    ttl: Duration,
    wait: Option<Duration>,
    max_hold: Option<Duration>,
    grace: Duration,
    label: Option<Arc<str>>,
    permits: Option<u32>,
    access: PhantomData<fn() -> A>,
}

impl Acquire {
    pub(super) fn new(leases: Arc<Leases>, name: Result<Name>) -> Self {
        let (mode, ttl) = (Mode::Writer, leases.client.ttl);
        Self {
            leases,
            name,
            mode,
            ttl,
            wait: None,
            max_hold: None,
            grace: Duration::ZERO,
            label: None,
            permits: None,
            access: PhantomData,
        }
    }

    /// Takes the lock as a reader, beside other readers. Readers and writers are served in order of
    /// arrival, so neither starves. A reader's handle has no write methods.
    ///
    /// ```
    /// # async fn example(locks: leasehold::Locks, store: leasehold::MemoryStore) -> leasehold::Result<()> {
    /// let prices = locks.lock("prices").shared().claim(&store).await?;
    /// prices.get("tea").await?;
    /// # Ok(()) }
    /// ```
    ///
    /// ```compile_fail,E0599
    /// # async fn example(locks: leasehold::Locks, store: leasehold::MemoryStore) -> leasehold::Result<()> {
    /// let prices = locks.lock("prices").shared().claim(&store).await?;
    /// prices.put("tea", "3").await?; // does not compile
    /// # Ok(()) }
    /// ```
    pub fn shared(self) -> Acquire<ReadOnly> {
        let Self { leases, name, ttl, wait, max_hold, grace, label, permits, .. } = self;
        Acquire {
            leases,
            name,
            mode: Mode::Reader,
            ttl,
            wait,
            max_hold,
            grace,
            label,
            permits,
            access: PhantomData,
        }
    }

    /// Takes one of `permits` permits, 1 to 1,000, in order of arrival. Each is a numbered slot with a
    /// fence and keys of its own, so a store admits at most that many holders.
    ///
    /// While anyone holds or waits for a permit, asking with another number fails with `Invalid`, and
    /// asking for the plain lock waits.
    pub fn permits(mut self, permits: u32) -> Self {
        self.permits = Some(permits);
        self
    }
}

impl<A> Acquire<A> {
    /// How long the lock stays taken after its holder dies: 100 ms to 24 h.
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.ttl = ttl;
        self
    }

    /// How long to wait for other holders. Zero tries once. By default there is no limit.
    pub fn wait(mut self, timeout: Duration) -> Self {
        self.wait = Some(timeout);
        self
    }

    /// Ends the lease this long after the grant, so that a holder that hangs cannot keep it.
    pub fn max_hold(mut self, timeout: Duration) -> Self {
        self.max_hold = Some(timeout);
        self
    }

    /// How long the lease goes on after an operator has [asked](crate::Locks::ask_to_stop) its holder to
    /// stop. Wait for that with [`Guard::asked_to_stop`]. By default it ends at once.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.grace = grace;
        self
    }

    /// Names this holder in [`Locks::status`](crate::Locks::status).
    pub fn label(mut self, label: impl AsRef<str>) -> Self {
        self.label = Some(label.as_ref().into());
        self
    }

    pub(crate) fn holder_label(&self) -> &Arc<str> {
        self.label.as_ref().unwrap_or(&self.leases.client.label)
    }

    pub(crate) fn name(&self) -> Result<&Name> {
        self.name.as_ref().map_err(Error::clone)
    }

    /// The wait begins now.
    pub(crate) fn waiter(&self) -> Waiter {
        Waiter::new(self.wait)
    }

    pub(crate) fn checked(&self) -> Result<(&Name, Settings)> {
        if let Some(label) = &self.label {
            check_text("label", label)?;
        }
        if self.max_hold == Some(Duration::ZERO) {
            return Err(Error::invalid(
                "a maximum hold time of 0 ends the lease at once: raise it",
            ));
        }
        let name = self.name()?;
        let settings = Settings {
            mode: self.mode,
            ttl: check_ttl(self.ttl)?,
            max_hold: self.max_hold,
            grace: self.grace,
            label: Arc::clone(self.holder_label()),
            is_metered: true,
            permits: None,
            kin: None,
        };
        Ok((name, settings))
    }

    pub(crate) async fn acquire(&self, slot: Option<u32>, waiter: &Waiter) -> Result<Guard> {
        let (leases, (name, settings), wait) = (&self.leases, self.checked()?, Wait::begin());
        wait.end(match self.permits {
            None => leases.acquire_noted(name, &settings, waiter).await,
            Some(permits) => {
                let semaphore = Semaphore { leases, name, settings, permits, guess: slot, waiter };
                Box::pin(semaphore.acquire()).await
            }
        })
    }
}

impl<A: 'static> IntoFuture for Acquire<A> {
    type Output = Result<Guard>;
    type IntoFuture = BoxFuture<'static, Result<Guard>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.acquire(None, &self.waiter()).await })
    }
}

impl<A> std::fmt::Debug for Acquire<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Acquire").field("name", &self.name).finish_non_exhaustive()
    }
}
