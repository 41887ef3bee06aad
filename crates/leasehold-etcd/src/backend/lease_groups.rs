//! Chooses the lease for a new key.
//!
//! With authentication on, etcd checks a role's permission on every key of a lease at each put on
//! that lease. So the tickets of one TTL form groups of a bounded size, each with a lease of its own.

use std::sync::Arc;
use std::time::Duration;

use leasehold::Result;
use leasehold::adapter::in_own_task;
use parking_lot::Mutex;

use super::lease::Lease;
use super::space::Space;
use crate::cluster::Cluster;

/// Two full txns. Fewer would mean more leases to keep alive.
const SEATS_UNDER_A_ROLE: usize = 2 * crate::batch::MAX_TXN_CALLS;

/// The groups of one TTL.
pub(super) struct LeaseGroups {
    seconds: i64,
    seats: usize,
    /// Every other reference to a group is a seat in it.
    groups: Mutex<Vec<Arc<Group>>>,
}

#[derive(Default)]
struct Group {
    lease: Mutex<Option<Arc<Lease>>>,
    granting: tokio::sync::Mutex<()>,
}

impl LeaseGroups {
    pub(super) fn new(cluster: &Cluster, seconds: i64) -> Self {
        let seats = if cluster.may_have_role() { SEATS_UNDER_A_ROLE } else { usize::MAX };
        Self { seconds, seats, groups: Mutex::default() }
    }

    pub(super) fn seat(&self) -> Seat {
        let mut groups = self.groups.lock();
        let with_room = groups.iter().find(|group| Arc::strong_count(group) <= self.seats);
        let group = with_room.cloned().unwrap_or_else(|| {
            let group = Arc::default();
            groups.push(Arc::clone(&group));
            group
        });
        Seat { group, seconds: self.seconds }
    }
}

/// The right to one key on a group's lease.
pub(super) struct Seat {
    group: Arc<Group>,
    seconds: i64,
}

impl Seat {
    fn usable(&self, space: &Space) -> Option<Arc<Lease>> {
        self.group.lease.lock().clone().filter(|lease| lease.takes_new_keys(space))
    }

    /// Gives a lease with most of its TTL left.
    pub(super) async fn lease(&self, space: &Arc<Space>, timeout: Duration) -> Result<Arc<Lease>> {
        if let Some(lease) = self.usable(space)
            && lease.extend(space, timeout).await?.is_some()
        {
            return Ok(lease);
        }
        let _granting = self.group.granting.lock().await;
        if let Some(lease) = self.usable(space) {
            return Ok(lease);
        }
        // A caller that stops polling must not keep one of the cluster's turns.
        let (space, seconds) = (Arc::clone(space), self.seconds);
        let grant = async move { Lease::grant(&space, seconds, timeout).await };
        let lease = Arc::new(in_own_task(grant).await?);
        *self.group.lease.lock() = Some(Arc::clone(&lease));
        Ok(lease)
    }
}
