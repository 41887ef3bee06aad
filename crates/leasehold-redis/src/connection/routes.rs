//! Finds the primary for a slot, and looks again after a failure.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use leasehold::adapter::in_own_task;
use leasehold::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use rand::seq::SliceRandom;
use tokio::time::Instant;

use super::config::{Address, Config, Topology};
use super::discovery::{ClusterAnswer, ask_cluster, ask_sentinels};
use super::node::{Common, Node};
use super::slot_map::{SlotOwners, sole_owner};

/// How many cluster nodes are asked at once, so that a frozen one costs nothing.
const NODES_ASKED: usize = 3;
/// A deposed primary may go on answering, so Sentinel is asked this often even when all is well.
const SENTINEL_REFRESH: Duration = Duration::from_secs(1);
/// After an idle spell this long, a request waits for that answer instead of going ahead.
const SENTINEL_STALE: Duration = Duration::from_secs(2);

pub(super) struct Routes {
    pub(super) config: Arc<Config>,
    seeds: OnceLock<Result<Vec<Arc<Node>>>>,
    common: Common,
    table: Mutex<Table>,
    discovering: tokio::sync::Mutex<()>,
    has_slot_map: AtomicBool,
}

#[derive(Default)]
struct Table {
    owners: Vec<(RangeInclusive<u16>, Arc<Node>)>,
    /// When the last discovery began; `None` after a failure that may mean that they are wrong.
    checked_at: Option<Instant>,
}

impl Table {
    fn owner(&self, slot: u16) -> Option<Arc<Node>> {
        self.owners
            .iter()
            .find(|(slots, _)| slots.contains(&slot))
            .map(|(_, node)| Arc::clone(node))
    }

    fn primaries(&self) -> BTreeMap<Address, Arc<Node>> {
        self.owners.iter().map(|(_, node)| (node.address.clone(), Arc::clone(node))).collect()
    }
}

impl Routes {
    pub(super) fn new(config: Arc<Config>) -> Result<Self> {
        let routes = Self::without_seeds(config);
        routes.seeds()?;
        Ok(routes)
    }

    /// For a caller that has no way to report an error. The first request does that.
    pub(super) fn without_seeds(config: Arc<Config>) -> Self {
        let (seeds, common, table, discovering, has_slot_map) = Default::default();
        Self { config, seeds, common, table, discovering, has_slot_map }
    }

    fn seeds(&self) -> Result<&[Arc<Node>]> {
        let is_sentinel = matches!(self.config.topology, Topology::Sentinel { .. });
        let seed = |address: &Address| {
            Node::new(&self.config, address.clone(), is_sentinel, &self.common).map(Arc::new)
        };
        let seeds = self.seeds.get_or_init(|| self.config.seeds.iter().map(seed).collect());
        seeds.as_deref().map_err(Error::clone)
    }

    /// Whether a cluster has told who serves which slot. If not, one server serves all.
    pub(super) fn has_slot_map(&self) -> bool {
        self.has_slot_map.load(Ordering::Relaxed)
    }

    pub(super) fn doubt(&self) {
        self.table.lock().checked_at = None;
    }

    /// In a fixed order.
    pub(super) fn primaries(&self) -> Vec<Arc<Node>> {
        self.table.lock().primaries().into_values().collect()
    }

    pub(super) async fn owner(self: &Arc<Self>, slot: u16, timeout: Duration) -> Result<Arc<Node>> {
        if let Some(node) = self.trusted_owner(slot, timeout) {
            return Ok(node);
        }
        // Half of the timeout, so that old routes can still be tried if nobody answers.
        let this = Arc::clone(self);
        let discovered = in_own_task(async move { this.discover(timeout / 2).await }).await;
        let owner = self.table.lock().owner(slot);
        if discovered.is_err() && owner.is_some() {
            // Or else every request would wait for silent sentinels while the primary is well.
            self.table.lock().checked_at = Some(Instant::now());
        }
        owner.ok_or_else(|| {
            self.doubt();
            let unserved = || {
                Error::new(ErrorKind::Unavailable, format!("no cluster node serves slot {slot}"))
            };
            discovered.err().map_or_else(unserved, Error::without_doubt)
        })
    }

    fn trusted_owner(self: &Arc<Self>, slot: u16, timeout: Duration) -> Option<Arc<Node>> {
        let mut table = self.table.lock();
        let checked_at = table.checked_at?;
        if matches!(self.config.topology, Topology::Sentinel { .. })
            && checked_at.elapsed() > SENTINEL_REFRESH
        {
            if checked_at.elapsed() > SENTINEL_STALE {
                return None;
            }
            table.checked_at = Some(Instant::now());
            let this = Arc::clone(self);
            tokio::spawn(async move { this.discover(timeout).await });
        }
        table.owner(slot)
    }

    async fn discover(&self, timeout: Duration) -> Result<()> {
        let turn = tokio::time::timeout(timeout, self.discovering.lock());
        let asked_at = Instant::now();
        let _turn = turn.await.map_err(|_| {
            Error::new(ErrorKind::Unavailable, "no Redis primary was found in time")
        })?;
        if self.table.lock().checked_at.is_some_and(|checked_at| checked_at > asked_at) {
            return Ok(());
        }
        let owners = match (&self.config.topology, self.config.seeds.first()) {
            (Topology::Single, Some(address)) => sole_owner(address.clone()),
            (Topology::Sentinel { service, .. }, _) => {
                ask_sentinels(self.seeds()?, service, timeout).await?
            }
            _ => self.ask_cluster(timeout).await?,
        };
        let mut nodes = self.table.lock().primaries();
        let mut found = Vec::new();
        for (slots, address) in owners {
            let node = nodes.remove(&address).map_or_else(|| self.node(address.clone()), Ok)?;
            node.serves(*slots.start());
            found.push((slots, Arc::clone(&node)));
            nodes.insert(address, node);
        }
        *self.table.lock() = Table { owners: found, checked_at: Some(Instant::now()) };
        Ok(())
    }

    async fn ask_cluster(&self, timeout: Duration) -> Result<SlotOwners> {
        match ask_cluster(&self.config, &self.some_cluster_nodes()?, timeout).await? {
            ClusterAnswer::Map(owners) => {
                self.has_slot_map.store(true, Ordering::Relaxed);
                Ok(owners)
            }
            ClusterAnswer::NoMap(address) if self.has_slot_map() => {
                let message = format!("Redis at {address} refuses CLUSTER SLOTS");
                Err(Error::new(ErrorKind::Unavailable, message))
            }
            ClusterAnswer::NoMap(address) => Ok(sole_owner(address)),
        }
    }

    fn some_cluster_nodes(&self) -> Result<Vec<Arc<Node>>> {
        let mut known = self.table.lock().primaries();
        known.extend(self.seeds()?.iter().map(|seed| (seed.address.clone(), Arc::clone(seed))));
        let mut nodes: Vec<_> = known.into_values().collect();
        nodes.shuffle(&mut rand::rng());
        nodes.truncate(NODES_ASKED);
        Ok(nodes)
    }

    pub(super) fn node(&self, address: Address) -> Result<Arc<Node>> {
        let seeds_hold_data = !matches!(self.config.topology, Topology::Sentinel { .. });
        let seeds = self.seeds()?;
        let seed = || seeds.iter().find(|it| seeds_hold_data && it.address == address).cloned();
        let known = self.table.lock().primaries().remove(&address).or_else(seed);
        let new = || Node::new(&self.config, address, false, &self.common).map(Arc::new);
        known.map_or_else(new, Ok)
    }
}
