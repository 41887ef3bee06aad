//! Sends the operations of many tickets as one txn.

use std::time::Duration;

use etcd_client::{Compare, CompareOp, Txn, TxnOp, TxnResponse};
use leasehold::Result;
use leasehold::adapter::BatchSender;

use super::token_floor::{offset_is, offset_key};
use crate::batch::{MAX_TXN_CALLS, nested, shared_out, unreadable};
use crate::cluster::Cluster;
use crate::keys::{gets, number};

/// What must still be true for an acquire to apply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Premise {
    pub(super) lease: i64,
    /// The lease's acquire epoch: the mod revision of its [`epoch_key`], or 0 without that key.
    pub(super) epoch: i64,
    pub(super) offset: u64,
}

/// A txn in parts, so that a lone one can take in its premise.
#[derive(Default)]
pub(super) struct Op {
    pub(super) subject: u64,
    /// Every acquire has one, and no release.
    pub(super) premise: Option<Premise>,
    pub(super) releases: bool,
    pub(super) when: Vec<Compare>,
    pub(super) then: Vec<TxnOp>,
    pub(super) or_else: Vec<TxnOp>,
}

impl Op {
    fn into_txn(self) -> Txn {
        Txn::new().when(self.when).and_then(self.then).or_else(self.or_else)
    }
}

pub(super) enum Reply {
    Applied(TxnResponse),
    /// Nothing was applied, because this is the premise now.
    Outdated(Premise),
}

pub(super) struct Ops<const IN_FLIGHT: usize = 2> {
    pub(super) cluster: Cluster,
    pub(super) key_prefix: String,
}

pub(super) fn epoch_key(key_prefix: &str, lease: i64) -> String {
    format!("{key_prefix}gate/{lease:x}")
}

impl<const IN_FLIGHT: usize> Ops<IN_FLIGHT> {
    fn holds(&self, Premise { lease, epoch, offset }: Premise) -> [Compare; 2] {
        let epoch_key = epoch_key(&self.key_prefix, lease);
        [
            Compare::mod_revision(epoch_key, CompareOp::Equal, epoch),
            offset_is(&self.key_prefix, offset),
        ]
    }

    /// Runs `then` if `premise` holds, and else reads it.
    fn given(&self, premise: Premise, then: Vec<TxnOp>) -> Txn {
        let keys = [epoch_key(&self.key_prefix, premise.lease), offset_key(&self.key_prefix)];
        let reread = keys.map(|key| TxnOp::get(key, None));
        Txn::new().when(self.holds(premise)).and_then(then).or_else(reread)
    }

    async fn send_alone(&self, mut op: Op, timeout: Duration) -> Result<Reply> {
        let Some(premise) = op.premise else {
            return self.cluster.txn(op.into_txn(), timeout).await.map(Reply::Applied);
        };
        op.when.extend(self.holds(premise));
        op.or_else = vec![TxnOp::txn(self.given(premise, op.or_else))];
        let response = self.cluster.txn(op.into_txn(), timeout).await?;
        if response.succeeded() {
            return Ok(Reply::Applied(response));
        }
        let mut response = nested(response)?.pop().ok_or_else(unreadable)?;
        if !std::mem::take(&mut response.0.succeeded) {
            return current(premise, &response).map(Reply::Outdated);
        }
        Ok(Reply::Applied(response))
    }

    async fn send_together(&self, batch: Vec<Op>, timeout: Duration) -> Result<Vec<Reply>> {
        let (premise, count) = (batch.first().and_then(|op| op.premise), batch.len());
        let ops = Vec::from_iter(batch.into_iter().map(|op| TxnOp::txn(op.into_txn())));
        let txn = match premise {
            None => Txn::new().and_then(ops),
            Some(premise) => self.given(premise, ops),
        };
        let response = self.cluster.txn(txn, timeout).await?;
        if let Some(premise) = premise.filter(|_| !response.succeeded()) {
            let premise = current(premise, &response)?;
            return Ok((0..count).map(|_| Reply::Outdated(premise)).collect());
        }
        Ok(nested(response)?.into_iter().map(Reply::Applied).collect())
    }
}

/// From the reply to a txn that was [given](Ops::given) an `outdated` premise.
fn current(outdated: Premise, response: &TxnResponse) -> Result<Premise> {
    let [epoch, offset] = gets(response)?;
    let epoch = epoch.first().map_or(0, |epoch| epoch.mod_revision());
    Ok(Premise { epoch, offset: number(offset.first())?, ..outdated })
}

impl<const IN_FLIGHT: usize> BatchSender for Ops<IN_FLIGHT> {
    type Call = Op;
    type Reply = Option<Reply>;

    const MAX_CALLS: usize = MAX_TXN_CALLS;
    const MAX_IN_FLIGHT: usize = IN_FLIGHT;
    const MAY_SEND_INLINE: bool = true;

    /// A txn has one revision, so two acquires of one name in it would both be first.
    fn fits(batch: &[Op], next: &Op) -> bool {
        let is_apart = |other: &Op| next.premise.is_none() || other.subject != next.subject;
        batch.iter().all(|other| other.premise == next.premise && is_apart(other))
    }

    fn subject(op: &Op) -> Option<u64> {
        Some(op.subject)
    }

    fn is_urgent(op: &Op) -> bool {
        op.releases
    }

    async fn send(&self, batch: Vec<Op>, timeout: Duration) -> Result<Vec<Result<Option<Reply>>>> {
        match <[Op; 1]>::try_from(batch) {
            Ok([op]) => Ok(vec![self.send_alone(op, timeout).await.map(Some)]),
            Err(batch) => shared_out(batch.len(), self.send_together(batch, timeout).await),
        }
    }
}
