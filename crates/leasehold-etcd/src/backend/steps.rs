//! Sends the steps of many tickets as one txn.

use std::time::Duration;

use etcd_client::{Compare, CompareOp, Txn, TxnOp, TxnOpResponse, TxnResponse};
use leasehold::adapter::BatchSender;
use leasehold::{Error, Name, Result};

use super::batch::{MAX_TXN_CALLS, together_or_alone};
use crate::cluster::Cluster;
use crate::keys::{gets, number, revision};

/// What must still be true for an acquire to apply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Premise {
    pub(super) lease: i64,
    /// The mod revision of the lease's gate key.
    pub(super) gate: i64,
    pub(super) offset: u64,
}

pub(super) struct Step {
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

pub(super) struct Steps {
    pub(super) cluster: Cluster,
    pub(super) key_prefix: String,
}

pub(super) fn offset_key(key_prefix: &str) -> String {
    format!("{key_prefix}offset")
}

pub(super) fn gate_key(key_prefix: &str, lease: i64) -> String {
    format!("{key_prefix}gate/{lease:x}")
}

pub(super) fn offset_is(key_prefix: &str, offset: u64) -> Compare {
    match offset {
        0 => Compare::version(offset_key(key_prefix), CompareOp::Equal, 0),
        _ => Compare::value(offset_key(key_prefix), CompareOp::Equal, offset.to_string()),
    }
}

impl Steps {
    async fn send_together(
        &self,
        premise: Option<Premise>,
        txns: &[Txn],
        limit: Duration,
    ) -> Result<Vec<Reply>> {
        let steps: Vec<TxnOp> = txns.iter().cloned().map(TxnOp::txn).collect();
        let txn = match premise {
            None => Txn::new().and_then(steps),
            Some(Premise { lease, gate, offset }) => {
                let gate_key = gate_key(&self.key_prefix, lease);
                let gate_is = Compare::mod_revision(gate_key.as_str(), CompareOp::Equal, gate);
                let reread =
                    [TxnOp::get(gate_key, None), TxnOp::get(offset_key(&self.key_prefix), None)];
                Txn::new()
                    .when([gate_is, offset_is(&self.key_prefix, offset)])
                    .and_then(steps)
                    .or_else(reread)
            }
        };
        let response = self.cluster.txn(txn, limit).await?;
        if let Some(Premise { lease, .. }) = premise.filter(|_| !response.succeeded()) {
            let [gate, offset] = gets(&response)?;
            let gate = gate.first().map_or(0, |gate| gate.mod_revision());
            let premise = Premise { lease, gate, offset: number(offset.first())? };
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

impl BatchSender for Steps {
    type Call = Step;
    type Reply = Reply;

    const MAX_CALLS: usize = MAX_TXN_CALLS;
    const MAX_IN_FLIGHT: usize = 2;
    const MAY_SEND_INLINE: bool = true;

    /// A txn has one revision, so two acquires of one name in it would both be first.
    fn fits(batch: &[Step], next: &Step) -> bool {
        batch.iter().all(|other| other.premise == next.premise && other.name != next.name)
    }

    async fn send(&self, batch: Vec<Step>, limit: Duration) -> Result<Vec<Result<Reply>>> {
        let premise = batch.first().and_then(|step| step.premise);
        let txns: Vec<Txn> = batch.into_iter().map(|step| step.txn).collect();
        together_or_alone(&txns, |txns| self.send_together(premise, txns, limit)).await
    }
}
