//! Reads of queues and of leases, in batches.
//!
//! Few requests may be under way at once, so their number must not grow with those who ask.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use etcd_client::{GetOptions, KeyValue, Txn, TxnOp};
use futures_util::future::try_join_all;
use leasehold::adapter::{BatchSender, Batcher};
use leasehold::{Error, Result};

use super::batch::{MAX_TXN_CALLS, together_or_alone};
use crate::cluster::Cluster;
use crate::keys::{all_gets, revision};

/// The keys of one queue, as they were at `revision`.
pub(super) struct Queue {
    pub(super) keys: Vec<KeyValue>,
    pub(super) revision: i64,
}

pub(super) struct Lookups {
    queues: Batcher<Queues>,
    leases: Batcher<Leases>,
}

impl Lookups {
    pub(super) fn new(cluster: &Cluster) -> Self {
        Self {
            queues: Batcher::new(Queues(cluster.clone())),
            leases: Batcher::new(Leases(cluster.clone())),
        }
    }

    pub(super) async fn queue(&self, prefix: String, timeout: Duration) -> Result<Queue> {
        self.queues.call(prefix, timeout).await.map_err(Error::without_doubt)
    }

    /// In whole seconds, rounded down. `None` for a key without a lease.
    pub(super) async fn remaining(
        &self,
        lease: i64,
        timeout: Duration,
    ) -> Result<Option<Duration>> {
        if lease == 0 {
            return Ok(None);
        }
        self.leases.call(lease, timeout).await.map(Some)
    }
}

struct Queues(Cluster);

impl Queues {
    /// The gets are not nested, since etcd commits a txn that has nested ones even if it only reads.
    async fn read(&self, prefixes: &[String], timeout: Duration) -> Result<Vec<Queue>> {
        let get = |prefix: &String| TxnOp::get(&**prefix, Some(GetOptions::new().with_prefix()));
        let txn = Txn::new().and_then(Vec::from_iter(prefixes.iter().map(get)));
        let response = self.0.txn(txn, timeout).await?;
        let (found, revision) = (all_gets(&response), revision(&response));
        if found.len() != prefixes.len() {
            return Err(Error::unreadable("a reply from etcd"));
        }
        Ok(found.into_iter().map(|keys| Queue { keys, revision }).collect())
    }
}

impl BatchSender for Queues {
    type Call = String;
    type Reply = Queue;

    const MAX_CALLS: usize = MAX_TXN_CALLS;
    const MAX_IN_FLIGHT: usize = 2;
    const MAY_SEND_INLINE: bool = true;

    async fn send(&self, prefixes: Vec<String>, timeout: Duration) -> Result<Vec<Result<Queue>>> {
        together_or_alone(&prefixes, |prefixes| self.read(prefixes, timeout)).await
    }
}

struct Leases(Cluster);

impl Leases {
    async fn ask(&self, lease: i64, timeout: Duration) -> Result<(i64, Duration)> {
        Ok((lease, self.0.time_to_live(lease, timeout).await?))
    }
}

impl BatchSender for Leases {
    type Call = i64;
    type Reply = Duration;

    /// Each distinct lease takes a request of its own.
    const MAX_CALLS: usize = 32;
    const MAX_IN_FLIGHT: usize = 1;
    const MAY_SEND_INLINE: bool = true;

    async fn send(&self, leases: Vec<i64>, timeout: Duration) -> Result<Vec<Result<Duration>>> {
        let distinct = BTreeSet::from_iter(&leases).into_iter();
        let answers = try_join_all(distinct.map(|lease| self.ask(*lease, timeout))).await?;
        let answers = BTreeMap::from_iter(answers);
        Ok(leases.iter().filter_map(|lease| answers.get(lease).copied().map(Ok)).collect())
    }
}
