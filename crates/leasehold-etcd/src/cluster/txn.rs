//! Sends txns, checks their replies, and notices when etcd's revision goes backwards.

use std::time::Duration;

use etcd_client::proto::{PbTxnOpResponse, PbTxnResponse};
use etcd_client::{Client, GetOptions, KeyValue, Txn, TxnOp, TxnResponse};
use leasehold::adapter::retry;
use leasehold::{Error, Result};

use super::Cluster;
use crate::keys::{gets, revision};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The driver's default of 4 MiB is too small for a batch of long queues.
pub(crate) const MAX_REPLY_BYTES: usize = 256 << 20;

impl Cluster {
    /// Checks that a member with a leader answers and accepts the account.
    pub(crate) async fn probe(&self) -> Result<()> {
        let probed = retry(CONNECT_TIMEOUT, |timeout| self.txn(Txn::new(), timeout)).await;
        probed.map(drop).map_err(Error::without_doubt)
    }

    /// How often the revision has been seen to go backwards, as after a restore.
    pub(crate) fn rollbacks(&self) -> u64 {
        self.shared.state.lock().rollbacks
    }

    pub(crate) async fn txn(&self, txn: Txn, timeout: Duration) -> Result<TxnResponse> {
        self.txn_within(txn, MAX_REPLY_BYTES, timeout).await
    }

    /// A reply of more than `reply_bytes` is not received, and is `Incompatible`.
    pub(crate) async fn txn_within(
        &self,
        txn: Txn,
        reply_bytes: usize,
        timeout: Duration,
    ) -> Result<TxnResponse> {
        let (highest, rollbacks) = {
            let state = self.shared.state.lock();
            (state.highest_revision, state.rollbacks)
        };
        let send = |client: &Client| {
            let mut kv = client.kv_client().max_decoding_message_size(reply_bytes);
            async move { kv.txn(txn).await }
        };
        let (response, _) = Box::pin(self.call(timeout, send)).await?;
        if !is_whole(&response.0) {
            return Err(Error::unreadable("a reply from etcd"));
        }
        if revision(&response) < highest {
            self.saw_rollback(rollbacks);
        }
        let mut state = self.shared.state.lock();
        if state.rollbacks == rollbacks {
            state.highest_revision = state.highest_revision.max(revision(&response));
        }
        Ok(response)
    }

    /// Counts a rollback, unless one has been counted since there were `rollbacks`.
    pub(crate) fn saw_rollback(&self, rollbacks: u64) {
        let mut state = self.shared.state.lock();
        if state.rollbacks == rollbacks {
            tracing::warn!("etcd has gone backwards; the leases from before are given up");
            (state.rollbacks, state.highest_revision) = (rollbacks + 1, 0);
        }
    }

    pub(crate) async fn get(
        &self,
        key: &str,
        options: Option<GetOptions>,
        timeout: Duration,
    ) -> Result<Vec<KeyValue>> {
        self.read(TxnOp::get(key, options), timeout).await
    }

    pub(crate) async fn read(&self, get: TxnOp, timeout: Duration) -> Result<Vec<KeyValue>> {
        let response =
            self.txn(Txn::new().and_then([get]), timeout).await.map_err(Error::without_doubt)?;
        gets(&response).map(|[found]| found)
    }
}

/// The driver panics on an operation's reply that is empty.
fn is_whole(response: &PbTxnResponse) -> bool {
    response.responses.iter().all(|operation| match &operation.response {
        Some(PbTxnOpResponse::ResponseTxn(nested)) => is_whole(nested),
        reply => reply.is_some(),
    })
}
