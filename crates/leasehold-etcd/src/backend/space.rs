//! The leases, batches and watches that the locks of one keyspace share.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use leasehold::adapter::{Batcher, LayoutCheck, Registry};
use leasehold::{Namespace, Result};

use super::lease::{CurrentLease, Lease};
use super::lookups::Lookups;
use super::ops::Ops;
use super::queue_watch::QueueWatches;
use crate::cluster::Cluster;
use crate::layout::LAYOUT;

pub(super) struct Space {
    pub(super) cluster: Cluster,
    pub(super) key_prefix: String,
    pub(super) layout: LayoutCheck,
    /// As last seen. Every acquire checks it.
    pub(super) offset: AtomicU64,
    leases: Registry<i64, CurrentLease>,
    pub(super) acquires: Batcher<Ops>,
    pub(super) renewals: Batcher<Ops>,
    pub(super) releases: Batcher<Ops>,
    pub(super) lookups: Arc<Lookups>,
    pub(super) watches: QueueWatches,
}

impl Space {
    pub(super) fn new(cluster: &Cluster, namespace: &Namespace) -> Self {
        let (cluster, key_prefix) = (cluster.clone(), namespace.key_prefix());
        let [acquires, renewals, releases] = [(); 3].map(|()| {
            Batcher::new(Ops { cluster: cluster.clone(), key_prefix: key_prefix.clone() })
        });
        let lookups = Arc::new(Lookups::new(&cluster));
        Self {
            layout: LayoutCheck::new(LAYOUT, namespace, "backend"),
            offset: AtomicU64::new(0),
            leases: Registry::default(),
            watches: QueueWatches::new(&cluster, &lookups),
            cluster,
            key_prefix,
            acquires,
            renewals,
            releases,
            lookups,
        }
    }

    pub(super) async fn lease(
        self: &Arc<Self>,
        ttl: Duration,
        timeout: Duration,
    ) -> Result<Arc<Lease>> {
        let seconds = ttl.as_millis().div_ceil(1000).try_into().unwrap_or(i64::MAX);
        self.leases.get_or(&seconds, CurrentLease::default).join(self, seconds, timeout).await
    }
}
