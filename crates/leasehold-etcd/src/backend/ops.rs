//! Sends the operations of many tickets as one txn.

use std::time::Duration;

use etcd_client::{Compare, CompareOp, Txn, TxnOp, TxnOpResponse, TxnResponse};
use leasehold::adapter::BatchSender;
use leasehold::{Error, Name, Result};

use super::batch::{MAX_TXN_CALLS, together_or_alone};
use super::token_floor::{offset_is, offset_key};
use crate::cluster::Cluster;
use crate::keys::{gets, number, revision};

/// What must still be true for an acquire to apply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Premise {
    pub(super) lease: i64,
    /// The lease's acquire epoch: the mod revision of its [`epoch_key`], or 0 without that key.
    pub(super) epoch: i64,
    pub(super) offset: u64,
}

pub(super) struct Op {
    pub(super) name: Name,
    pub(super) premise: Option<Premise>,
    pub(super) txn: Txn,
}

pub(super) enum Reply {
    Applied {
        revision: i64,
        response: TxnResponse,
    },
    /// Nothing was applied, because this is the premise now.
    Outdated(Premise),
}

pub(super) struct Ops {
    pub(super) cluster: Cluster,
    pub(super) key_prefix: String,
}

pub(super) fn epoch_key(key_prefix: &str, lease: i64) -> String {
    format!("{key_prefix}gate/{lease:x}")
}

impl Ops {
    async fn send_together(
        &self,
        premise: Option<Premise>,
        txns: &[Txn],
        timeout: Duration,
    ) -> Result<Vec<Reply>> {
        let ops: Vec<TxnOp> = txns.iter().cloned().map(TxnOp::txn).collect();
        let txn = match premise {
            None => Txn::new().and_then(ops),
            Some(Premise { lease, epoch, offset }) => {
                let epoch_key = epoch_key(&self.key_prefix, lease);
                let epoch_is = Compare::mod_revision(epoch_key.as_str(), CompareOp::Equal, epoch);
                let reread =
                    [TxnOp::get(epoch_key, None), TxnOp::get(offset_key(&self.key_prefix), None)];
                Txn::new()
                    .when([epoch_is, offset_is(&self.key_prefix, offset)])
                    .and_then(ops)
                    .or_else(reread)
            }
        };
        let response = self.cluster.txn(txn, timeout).await?;
        if let Some(Premise { lease, .. }) = premise.filter(|_| !response.succeeded()) {
            let [epoch, offset] = gets(&response)?;
            let epoch = epoch.first().map_or(0, |epoch| epoch.mod_revision());
            let premise = Premise { lease, epoch, offset: number(offset.first())? };
            return Ok(txns.iter().map(|_| Reply::Outdated(premise)).collect());
        }
        let revision = revision(&response);
        let applied = |response| match response {
            TxnOpResponse::Txn(response) => Ok(Reply::Applied { revision, response }),
            _ => Err(Error::unreadable("a reply from etcd")),
        };
        response.op_responses().into_iter().map(applied).collect()
    }
}

impl BatchSender for Ops {
    type Call = Op;
    type Reply = Reply;

    const MAX_CALLS: usize = MAX_TXN_CALLS;
    const MAX_IN_FLIGHT: usize = 2;
    const MAY_SEND_INLINE: bool = true;

    /// A txn has one revision, so two acquires of one name in it would both be first.
    fn fits(batch: &[Op], next: &Op) -> bool {
        batch.iter().all(|other| other.premise == next.premise && other.name != next.name)
    }

    async fn send(&self, batch: Vec<Op>, timeout: Duration) -> Result<Vec<Result<Reply>>> {
        let premise = batch.first().and_then(|op| op.premise);
        let txns: Vec<Txn> = batch.into_iter().map(|op| op.txn).collect();
        together_or_alone(&txns, |txns| self.send_together(premise, txns, timeout)).await
    }
}
