//! One acquisition on etcd, from its key in the queue to its release.

mod acquire;

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{Attempt, Request, Term, Ticket, async_trait};
use leasehold::{Error, ErrorKind, Result, Token};
use parking_lot::Mutex;

use super::entry;
use super::lease::Lease;
use super::lease_groups::Seat;
use super::queue_key::{Landing, QueueKey};
use super::queue_watch::{Follower, Position};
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
    /// Only while it waits.
    follower: Option<Arc<Follower>>,
    /// The lease answers for the key now, and frees its number.
    orphaned: bool,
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

    fn position(&self) -> Option<Position> {
        let state = self.state.lock();
        let Landing::Known { revision, at } = state.key.as_ref()?.1.landing else { return None };
        Some(state.follower.as_ref()?.position(revision, at))
    }
}

#[async_trait]
impl Ticket for EtcdTicket {
    async fn acquire(&self, timeout: Duration) -> Result<Attempt> {
        self.enter_queue(timeout).await
    }

    async fn woken(&self) -> Option<Token> {
        let follower = self.state.lock().follower.clone()?;
        while self.position()? == Position::Waits {
            follower.changed().await;
        }
        let (_, key) = self.key()?;
        let (Position::Holds, Landing::Known { revision, .. }) = (self.position()?, key.landing)
        else {
            return None;
        };
        self.state.lock().follower = None;
        entry::token(revision, key.offset).ok()
    }

    fn queued_token(&self) -> Option<Token> {
        let (_, key) = self.key()?;
        let Landing::Known { revision, .. } = key.landing else { return None };
        entry::token(revision, key.offset).ok()
    }

    async fn renew(&self, timeout: Duration) -> Result<Option<Term>> {
        let (space, Some((lease, key))) = (&self.space, self.key()) else { return Ok(None) };
        let term = lease.extend(space, timeout).await?;
        if !key.exists(space, &lease, timeout).await? || lease.predates_rollback(space) {
            return Ok(None);
        }
        if term.is_none() {
            space.cluster.move_on();
            return Err(Error::new(
                ErrorKind::Unavailable,
                "an etcd member denies a lease whose key exists",
            ));
        }
        Ok(term)
    }

    async fn release(&self, timeout: Duration) -> Result<bool> {
        let Some((lease, key)) = self.key() else { return Ok(false) };
        let found =
            key.remove(&self.space, &lease, timeout).await.inspect_err(|_| self.orphan())?;
        self.clear();
        Ok(found)
    }
}

impl Drop for EtcdTicket {
    fn drop(&mut self) {
        self.orphan();
    }
}
