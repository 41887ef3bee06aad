//! Where a ticket's key is, or may be.

use std::sync::Arc;
use std::time::Duration;

use etcd_client::{Compare, CompareOp, GetOptions, KeyValue, PutOptions, Txn, TxnOp};
use leasehold::adapter::Batcher;
use leasehold::{Name, Result};
use tokio::time::Instant;

use super::Space;
use super::lease::Lease;
use super::steps::{Reply, Step, Steps};

/// A holder that found the queue empty has the key `0`, whatever its client, so that a name that
/// many processes use in turn leaves one deleted key behind. Others have `LEASE-NUMBER`.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) name: Name,
    pub(super) queue: Arc<str>,
    /// Holds the owner, so comparing it tells our key from a later one of the same name.
    pub(super) value: Arc<str>,
    /// `None` for the key `0`.
    pub(super) number: Option<u32>,
    pub(super) offset: u64,
    pub(super) landing: Landing,
}

#[derive(Clone, Copy)]
pub(super) enum Landing {
    /// The acquire, sent under this gate, may have put either key or may still do so.
    Unknown {
        gate: i64,
    },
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

impl Place {
    fn key_for(&self, lease: &Lease, number: Option<u32>) -> String {
        match number {
            Some(number) => format!("{}{:x}-{number}", self.queue, lease.id),
            None => [&self.queue, "0"].concat(),
        }
    }

    pub(super) fn acquire_txn(&self, lease: &Lease, joining: Joining) -> Txn {
        let put = |number| {
            TxnOp::put(
                self.key_for(lease, number),
                &*self.value,
                Some(PutOptions::new().with_lease(lease.id)),
            )
        };
        let if_empty = || {
            let empty = Compare::create_revision(&*self.queue, CompareOp::Equal, 0).with_prefix();
            Txn::new().when([empty]).and_then([put(None)])
        };
        match joining {
            Joining::Never => if_empty(),
            Joining::AndRead => if_empty().or_else([
                put(self.number),
                TxnOp::get(&*self.queue, Some(GetOptions::new().with_prefix())),
            ]),
            Joining::Blindly => Txn::new().and_then([put(self.number)]),
        }
    }

    /// The number of `found`, if it is this place's key.
    pub(super) fn recognize(&self, lease: &Lease, found: &KeyValue) -> Option<Option<u32>> {
        let is_key = |number: &Option<u32>| self.key_for(lease, *number).as_bytes() == found.key();
        [None, self.number]
            .into_iter()
            .find(is_key)
            .filter(|_| found.value() == self.value.as_bytes())
    }

    /// Runs `then` on the key with `number` if it is ours, and tells whether it was.
    async fn if_ours(
        &self,
        batcher: &Batcher<Steps>,
        key: String,
        delete: bool,
        limit: Duration,
    ) -> Result<bool> {
        let ours = Txn::new().when([Compare::value(key.as_str(), CompareOp::Equal, &*self.value)]);
        let txn = if delete { ours.and_then([TxnOp::delete(key, None)]) } else { ours };
        let reply =
            batcher.call(Step { name: self.name.clone(), premise: None, txn }, limit).await?;
        Ok(matches!(reply, Reply::Applied { response, .. } if response.succeeded()))
    }

    /// A linearizable read, so it also exposes a leader that acknowledges keepalives while cut off.
    pub(super) async fn exists(
        &self,
        space: &Space,
        lease: &Lease,
        limit: Duration,
    ) -> Result<bool> {
        self.if_ours(&space.renewals, self.key_for(lease, self.number), false, limit).await
    }

    /// Deletes the key for good, and tells whether it was there.
    pub(super) async fn remove(
        &self,
        space: &Space,
        lease: &Lease,
        limit: Duration,
    ) -> Result<bool> {
        let mut found = false;
        if let Landing::Unknown { gate } = self.landing {
            Box::pin(lease.close_gate(space, gate, limit)).await?;
            found = self.if_ours(&space.releases, self.key_for(lease, None), true, limit).await?;
        }
        Ok(found
            || self.if_ours(&space.releases, self.key_for(lease, self.number), true, limit).await?)
    }
}
