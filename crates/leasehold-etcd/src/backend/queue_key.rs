//! Where a ticket's key is, or may be.

use std::sync::Arc;
use std::time::Duration;

use etcd_client::{Compare, CompareOp, GetOptions, KeyValue, PutOptions, TxnOp};
use leasehold::adapter::{Request, subject_of};
use leasehold::{Name, Result};
use tokio::time::Instant;

use super::deletion::Deletion;
use super::entry;
use super::lease::Lease;
use super::ops::{Op, Reply};
use super::space::Space;
use crate::batch::{together_or_alone, unreadable};
use crate::keys::revision;

/// A holder that found the queue empty has the key `0`, whatever its client, so that a name that
/// many processes use in turn leaves one deleted key behind. Others have `LEASE-NUMBER`.
#[derive(Clone)]
pub(super) struct QueueKey {
    /// The key's texts are made from this when needed, since a client may hold very many keys.
    pub(super) request: Arc<Request>,
    /// `None` for the key `0`.
    pub(super) number: Option<u32>,
    pub(super) offset: u64,
    pub(super) landing: Landing,
}

#[derive(Clone, Copy)]
pub(super) enum Landing {
    /// The acquire, sent in this acquire epoch, may have put either key or may still do so.
    Unknown {
        epoch: i64,
    },
    /// The acquire may have put either key, and is over. That spares ending the epoch, which is a
    /// put, and so fails while etcd is out of space.
    Uncertain,
    Known {
        revision: i64,
        at: Instant,
    },
}

/// What an acquire does when the queue is not empty.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Joining {
    Never,
    AndRead,
    /// The queue is being watched and is long, so nothing reads it.
    Blindly,
}

impl QueueKey {
    pub(super) fn name(&self) -> &Name {
        &self.request.name
    }

    pub(super) fn queue(&self) -> String {
        entry::queue_prefix(&self.request.keyspace, self.name())
    }

    /// Holds the owner, so comparing it tells our key from a later one of the same name.
    fn value(&self) -> String {
        entry::value(&self.request, self.offset)
    }

    fn key_for(&self, lease: &Lease, number: Option<u32>) -> String {
        match number {
            Some(number) => format!("{}{:x}-{number}", self.queue(), lease.id),
            None => self.queue() + "0",
        }
    }

    /// Succeeds if it takes an empty queue, or joins blindly.
    pub(super) fn acquire(&self, lease: &Lease, joining: Joining) -> Op {
        let op = Op { subject: subject_of(self.name()), ..Op::default() };
        if joining == Joining::Blindly {
            return Op { then: self.join(lease, joining), ..op };
        }
        let empty = Compare::create_revision(self.queue(), CompareOp::Equal, 0).with_prefix();
        let (then, or_else) = (vec![self.put(lease, None)], self.join(lease, joining));
        Op { when: vec![empty], then, or_else, ..op }
    }

    /// Succeeds if it deletes the `earlier` key, and joins either way. etcd compares before it deletes,
    /// and refuses to put a key that the same txn deletes, so this never takes the key `0`.
    pub(super) fn acquire_after(
        &self,
        lease: &Lease,
        joining: Joining,
        earlier: (&Lease, &Self),
    ) -> Op {
        let mut op = earlier.1.release(earlier.0, earlier.1.number);
        op.or_else = self.join(lease, joining);
        op.then.extend(self.join(lease, joining));
        op
    }

    fn join(&self, lease: &Lease, joining: Joining) -> Vec<TxnOp> {
        let read = || TxnOp::get(self.queue(), Some(GetOptions::new().with_prefix()));
        match joining {
            Joining::Never => Vec::new(),
            Joining::AndRead => vec![self.put(lease, self.number), read()],
            Joining::Blindly => vec![self.put(lease, self.number)],
        }
    }

    fn put(&self, lease: &Lease, number: Option<u32>) -> TxnOp {
        let on_lease = PutOptions::new().with_lease(lease.id);
        TxnOp::put(self.key_for(lease, number), self.value(), Some(on_lease))
    }

    /// The number of `found`, if it is this key.
    pub(super) fn recognize(&self, lease: &Lease, found: &KeyValue) -> Option<Option<u32>> {
        let is_key = |number: &Option<u32>| self.key_for(lease, *number).as_bytes() == found.key();
        [None, self.number]
            .into_iter()
            .find(is_key)
            .filter(|_| found.value() == self.value().as_bytes())
    }

    fn release(&self, lease: &Lease, number: Option<u32>) -> Op {
        let key = self.key_for(lease, number);
        let when = vec![Compare::value(key.as_str(), CompareOp::Equal, self.value())];
        let then = vec![TxnOp::delete(key, None)];
        Op { subject: subject_of(self.name()), releases: true, when, then, ..Op::default() }
    }

    pub(super) fn was_deleted(&self, lease: &Lease, number: Option<u32>, revision: i64) {
        let (key, value) = (self.key_for(lease, number), self.value());
        lease.saw_deletion(Deletion { key, value, revision });
    }

    async fn delete(
        &self,
        space: &Space,
        lease: &Lease,
        number: Option<u32>,
        timeout: Duration,
    ) -> Result<bool> {
        let release = together_or_alone(&space.releases, || self.release(lease, number), timeout);
        let Reply::Applied(response) = release.await? else { return Err(unreadable()) };
        if response.succeeded() {
            self.was_deleted(lease, number, revision(&response));
        }
        Ok(response.succeeded())
    }

    /// A linearizable read, so it also exposes a leader that acknowledges keepalives while cut off.
    /// How often the key has been put, if it exists.
    pub(super) async fn puts(
        &self,
        space: &Space,
        lease: &Lease,
        timeout: Duration,
    ) -> Result<Option<i64>> {
        let get = || vec![TxnOp::get(self.key_for(lease, self.number), None)];
        let found = together_or_alone(&space.renewals, get, timeout).await?.gets;
        let mut keys = found.iter().flat_map(|get| get.kvs());
        Ok(keys
            .find(|found| self.recognize(lease, found) == Some(self.number))
            .map(KeyValue::version))
    }

    /// Deletes the key for good, and tells whether it was there.
    pub(super) async fn remove(
        &self,
        space: &Arc<Space>,
        lease: &Arc<Lease>,
        timeout: Duration,
    ) -> Result<bool> {
        if let Landing::Unknown { epoch } = self.landing {
            Box::pin(lease.end_epoch(space, epoch, timeout)).await?;
        }
        let is_known = matches!(self.landing, Landing::Known { .. });
        let found = !is_known && self.delete(space, lease, None, timeout).await?;
        Ok(found || self.delete(space, lease, self.number, timeout).await?)
    }
}
