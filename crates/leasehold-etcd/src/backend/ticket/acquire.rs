//! Puts a ticket's key in the queue, or finds the key that an earlier attempt put.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use etcd_client::{KeyValue, TxnResponse};
use leasehold::adapter::{Attempt, Request};
use leasehold::{Error, ErrorKind, Mode, Result};
use tokio::time::{self, Instant};

use super::{EtcdTicket, State};
use crate::backend::entry::{self, holders, queue_prefix, refuse_own_keys};
use crate::backend::lease::Lease;
use crate::backend::ops::{Op, Premise, Reply};
use crate::backend::queue_copy::Position;
use crate::backend::queue_key::{Joining, Landing, QueueKey};
use crate::backend::queue_watch::LONG_QUEUE;
use crate::batch::{together_or_alone, unreadable};
use crate::errors::Cause;
use crate::keys::{gets, revision};

/// How often one attempt follows a changed offset, acquire epoch or lease before it leaves that to
/// a retry.
const MAX_RESENDS: usize = 4;

/// With this many other keys of one client in a queue, its acquires would hold up those of other names.
const CROWD: usize = 2;
/// How long a reader waits for the watch to show its key, before it reads the queue.
const SEEN_WITHIN: Duration = Duration::from_secs(1);

impl EtcdTicket {
    pub(super) async fn enter_queue(&self, timeout: Duration) -> Result<Attempt> {
        let _acquiring = self.acquiring.lock().await;
        let predecessor = self.state.lock().predecessor.take();
        self.space.cluster.check_layout(&self.space.layout, true, timeout).await?;
        if let Some((lease, key)) = self.key()
            && let Some(attempt) = Box::pin(self.resume(lease, key, timeout)).await?
        {
            return Ok(attempt);
        }
        for _ in 0..MAX_RESENDS {
            if let Some(attempt) = self.join(predecessor.as_deref(), timeout).await? {
                return Ok(attempt);
            }
        }
        Err(Error::new(ErrorKind::Unavailable, "etcd's lease or token offset keeps changing"))
    }

    /// Goes on with the key of an earlier attempt. `None` if there is none any more.
    async fn resume(
        &self,
        lease: Arc<Lease>,
        key: QueueKey,
        timeout: Duration,
    ) -> Result<Option<Attempt>> {
        let space = &self.space;
        if let Landing::Unknown { epoch } = key.landing {
            lease.end_epoch(space, epoch, timeout).await?;
        }
        let term = lease.extend(space, timeout).await?;
        if let (Some(term), Some(Position::Unseen | Position::Waits)) = (term, self.position())
            && space.watches.length_of(&key.queue()) > LONG_QUEUE
        {
            return Ok(Some(Attempt::Queued { term, recheck: None }));
        }
        if term.is_some() {
            return self.look_up(&lease, key, timeout).await;
        }
        key.remove(space, &lease, timeout).await?;
        self.clear();
        Ok(None)
    }

    async fn look_up(
        &self,
        lease: &Arc<Lease>,
        key: QueueKey,
        timeout: Duration,
    ) -> Result<Option<Attempt>> {
        let queue = self.space.lookups.queue(key.queue(), timeout).await?.keys;
        let attempt = self.land_in(lease, key, queue);
        if attempt.is_none() {
            self.clear();
        }
        attempt.transpose()
    }

    /// Puts a new key. `None` if that has to be tried again on a changed premise.
    async fn join(&self, predecessor: Option<&Self>, timeout: Duration) -> Result<Option<Attempt>> {
        let (space, Request { keyspace, name, ttl, .. }) = (&self.space, &*self.request);
        let queue = queue_prefix(keyspace, name);
        refuse_own_keys(&queue, &space.key_prefix, name)?;
        let seat = Arc::clone(self.seat.lock().get_or_insert_with(|| Arc::new(space.seat(*ttl))));
        let lease = seat.lease(space, timeout).await?;
        let premise = Premise {
            lease: lease.id,
            epoch: lease.epoch(),
            offset: space.offset.load(Ordering::Relaxed),
        };
        let (number, others) = lease.take_number(name);
        let key = QueueKey {
            request: Arc::clone(&self.request),
            number: Some(number),
            offset: premise.offset,
            landing: Landing::Unknown { epoch: premise.epoch },
        };
        let (joining, earlier) = (self.joining(&queue, others), predecessor.and_then(Self::key));
        let op = || {
            let op = match &earlier {
                Some((its_lease, its_key)) => {
                    key.acquire_after(&lease, joining, (its_lease, its_key))
                }
                None => key.acquire(&lease, joining),
            };
            Op { premise: Some(premise), ..op }
        };
        self.state.lock().key = Some((Arc::clone(&lease), key.clone()));

        let reply = match others {
            ..CROWD => together_or_alone(&space.acquires, op, timeout).await,
            _ => Box::pin(together_or_alone(&space.crowds, op, timeout)).await,
        };
        let unapplied = match reply {
            Ok(Reply::Applied(response)) => {
                if let (Some((its_lease, its_key)), true) = (&earlier, response.succeeded()) {
                    its_key.was_deleted(its_lease, its_key.number, revision(&response));
                }
                predecessor.inspect(|predecessor| predecessor.clear());
                match joining {
                    Joining::Blindly => {
                        return Box::pin(self.land_blindly(&lease, key, &response, timeout)).await;
                    }
                    _ if response.succeeded() && earlier.is_none() => {
                        let attempt = self.land(&lease, key, None, revision(&response), true);
                        self.saw_no_members();
                        return attempt.map(Some);
                    }
                    Joining::Never => Ok(Some(Attempt::Busy)),
                    Joining::AndRead => {
                        let [queue] = gets(&response)?;
                        return self.land_in(&lease, key, queue).ok_or_else(unreadable)?.map(Some);
                    }
                }
            }
            Ok(Reply::Outdated(premise)) => {
                lease.saw_epoch(premise.epoch);
                space.offset.store(premise.offset, Ordering::Relaxed);
                Ok(None)
            }
            Err(error) if Cause::of(&error) == Some(Cause::LeaseNotFound) => {
                lease.retire();
                Ok(None)
            }
            Err(error)
                if error.kind() == ErrorKind::Indeterminate
                    && Cause::of(&error) == Some(Cause::SpaceExceeded) =>
            {
                self.state.lock().key =
                    Some((lease, QueueKey { landing: Landing::Uncertain, ..key }));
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

    /// `others` is how many keys this client has in the queue, or is about to put.
    fn joining(&self, queue: &str, others: usize) -> Joining {
        let watched = self.space.watches.length_of(queue);
        match self.request.mode {
            Mode::Writer if !self.request.queue => Joining::Never,
            Mode::Writer if watched >= 2 => Joining::Blindly,
            _ if watched.max(others) > LONG_QUEUE => Joining::Blindly,
            _ => Joining::AndRead,
        }
    }

    /// A reader may well hold, and its caller may not wait, so it finds out before it answers.
    async fn land_blindly(
        &self,
        lease: &Arc<Lease>,
        key: QueueKey,
        response: &TxnResponse,
        timeout: Duration,
    ) -> Result<Option<Attempt>> {
        let queued = self.land(lease, key.clone(), key.number, revision(response), false)?;
        if self.request.mode == Mode::Writer {
            return Ok(Some(queued));
        }
        self.follow(&key);
        let seen = time::timeout(timeout.min(SEEN_WITHIN), self.await_grant(&[Position::Unseen]));
        match seen.await {
            Ok(Some(token)) => Ok(Some(Attempt::Held { token, term: lease.term() })),
            _ if self.position() == Some(Position::Waits) => Ok(Some(queued)),
            _ => self.look_up(lease, key, timeout).await,
        }
    }

    fn follow(&self, key: &QueueKey) {
        let follow =
            || Arc::new(self.space.watches.follow(&key.queue().into(), self.request.owner));
        self.state.lock().follower.get_or_insert_with(follow);
    }

    /// Records where the key landed, and starts to follow the queue unless it `holds`.
    fn land(
        &self,
        lease: &Arc<Lease>,
        mut key: QueueKey,
        number: Option<u32>,
        revision: i64,
        holds: bool,
    ) -> Result<Attempt> {
        let (token, term) = (entry::token(revision, key.offset), lease.term());
        if number.is_none() {
            lease.free_number(key.name(), key.number);
        }
        (key.number, key.landing) = (number, Landing::Known { revision, at: Instant::now() });
        *self.state.lock() =
            State { key: Some((Arc::clone(lease), key.clone())), ..State::default() };
        if !holds && self.request.queue {
            self.follow(&key);
        }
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
        key: QueueKey,
        queue: Vec<KeyValue>,
    ) -> Option<Result<Attempt>> {
        let (number, revision) = queue
            .iter()
            .find_map(|found| Some((key.recognize(lease, found)?, found.create_revision())))?;
        let (holders, waiters) = holders(queue);
        let holds = holders.iter().any(|found| key.recognize(lease, found).is_some());
        if holds && holders.len() + waiters.len() > LONG_QUEUE {
            // The watch stays for a moment, so that those who come next need not read.
            self.follow(&key);
        }
        let attempt = self.land(lease, key, number, revision, holds);
        if holds {
            self.saw_members(&holders);
        }
        Some(attempt)
    }
}
