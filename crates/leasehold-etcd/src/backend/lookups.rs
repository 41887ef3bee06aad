//! Reads of queues and of leases, in batches.
//!
//! Few requests may be under way at once, so their number must not grow with those who ask.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use etcd_client::{GetOptions, KeyValue, TxnOp};
use futures_util::future::try_join_all;
use leasehold::adapter::{BatchSender, Batcher};
use leasehold::{Error, Result};

use crate::batch::{Found, Gets, together_or_alone, unreadable};
use crate::cluster::{Cluster, MAX_REPLY_BYTES};

/// The keys of one queue, as they were at `revision`.
pub(super) struct Queue {
    pub(super) keys: Vec<KeyValue>,
    pub(super) revision: i64,
}

pub(super) struct Lookups {
    queues: Batcher<Gets>,
    leases: Batcher<Leases>,
}

impl Lookups {
    pub(super) fn new(cluster: &Cluster) -> Self {
        Self {
            queues: Batcher::new(Gets { cluster: cluster.clone(), reply_bytes: MAX_REPLY_BYTES }),
            leases: Batcher::new(Leases(cluster.clone())),
        }
    }

    pub(super) async fn queue(&self, prefix: String, timeout: Duration) -> Result<Queue> {
        let get = || vec![TxnOp::get(&*prefix, Some(GetOptions::new().with_prefix()))];
        let Found { mut gets, revision } = self.read(get, timeout).await?;
        Ok(Queue { keys: gets.pop().ok_or_else(unreadable)?.take_kvs(), revision })
    }

    /// How many keys a queue has, and the create revision of `key`. The reply is small.
    pub(super) async fn outline(
        &self,
        prefix: &str,
        key: &[u8],
        timeout: Duration,
    ) -> Result<(i64, Option<i64>)> {
        let count = GetOptions::new().with_prefix().with_count_only();
        let gets = || vec![TxnOp::get(prefix, Some(count.clone())), TxnOp::get(key, None)];
        let [all, one] =
            self.read(gets, timeout).await?.gets.try_into().map_err(|_| unreadable())?;
        Ok((all.count(), one.kvs().first().map(KeyValue::create_revision)))
    }

    async fn read(&self, gets: impl Fn() -> Vec<TxnOp>, timeout: Duration) -> Result<Found> {
        together_or_alone(&self.queues, gets, timeout).await.map_err(Error::without_doubt)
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
