//! One acquisition on etcd, from its key in the queue to its release.

mod acquire;
mod member;

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{Attempt, Member, Request, Term, Ticket, async_trait};
use leasehold::{Error, ErrorKind, Result, Token};
use parking_lot::Mutex;
use tokio::time::Instant;

use self::member::Membership;
use super::entry;
use super::lease::Lease;
use super::lease_groups::Seat;
use super::queue_copy::Position;
use super::queue_key::{Landing, QueueKey};
use super::queue_watch::Follower;
use super::space::Space;

pub(super) struct EtcdTicket {
    space: Arc<Space>,
    request: Arc<Request>,
    state: Mutex<State>,
    /// For as long as there may be a key.
    seat: Mutex<Option<Arc<Seat>>>,
    /// Two acquires at once would each put a key.
    acquiring: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    key: Option<(Arc<Lease>, QueueKey)>,
    /// Only while it waits, for the lock or for a slot.
    follower: Option<Arc<Follower>>,
    membership: Option<Box<Membership>>,
    /// Is released by the first acquire.
    predecessor: Option<Arc<EtcdTicket>>,
    /// The lease answers for the key now, and frees its number.
    orphaned: bool,
    is_asked_to_stop: bool,
}

impl EtcdTicket {
    pub(super) fn new(space: Arc<Space>, request: Request) -> Self {
        let request = Arc::new(request);
        let (state, seat, acquiring) = Default::default();
        Self { space, request, state, seat, acquiring }
    }

    fn key(&self) -> Option<(Arc<Lease>, QueueKey)> {
        self.state.lock().key.clone()
    }

    /// Records that there is no key, and never will be.
    fn clear(&self) {
        self.seat.lock().take();
        let State { key, orphaned, .. } = std::mem::take(&mut *self.state.lock());
        key.filter(|_| !orphaned).inspect(|(lease, key)| lease.free_number(key.name(), key.number));
    }

    /// Keeps other locks' renewals from keeping this key alive.
    fn orphan(&self) {
        let mut state = self.state.lock();
        if let Some((lease, key)) = state.key.clone().filter(|_| !state.orphaned) {
            state.orphaned = true;
            lease.adopt_orphan(key);
        }
    }

    /// The create revision of its key, and when that became known.
    fn landed(&self) -> Option<(i64, Instant)> {
        match self.state.lock().key.as_ref()?.1.landing {
            Landing::Known { revision, at } => Some((revision, at)),
            _ => None,
        }
    }

    fn follower(&self) -> Option<Arc<Follower>> {
        self.state.lock().follower.clone()
    }

    fn position(&self) -> Option<Position> {
        let (revision, at) = self.landed()?;
        Some(self.follower()?.position(revision, at))
    }

    /// Waits for as long as the watch shows one of these positions, and gives the token if it then holds.
    async fn await_grant(&self, while_at: &[Position]) -> Option<Token> {
        let follower = self.follower()?;
        while while_at.contains(&self.position()?) {
            follower.changed().await;
        }
        self.position().filter(|position| *position == Position::Holds)?;
        self.state.lock().follower.take_if(|_| self.request.permits.is_none());
        self.queued_token()
    }
}

#[async_trait]
impl Ticket for EtcdTicket {
    async fn acquire(&self, timeout: Duration) -> Result<Attempt> {
        self.enter_queue(timeout).await
    }

    async fn woken(&self) -> Option<Token> {
        self.await_grant(&[Position::Unseen, Position::Waits]).await
    }

    fn queued_token(&self) -> Option<Token> {
        let (_, key) = self.key()?;
        let Landing::Known { revision, .. } = key.landing else { return None };
        entry::token(revision, key.offset).ok()
    }

    async fn renew(&self, timeout: Duration) -> Result<Option<Term>> {
        let (space, Some((lease, key))) = (&self.space, self.key()) else { return Ok(None) };
        let term = lease.extend(space, timeout).await?;
        let puts = key.puts(space, &lease, timeout).await?;
        if puts.is_none() || lease.predates_rollback(space) {
            return Ok(None);
        }
        self.state.lock().is_asked_to_stop = puts > Some(1);
        if term.is_none() {
            space.cluster.move_on();
            return Err(Error::new(
                ErrorKind::Unavailable,
                "an etcd member denies a lease whose key exists",
            ));
        }
        Ok(term)
    }

    fn is_asked_to_stop(&self) -> bool {
        self.state.lock().is_asked_to_stop
    }

    async fn release(&self, timeout: Duration) -> Result<bool> {
        let Some((lease, key)) = self.key() else { return Ok(false) };
        let found =
            key.remove(&self.space, &lease, timeout).await.inspect_err(|_| self.orphan())?;
        self.clear();
        Ok(found)
    }

    fn followed_by(self: Arc<Self>, request: &Request) -> Option<Arc<dyn Ticket>> {
        // A single try would have to know that the queue is empty but for this key.
        self.landed().filter(|_| request.queue)?;
        let next = Self::new(Arc::clone(&self.space), request.clone());
        next.state.lock().predecessor = Some(self);
        Some(Arc::new(next))
    }

    fn member(self: Arc<Self>) -> Option<Arc<dyn Member>> {
        self.request.permits.map(|_| self as _)
    }
}

impl Drop for EtcdTicket {
    fn drop(&mut self) {
        self.orphan();
    }
}
