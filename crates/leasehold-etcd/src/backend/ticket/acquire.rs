//! Puts a ticket's key in the queue, or finds the key that an earlier attempt put.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use etcd_client::KeyValue;
use leasehold::adapter::{Attempt, Request};
use leasehold::{Error, ErrorKind, Mode, Result};
use tokio::time::Instant;

use super::{EtcdTicket, State};
use crate::backend::entry::{self, holders, queue_prefix, refuse_own_keys};
use crate::backend::lease::Lease;
use crate::backend::ops::{Op, Premise, Reply};
use crate::backend::queue_key::{Joining, Landing, QueueKey};
use crate::backend::queue_watch::Position;
use crate::errors::Cause;
use crate::keys::gets;

/// How often one attempt follows a changed offset, acquire epoch or lease before it leaves that to
/// a retry.
const MAX_RESENDS: usize = 4;

/// The waiters of a longer queue rely on its watch alone, since each reading it would cost its square.
const LONG_QUEUE: usize = 16;

impl EtcdTicket {
    pub(super) async fn enter_queue(&self, timeout: Duration) -> Result<Attempt> {
        let _acquiring = self.acquiring.lock().await;
        self.space.cluster.check_layout(&self.space.layout, true, timeout).await?;
        if let Some((lease, key)) = self.key()
            && let Some(attempt) = Box::pin(self.resume(lease, key, timeout)).await?
        {
            return Ok(attempt);
        }
        for _ in 0..MAX_RESENDS {
            if let Some(attempt) = self.join(timeout).await? {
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
        if let (Some(term), Some(Position::Waits)) = (term, self.position())
            && space.watches.length_of(&key.queue()) > LONG_QUEUE
        {
            return Ok(Some(Attempt::Queued { term, recheck: None }));
        }
        if term.is_some() {
            let queue = space.lookups.queue(key.queue(), timeout).await?.keys;
            if let Some(attempt) = self.land_in(&lease, key, queue) {
                return attempt.map(Some);
            }
        } else {
            key.remove(space, &lease, timeout).await?;
        }
        self.clear();
        Ok(None)
    }

    /// Puts a new key. `None` if that has to be tried again on a changed premise.
    async fn join(&self, timeout: Duration) -> Result<Option<Attempt>> {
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
        let key = QueueKey {
            request: Arc::clone(&self.request),
            number: Some(lease.take_number(name)),
            offset: premise.offset,
            landing: Landing::Unknown { epoch: premise.epoch },
        };
        let joining = self.joining(&queue);
        let op = Op {
            name: name.clone(),
            premise: Some(premise),
            txn: key.acquire_txn(&lease, joining),
        };
        self.state.lock().key = Some((Arc::clone(&lease), key.clone()));

        let unapplied = match space.acquires.call(op, timeout).await {
            Ok(Reply::Applied { revision, response }) => match (joining, response.succeeded()) {
                (Joining::Blindly, _) => {
                    return self.land(&lease, key.clone(), key.number, revision, false).map(Some);
                }
                (_, true) => return self.land(&lease, key, None, revision, true).map(Some),
                (Joining::Never, false) => Ok(Some(Attempt::Busy)),
                (Joining::AndRead, false) => {
                    let [queue] = gets(&response)?;
                    let attempt = self.land_in(&lease, key, queue);
                    return attempt
                        .ok_or_else(|| Error::unreadable("a reply from etcd"))?
                        .map(Some);
                }
            },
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

    fn joining(&self, queue: &str) -> Joining {
        match self.request.queue {
            true if self.space.watches.length_of(queue) >= 2 => Joining::Blindly,
            // A reader can only tell whether it holds by looking at who is ahead.
            false if self.request.mode == Mode::Writer => Joining::Never,
            _ => Joining::AndRead,
        }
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
        let follow =
            || Arc::new(self.space.watches.follow(&key.queue().into(), self.request.owner));
        let follower = (!holds && self.request.queue).then(follow);
        *self.state.lock() =
            State { key: Some((Arc::clone(lease), key)), follower, orphaned: false };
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
        let holds = holders(queue).0.iter().any(|found| key.recognize(lease, found).is_some());
        Some(self.land(lease, key, number, revision, holds))
    }
}
