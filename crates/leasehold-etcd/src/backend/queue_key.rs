//! Where a ticket's key is, or may be.

use std::sync::Arc;
use std::time::Duration;

use etcd_client::{Compare, CompareOp, GetOptions, KeyValue, PutOptions, Txn, TxnOp, TxnResponse};
use leasehold::adapter::{Batcher, Request};
use leasehold::{Error, Name, Result};
use tokio::time::Instant;

use super::deletion::Deletion;
use super::entry;
use super::lease::Lease;
use super::ops::{Op, Ops, Reply};
use super::space::Space;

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

    pub(super) fn acquire_txn(&self, lease: &Lease, joining: Joining) -> Txn {
        let (queue, value) = (self.queue(), self.value());
        let put = |number| {
            TxnOp::put(
                self.key_for(lease, number),
                &*value,
                Some(PutOptions::new().with_lease(lease.id)),
            )
        };
        let if_empty = || {
            let empty = Compare::create_revision(&*queue, CompareOp::Equal, 0).with_prefix();
            Txn::new().when([empty]).and_then([put(None)])
        };
        match joining {
            Joining::Never => if_empty(),
            Joining::AndRead => if_empty().or_else([
                put(self.number),
                TxnOp::get(&*queue, Some(GetOptions::new().with_prefix())),
            ]),
            Joining::Blindly => Txn::new().and_then([put(self.number)]),
        }
    }

    /// The number of `found`, if it is this key.
    pub(super) fn recognize(&self, lease: &Lease, found: &KeyValue) -> Option<Option<u32>> {
        let is_key = |number: &Option<u32>| self.key_for(lease, *number).as_bytes() == found.key();
        [None, self.number]
            .into_iter()
            .find(is_key)
            .filter(|_| found.value() == self.value().as_bytes())
    }

    fn is_ours(&self, key: &str) -> Txn {
        Txn::new().when([Compare::value(key, CompareOp::Equal, self.value())])
    }

    async fn send(
        &self,
        batcher: &Batcher<Ops>,
        txn: Txn,
        timeout: Duration,
    ) -> Result<(i64, TxnResponse)> {
        match batcher.call(Op { name: self.name().clone(), premise: None, txn }, timeout).await? {
            Reply::Applied { revision, response } => Ok((revision, response)),
            Reply::Outdated(_) => Err(Error::unreadable("a reply from etcd")),
        }
    }

    async fn delete(
        &self,
        space: &Space,
        lease: &Lease,
        number: Option<u32>,
        timeout: Duration,
    ) -> Result<bool> {
        let key = self.key_for(lease, number);
        let delete = self.is_ours(&key).and_then([TxnOp::delete(key.as_str(), None)]);
        let (revision, response) = self.send(&space.releases, delete, timeout).await?;
        if response.succeeded() {
            lease.saw_deletion(Deletion { key, value: self.value(), revision });
        }
        Ok(response.succeeded())
    }

    /// A linearizable read, so it also exposes a leader that acknowledges keepalives while cut off.
    pub(super) async fn exists(
        &self,
        space: &Space,
        lease: &Lease,
        timeout: Duration,
    ) -> Result<bool> {
        let is_ours = self.is_ours(&self.key_for(lease, self.number));
        Ok(self.send(&space.renewals, is_ours, timeout).await?.1.succeeded())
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
