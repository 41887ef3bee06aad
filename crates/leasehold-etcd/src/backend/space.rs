//! The leases, batches and watches that the locks of one keyspace share.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use leasehold::Namespace;
use leasehold::adapter::{Batcher, LayoutCheck, Registry};

use super::lease_groups::{LeaseGroups, Seat};
use super::lookups::Lookups;
use super::ops::Ops;
use super::queue_watch::QueueWatches;
use crate::batch::Gets;
use crate::cluster::{Cluster, MAX_REPLY_BYTES};
use crate::layout::LAYOUT;
use crate::watch_stream::WatchStream;

pub(super) struct Space {
    pub(super) cluster: Cluster,
    /// For the requests of a renewal, which wait for no turn.
    pub(super) urgent: Cluster,
    pub(super) key_prefix: String,
    pub(super) layout: LayoutCheck,
    /// As last seen. Every acquire checks it.
    pub(super) offset: AtomicU64,
    leases: Registry<i64, LeaseGroups>,
    pub(super) acquires: Batcher<Ops>,
    /// For the acquires of a name that this client has a crowd for. Each needs a txn of its own.
    pub(super) crowds: Batcher<Ops<12>>,
    pub(super) renewals: Batcher<Gets>,
    pub(super) releases: Batcher<Ops>,
    pub(super) lookups: Arc<Lookups>,
    pub(super) watches: QueueWatches,
}

impl Space {
    pub(super) fn new(cluster: &Cluster, stream: &Arc<WatchStream>, namespace: &Namespace) -> Self {
        let (cluster, urgent) = (cluster.clone(), cluster.urgent());
        let key_prefix = namespace.key_prefix();
        let [acquires, releases] = [(); 2].map(|()| {
            Batcher::new(Ops { cluster: cluster.clone(), key_prefix: key_prefix.clone() })
        });
        let crowds = Batcher::new(Ops { cluster: cluster.clone(), key_prefix: key_prefix.clone() });
        let renewals = Batcher::new(Gets { cluster: urgent.clone(), reply_bytes: MAX_REPLY_BYTES });
        let lookups = Arc::new(Lookups::new(&cluster));
        Self {
            layout: LayoutCheck::new(LAYOUT, namespace, "backend"),
            offset: AtomicU64::new(0),
            leases: Registry::default(),
            watches: QueueWatches::new(stream, &lookups),
            cluster,
            urgent,
            key_prefix,
            acquires,
            crowds,
            renewals,
            releases,
            lookups,
        }
    }

    pub(super) fn seat(&self, ttl: Duration) -> Seat {
        let seconds = ttl.as_millis().div_ceil(1000).try_into().unwrap_or(i64::MAX);
        self.leases.get_or(&seconds, || LeaseGroups::new(&self.cluster, seconds)).seat()
    }
}
