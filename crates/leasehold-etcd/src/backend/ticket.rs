//! One acquisition on etcd.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use etcd_client::KeyValue;
use leasehold::adapter::{Attempt, Request, Term, Ticket, async_trait};
use leasehold::{Error, ErrorKind, Mode, Result, Token};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Space;
use super::entry::{self, holders, queue_prefix, refuse_own_keys};
use super::lease::Lease;
use super::mirror::{Follower, Standing};
use super::place::{Joining, Landing, Place};
use super::steps::{Premise, Reply, Step};
use crate::errors::{is_lease_not_found, is_space_exceeded};
use crate::keys::gets;

/// How often one attempt follows a changed offset, gate or lease before it leaves that to a retry.
const MAX_RESENDS: usize = 4;

/// The waiters of a longer queue rely on its watch alone, since each reading it would cost its square.
const LONG_QUEUE: usize = 16;

pub(super) struct EtcdTicket {
    space: Arc<Space>,
    request: Arc<Request>,
    state: Mutex<State>,
    /// Two acquires at once would each put a key.
    acquiring: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    placed: Option<(Arc<Lease>, Place)>,
    /// Only while it waits.
    follower: Option<Arc<Follower>>,
    /// The lease answers for the key now, and frees its number.
    orphaned: bool,
}

impl EtcdTicket {
    pub(super) fn new(space: Arc<Space>, request: Request) -> Self {
        let request = Arc::new(request);
        Self { space, request, state: Mutex::default(), acquiring: Default::default() }
    }

    fn placed(&self) -> Option<(Arc<Lease>, Place)> {
        self.state.lock().placed.clone()
    }

    /// Records that there is no key, and never will be.
    fn clear(&self) {
        let State { placed, orphaned, .. } = std::mem::take(&mut *self.state.lock());
        placed
            .filter(|_| !orphaned)
            .inspect(|(lease, place)| lease.free_number(place.name(), place.number));
    }

    /// Keeps other locks' renewals from keeping this key alive.
    fn orphan(&self) {
        let mut state = self.state.lock();
        if let Some((lease, place)) = state.placed.clone().filter(|_| !state.orphaned) {
            state.orphaned = true;
            lease.adopt_orphan(place);
        }
    }

    /// Records where the key landed, and starts to follow the queue unless it `holds`.
    fn land(
        &self,
        lease: &Arc<Lease>,
        mut place: Place,
        number: Option<u32>,
        revision: i64,
        holds: bool,
    ) -> Result<Attempt> {
        let (token, term) = (entry::token(revision, place.offset), lease.term());
        if number.is_none() {
            lease.free_number(place.name(), place.number);
        }
        (place.number, place.landing) = (number, Landing::Known { revision, at: Instant::now() });
        let follow =
            || Arc::new(self.space.mirrors.follow(&place.queue().into(), self.request.owner));
        let follower = (!holds && self.request.queue).then(follow);
        *self.state.lock() =
            State { placed: Some((Arc::clone(lease), place)), follower, orphaned: false };
        token.map(|token| {
            if holds {
                Attempt::Held { token, term }
            } else {
                Attempt::Queued { term, recheck: None }
            }
        })
    }

    /// `None` if the key is not in `queue`.
    fn land_in(
        &self,
        lease: &Arc<Lease>,
        place: Place,
        queue: Vec<KeyValue>,
    ) -> Option<Result<Attempt>> {
        let (number, revision) = queue
            .iter()
            .find_map(|found| Some((place.recognize(lease, found)?, found.create_revision())))?;
        let holds = holders(queue).0.iter().any(|found| place.recognize(lease, found).is_some());
        Some(self.land(lease, place, number, revision, holds))
    }

    /// Goes on with the key of an earlier attempt. `None` if there is none any more.
    async fn resume(
        &self,
        lease: Arc<Lease>,
        place: Place,
        limit: Duration,
    ) -> Result<Option<Attempt>> {
        let space = &self.space;
        if let Landing::Unknown { gate } = place.landing {
            lease.close_gate(space, gate, limit).await?;
        }
        let term = lease.extend(space, limit).await?;
        if let (Some(term), Some(Standing::Waits)) = (term, self.standing())
            && space.mirrors.length_of(&place.queue()) > LONG_QUEUE
        {
            return Ok(Some(Attempt::Queued { term, recheck: None }));
        }
        if term.is_some() {
            let queue = space.lookups.queue(place.queue(), limit).await?.keys;
            if let Some(attempt) = self.land_in(&lease, place, queue) {
                return attempt.map(Some);
            }
        } else {
            place.remove(space, &lease, limit).await?;
        }
        self.clear();
        Ok(None)
    }

    fn standing(&self) -> Option<Standing> {
        let state = self.state.lock();
        let Landing::Known { revision, at } = state.placed.as_ref()?.1.landing else { return None };
        Some(state.follower.as_ref()?.standing(revision, at))
    }

    fn joining(&self, queue: &str) -> Joining {
        match self.request.queue {
            true if self.space.mirrors.length_of(queue) >= 2 => Joining::Blindly,
            // A reader can only tell whether it holds by looking at who is ahead.
            false if self.request.mode == Mode::Writer => Joining::Never,
            _ => Joining::AndRead,
        }
    }

    /// Puts a new key. `None` if that has to be tried again on a changed premise.
    async fn join(&self, limit: Duration) -> Result<Option<Attempt>> {
        let (space, Request { keyspace, name, ttl, .. }) = (&self.space, &*self.request);
        let queue = queue_prefix(keyspace, name);
        refuse_own_keys(&queue, &space.key_prefix, name)?;
        let lease = space.lease(*ttl, limit).await?;
        let premise = Premise {
            lease: lease.id,
            gate: lease.gate(),
            offset: space.offset.load(Ordering::Relaxed),
        };
        let place = Place {
            request: Arc::clone(&self.request),
            number: Some(lease.take_number(name)),
            offset: premise.offset,
            landing: Landing::Unknown { gate: premise.gate },
        };
        let joining = self.joining(&queue);
        let step = Step {
            name: name.clone(),
            premise: Some(premise),
            txn: place.acquire_txn(&lease, joining),
        };
        self.state.lock().placed = Some((Arc::clone(&lease), place.clone()));

        let unapplied = match space.acquires.call(step, limit).await {
            Ok(Reply::Applied { revision, response }) => match (joining, response.succeeded()) {
                (Joining::Blindly, _) => {
                    return self
                        .land(&lease, place.clone(), place.number, revision, false)
                        .map(Some);
                }
                (_, true) => return self.land(&lease, place, None, revision, true).map(Some),
                (Joining::Never, false) => Ok(Some(Attempt::Busy)),
                (Joining::AndRead, false) => {
                    let [queue] = gets(&response)?;
                    let attempt = self.land_in(&lease, place, queue);
                    return attempt
                        .ok_or_else(|| Error::unreadable("a reply from etcd"))?
                        .map(Some);
                }
            },
            Ok(Reply::Outdated(premise)) => {
                lease.saw_gate(premise.gate);
                space.offset.store(premise.offset, Ordering::Relaxed);
                Ok(None)
            }
            Err(error) if is_lease_not_found(&error) => {
                lease.retire();
                Ok(None)
            }
            Err(error) if is_space_exceeded(&error) => {
                self.state.lock().placed =
                    Some((lease, Place { landing: Landing::Uncertain, ..place }));
                return Err(error);
            }
            Err(error)
                if matches!(error.kind(), ErrorKind::Indeterminate | ErrorKind::Incompatible) =>
            {
                return Err(error);
            }
            Err(error) => Err(error),
        };
        self.clear();
        unapplied
    }
}

#[async_trait]
impl Ticket for EtcdTicket {
    async fn acquire(&self, limit: Duration) -> Result<Attempt> {
        let _acquiring = self.acquiring.lock().await;
        self.space.cluster.check_layout(&self.space.layout, true, limit).await?;
        if let Some((lease, place)) = self.placed()
            && let Some(attempt) = Box::pin(self.resume(lease, place, limit)).await?
        {
            return Ok(attempt);
        }
        for _ in 0..MAX_RESENDS {
            if let Some(attempt) = self.join(limit).await? {
                return Ok(attempt);
            }
        }
        Err(Error::new(ErrorKind::Unavailable, "etcd's lease or token offset keeps changing"))
    }

    async fn woken(&self) -> Option<Token> {
        let follower = self.state.lock().follower.clone()?;
        while self.standing()? == Standing::Waits {
            follower.changed().await;
        }
        let (_, place) = self.placed()?;
        let (Standing::Holds, Landing::Known { revision, .. }) = (self.standing()?, place.landing)
        else {
            return None;
        };
        self.state.lock().follower = None;
        entry::token(revision, place.offset).ok()
    }

    fn queued_token(&self) -> Option<Token> {
        let (_, place) = self.placed()?;
        let Landing::Known { revision, .. } = place.landing else { return None };
        entry::token(revision, place.offset).ok()
    }

    async fn renew(&self, limit: Duration) -> Result<Option<Term>> {
        let (space, Some((lease, place))) = (&self.space, self.placed()) else { return Ok(None) };
        let term = lease.extend(space, limit).await?;
        if !place.exists(space, &lease, limit).await? || lease.predates_rollback(space) {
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

    async fn release(&self, limit: Duration) -> Result<bool> {
        let Some((lease, place)) = self.placed() else { return Ok(false) };
        let found =
            place.remove(&self.space, &lease, limit).await.inspect_err(|_| self.orphan())?;
        self.clear();
        Ok(found)
    }
}

impl Drop for EtcdTicket {
    fn drop(&mut self) {
        self.orphan();
    }
}
