//! Sends the claims and small writes of many names as one txn.

use std::time::Duration;

use etcd_client::{Txn, TxnOp, TxnResponse};
use leasehold::Result;
use leasehold::adapter::BatchSender;

use crate::batch::{nested, shared_out};
use crate::cluster::Cluster;

/// With the calls of a full batch, etcd's default limit of 128.
pub(super) const MAX_SHARED_OPERATIONS: usize = 28;
/// A larger txn would save next to nothing, and hold up the others.
pub(super) const MAX_SHARED_BYTES: usize = 64 << 10;
const MAX_BATCH_BYTES: usize = 1 << 20;

pub(super) struct Change {
    pub(super) subject: u64,
    /// Of its keys and values, roughly.
    pub(super) bytes: usize,
    pub(super) is_urgent: bool,
    pub(super) txn: Txn,
}

pub(super) struct Changes(pub(super) Cluster);

impl BatchSender for Changes {
    type Call = Change;
    type Reply = Option<TxnResponse>;

    const MAX_CALLS: usize = 100;
    const MAX_IN_FLIGHT: usize = 4;
    const MAY_SEND_INLINE: bool = true;
    const MAY_MIX_TIMEOUTS: bool = false;

    /// etcd evaluates all comparisons of a txn first, so the second request for a name would pass on
    /// what the first is about to change.
    fn fits(batch: &[Change], next: &Change) -> bool {
        batch.iter().all(|other| other.subject != next.subject)
            && batch.iter().map(|other| other.bytes).sum::<usize>() + next.bytes <= MAX_BATCH_BYTES
    }

    fn subject(change: &Change) -> Option<u64> {
        Some(change.subject)
    }

    fn is_urgent(change: &Change) -> bool {
        change.is_urgent
    }

    async fn send(
        &self,
        batch: Vec<Change>,
        timeout: Duration,
    ) -> Result<Vec<Result<Self::Reply>>> {
        let batch = match <[Change; 1]>::try_from(batch) {
            Ok([only]) => return Ok(vec![self.0.txn(only.txn, timeout).await.map(Some)]),
            Err(batch) => batch,
        };
        let txns = Vec::from_iter(batch.into_iter().map(|change| TxnOp::txn(change.txn)));
        let (count, txn) = (txns.len(), Txn::new().and_then(txns));
        shared_out(count, self.0.txn(txn, timeout).await.and_then(nested))
    }
}
