//! Asking for a lock, and waiting in its queue.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::time::{Instant, timeout, timeout_at};
use tracing::Instrument;

use super::client::Client;
use super::entry::Entry;
use super::hold::Hold;
use super::permits;
use super::timing::{Term, check_ttl};
use crate::adapter::{Attempt, Request};
use crate::meter::Wait;
use crate::name::check_text;
use crate::{
    Error, ErrorKind, Fence, Fenced, Guard, Mode, Name, Owner, ReadOnly, ReadWrite, Result, Store,
    Token,
};

/// One raised floor is enough unless the backend goes backwards again meanwhile.
pub(super) const MAX_CLAIMS: u32 = 5;
/// How often one lock may be lost during the wait for another before that is reported.
pub(super) const MAX_ROUNDS: u32 = 5;
/// How often a grant may arrive too late to be used before the server counts as too slow.
const MAX_LATE_GRANTS: u32 = 5;
/// How long a waiter that gives up waits for its entry to go, so that its next try does not meet it.
pub(super) const LEAVE_WITHIN: Duration = Duration::from_millis(250);

/// A request for a lock. Await it for a [`Guard`], or [claim](Acquire::claim) a store with it.
///
/// # Errors
/// `Busy` if the wait runs out. `Unavailable` if the backend is out of reach for longer than the
/// [timeout](crate::LocksBuilder::timeout). `Closed` after a
/// [shutdown](crate::Locks::shutdown). `Denied` and `Invalid` as their names say.
///
/// # Cancel safety
/// Dropping the future at any point leaves the queue, or releases the lock, in the background.
/// Poll it or drop it: one that is left lying can hold up other acquisitions.
#[derive(Clone)]
#[must_use = "a lock is not asked for until this is awaited"]
pub struct Acquire<A = ReadWrite> {
    client: Arc<Client>,
    name: Result<Name>,
    mode: Mode,
    ttl: Duration,
    wait: Option<Duration>,
    max_hold: Option<Duration>,
    label: Option<Arc<str>>,
    permits: Option<u32>,
    access: PhantomData<fn() -> A>,
}

impl Acquire {
    pub(super) fn new(client: Arc<Client>, name: Result<Name>) -> Self {
        let (mode, ttl) = (Mode::Writer, client.ttl);
        Self {
            client,
            name,
            mode,
            ttl,
            wait: None,
            max_hold: None,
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
        let Self { client, name, ttl, wait, max_hold, label, permits, .. } = self;
        Acquire {
            client,
            name,
            mode: Mode::Reader,
            ttl,
            wait,
            max_hold,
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
    pub fn wait(mut self, limit: Duration) -> Self {
        self.wait = Some(limit);
        self
    }

    /// Ends the lease this long after the grant, so that a holder that hangs cannot keep it.
    pub fn max_hold(mut self, limit: Duration) -> Self {
        self.max_hold = Some(limit);
        self
    }

    /// Names this holder in [`Locks::status`](crate::Locks::status).
    pub fn label(mut self, label: impl AsRef<str>) -> Self {
        self.label = Some(label.as_ref().into());
        self
    }

    /// Acquires the lock and claims it at `store`, shutting out all earlier holders.
    ///
    /// If the backend has gone backwards, this raises its floor and acquires again.
    ///
    /// # Errors
    /// Those of [`Acquire`], and those of the store. The lock is not held after an error.
    ///
    /// # Cancel safety
    /// As for [`Acquire`].
    pub async fn claim<S: Store + Clone>(self, store: &S) -> Result<Fenced<S, A>> {
        let give_up = self.give_up();
        let (mut claims, mut slot) = (1, None);
        loop {
            let guard = self.acquire(slot, give_up).await?;
            // A refusal may raise the floor of this permit's slot alone, so the next try returns to it.
            slot = guard.permit();
            match guard.claim_as(store).await {
                Err(error) if error.kind() == ErrorKind::Fenced && claims < MAX_CLAIMS => {
                    claims += 1
                }
                result => return result,
            }
        }
    }

    pub(super) fn give_up(&self) -> Option<Instant> {
        self.wait.and_then(|wait| Instant::now().checked_add(wait))
    }

    pub(super) fn target(&self) -> Result<Target> {
        if let Some(label) = &self.label {
            check_text("label", label)?;
        }
        if self.max_hold == Some(Duration::ZERO) {
            return Err(Error::invalid(
                "a maximum hold time of 0 ends the lease at once: raise it",
            ));
        }
        Ok(Target {
            client: Arc::clone(&self.client),
            name: self.name.clone()?,
            mode: self.mode,
            ttl: check_ttl(self.ttl)?,
            max_hold: self.max_hold,
            label: Arc::clone(self.label.as_ref().unwrap_or(&self.client.label)),
            is_metered: true,
        })
    }

    async fn acquire(&self, slot: Option<u32>, give_up: Option<Instant>) -> Result<Guard> {
        let (target, wait) = (self.target()?, Wait::begin());
        wait.end(match self.permits {
            None => target.acquire(give_up).await,
            Some(count) => Box::pin(permits::acquire(&target, count, slot, give_up)).await,
        })
    }
}

/// One plain lock to take, with its settings checked.
#[derive(Clone)]
pub(super) struct Target {
    pub(super) client: Arc<Client>,
    pub(super) name: Name,
    pub(super) mode: Mode,
    pub(super) ttl: Duration,
    pub(super) max_hold: Option<Duration>,
    pub(super) label: Arc<str>,
    /// False for the locks that a semaphore takes beside a permit, which users do not see.
    pub(super) is_metered: bool,
}

pub(super) fn busy(name: &Name) -> Error {
    Error::new(ErrorKind::Busy, format!("{name:?} is held by someone else"))
}

impl Target {
    /// Tries once even if `give_up` has passed.
    pub(super) async fn acquire(&self, give_up: Option<Instant>) -> Result<Guard> {
        let request = Request {
            keyspace: self.client.keyspace.clone(),
            name: self.name.clone(),
            mode: self.mode,
            owner: Owner::random(),
            ttl: self.ttl,
            label: Arc::clone(&self.label),
            queue: give_up.is_none_or(|give_up| Instant::now() < give_up),
        };
        let runtime = Handle::try_current()
            .map_err(|_| Error::invalid("leasehold needs a tokio runtime: call it inside one"))?;
        let (name, owner, ttl) = (request.name.clone(), request.owner, request.ttl);
        let span = tracing::info_span!("leasehold.acquire", %name, token = tracing::field::Empty);
        let ticket = self.client.backend.ticket(request);
        let mut entry =
            Entry::new(Arc::clone(&self.client), runtime.clone(), Arc::clone(&ticket), ttl);

        let Some((token, term)) = await_grant(&mut entry, give_up).instrument(span.clone()).await?
        else {
            if let Some(leaving) = entry.release_in_background() {
                let _ = timeout(LEAVE_WITHIN, leaving).await;
            }
            return Err(busy(&name));
        };
        span.record("token", token.get());
        let fence =
            Fence::new(self.client.keyspace.namespace().clone(), name, self.mode, token, owner);
        let hold = Hold::new(fence, ticket, runtime, term, self);
        let guard = Guard::new(Arc::clone(&self.client), hold);
        // A shutdown that has looked at the keepers already has missed this guard.
        let guard = self.client.check_open().map(|()| guard);
        entry.hand_over();
        guard
    }
}

/// Keeps `entry` in the queue until it holds the lock with most of a lease left, or until `give_up`.
async fn await_grant(entry: &mut Entry, give_up: Option<Instant>) -> Result<Option<(Token, Term)>> {
    let gave_up = || give_up.is_some_and(|give_up| Instant::now() >= give_up);
    let mut late_grants = 0;
    while late_grants < MAX_LATE_GRANTS {
        let (token, term) = match entry.acquire().await? {
            Attempt::Held { token, term } => (token, term),
            Attempt::Queued { term, recheck } if !gave_up() => {
                let recheck = recheck.and_then(|recheck| Instant::now().checked_add(recheck));
                let until =
                    [recheck, give_up].into_iter().flatten().fold(term.renew_at(), Ord::min);
                match timeout_at(until, entry.woken()).await {
                    Ok(Some(token)) => (token, term),
                    Err(_) if gave_up() => return Ok(None),
                    _ => continue,
                }
            }
            Attempt::Queued { .. } | Attempt::Busy => return Ok(None),
        };
        if term.is_fresh(Instant::now()) {
            return Ok(Some((token, term)));
        }
        late_grants += 1;
    }
    let message = "the backend needs more than half of the TTL to answer: raise the TTL";
    Err(Error::new(ErrorKind::Unavailable, message))
}

impl<A: 'static> IntoFuture for Acquire<A> {
    type Output = Result<Guard>;
    type IntoFuture = BoxFuture<'static, Result<Guard>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.acquire(None, self.give_up()).await })
    }
}

impl<A> std::fmt::Debug for Acquire<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Acquire").field("name", &self.name).finish_non_exhaustive()
    }
}
