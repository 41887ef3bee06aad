//! Finds the primary for a slot, follows redirections, and looks again after a failure.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{in_own_task, retry};
use leasehold::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use rand::seq::SliceRandom;
use redis::{Cmd, Pipeline, Value};
use tokio::time::Instant;

use super::config::{Address, Config, Topology};
use super::discovery::{announced, ask_cluster, ask_sentinels, sole_owner};
use super::errors::{Cause, parse};
use super::node::{ConnectionKind, Node};
use crate::slots::slot_of;

const MAX_REDIRECTIONS: usize = 4;
/// How many cluster nodes are asked at once, so that a frozen one costs nothing.
const NODES_ASKED: usize = 3;
/// A deposed primary may go on answering, so Sentinel is asked this often even when all is well.
const SENTINEL_REFRESH: Duration = Duration::from_secs(1);
/// After an idle spell this long, a request waits for that answer instead of going ahead.
const SENTINEL_STALE: Duration = Duration::from_secs(2);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Router(Arc<Shared>);

struct Shared {
    config: Config,
    seeds: Vec<Arc<Node>>,
    routes: Mutex<Routes>,
    discovering: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Routes {
    owners: Vec<(RangeInclusive<u16>, Arc<Node>)>,
    /// When the last discovery began; `None` after a failure that may mean that they are wrong.
    checked_at: Option<Instant>,
}

impl Routes {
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

impl Router {
    pub(crate) fn new(url: &str) -> Result<Self> {
        let config = Config::parse(url)?;
        let account = match &config.topology {
            Topology::Sentinel { account, .. } => account,
            _ => &config.account,
        };
        let seed = |address: &Address| Node::new(&config, address.clone(), account).map(Arc::new);
        let seeds = config.seeds.iter().map(seed).collect::<Result<_>>()?;
        Ok(Self(Arc::new(Shared {
            config,
            seeds,
            routes: Mutex::default(),
            discovering: Default::default(),
        })))
    }

    /// Checks that a primary answers and accepts the account.
    pub(crate) async fn probe(&self) -> Result<()> {
        let ping = redis::cmd("PING");
        let reply = retry(CONNECT_TIMEOUT, |timeout| self.command("", &ping, timeout)).await;
        reply.and_then(parse::<String>).map(drop).map_err(Error::without_doubt)
    }

    pub(crate) fn is_cluster(&self) -> bool {
        matches!(self.0.config.topology, Topology::Cluster)
    }

    /// How many replicas must acknowledge a grant or a write.
    pub(crate) fn required_replicas(&self) -> u16 {
        self.0.config.replicas
    }

    /// Sends one command about `key`.
    pub(crate) async fn command(
        &self,
        key: &str,
        command: &Cmd,
        timeout: Duration,
    ) -> Result<Value> {
        let mut pipeline = redis::pipe();
        pipeline.add_command(command.clone());
        let mut replies = self
            .send(slot_of(key.as_bytes()), ConnectionKind::Commands, &pipeline, timeout)
            .await?;
        Ok(replies.pop().unwrap_or_default())
    }

    /// Sends a pipeline whose first command is about `slot`. It is sent again only after a
    /// redirection, which means that it did not run.
    pub(crate) async fn send(
        &self,
        slot: u16,
        via: ConnectionKind,
        pipeline: &Pipeline,
        timeout: Duration,
    ) -> Result<Vec<Value>> {
        let node = self.owner(slot, timeout).await?;
        let replies = self.send_to(&node, via, pipeline, timeout).await?;
        match self.redirection(&node, &replies) {
            None => Ok(replies),
            Some(to) => Box::pin(self.follow(to, via, pipeline, timeout)).await,
        }
    }

    async fn follow(
        &self,
        mut to: Address,
        via: ConnectionKind,
        pipeline: &Pipeline,
        timeout: Duration,
    ) -> Result<Vec<Value>> {
        // ASKING is needed after ASK, and harmless after MOVED.
        let mut asking = redis::pipe();
        asking.cmd("ASKING");
        for command in pipeline.cmd_iter() {
            asking.add_command(command.clone());
        }
        for _ in 0..MAX_REDIRECTIONS {
            let node = self.node(to)?;
            let replies: Vec<Value> =
                self.send_to(&node, via, &asking, timeout).await?.into_iter().skip(1).collect();
            match self.redirection(&node, &replies) {
                Some(next) => to = next,
                None => return Ok(replies),
            }
        }
        Err(Error::new(ErrorKind::Unavailable, "the cluster's nodes disagree on who serves a slot"))
    }

    fn redirection(&self, from: &Node, replies: &[Value]) -> Option<Address> {
        let Some(Value::ServerError(error)) = replies.first() else { return None };
        if !self.is_cluster() || !matches!(error.code(), "MOVED" | "ASK") {
            return None;
        }
        if error.code() == "MOVED" {
            self.doubt_routes();
        }
        let (host, port) = error.details()?.split_once(' ')?.1.rsplit_once(':')?;
        Some(announced(&from.address, host, port.parse().ok()?))
    }

    pub(crate) async fn send_to(
        &self,
        node: &Arc<Node>,
        via: ConnectionKind,
        pipeline: &Pipeline,
        timeout: Duration,
    ) -> Result<Vec<Value>> {
        let replies =
            node.send(via, pipeline, timeout).await.inspect_err(|_| self.doubt_routes())?;
        if let Some(Value::ServerError(error)) = replies.first() {
            self.note_error_reply(node, Cause::of(error));
        }
        Ok(replies)
    }

    fn note_error_reply(&self, node: &Node, cause: Cause) {
        if matches!(cause, Cause::ReadOnly | Cause::OutOfService) {
            self.doubt_routes();
        }
        if cause == Cause::ReadOnly {
            node.disconnect();
        }
    }

    pub(crate) fn doubt_routes(&self) {
        self.0.routes.lock().checked_at = None;
    }

    pub(crate) async fn subscribe(
        &self,
        channel: &str,
        timeout: Duration,
    ) -> Result<redis::aio::PubSub> {
        // A cluster passes messages to all of its nodes, so any will do.
        let node = self.owner(rand::random_range(0..crate::slots::SLOTS), timeout).await?;
        node.subscribe(channel, timeout).await
    }

    /// In a fixed order, for scans.
    pub(crate) async fn primaries(&self, timeout: Duration) -> Result<Vec<Arc<Node>>> {
        self.owner(0, timeout).await?;
        Ok(self.0.routes.lock().primaries().into_values().collect())
    }

    pub(crate) async fn owner(&self, slot: u16, timeout: Duration) -> Result<Arc<Node>> {
        if let Some(node) = self.trusted_owner(slot, timeout) {
            return Ok(node);
        }
        // Half of the timeout, so that old routes can still be tried if nobody answers.
        let router = self.clone();
        let discovered = in_own_task(async move { router.discover(timeout / 2).await }).await;
        let owner = self.0.routes.lock().owner(slot);
        if discovered.is_err() && owner.is_some() {
            // Or else every request would wait for silent sentinels while the primary is well.
            self.0.routes.lock().checked_at = Some(Instant::now());
        }
        owner.ok_or_else(|| {
            self.doubt_routes();
            let unserved = || {
                Error::new(ErrorKind::Unavailable, format!("no cluster node serves slot {slot}"))
            };
            discovered.err().map_or_else(unserved, Error::without_doubt)
        })
    }

    fn trusted_owner(&self, slot: u16, timeout: Duration) -> Option<Arc<Node>> {
        let mut routes = self.0.routes.lock();
        let checked_at = routes.checked_at?;
        if matches!(self.0.config.topology, Topology::Sentinel { .. })
            && checked_at.elapsed() > SENTINEL_REFRESH
        {
            if checked_at.elapsed() > SENTINEL_STALE {
                return None;
            }
            routes.checked_at = Some(Instant::now());
            let router = self.clone();
            tokio::spawn(async move { router.discover(timeout).await });
        }
        routes.owner(slot)
    }

    async fn discover(&self, timeout: Duration) -> Result<()> {
        let Shared { config, seeds, routes, discovering } = &*self.0;
        let turn = tokio::time::timeout(timeout, discovering.lock());
        let asked_at = Instant::now();
        let _turn = turn.await.map_err(|_| {
            Error::new(ErrorKind::Unavailable, "no Redis primary was found in time")
        })?;
        if routes.lock().checked_at.is_some_and(|checked_at| checked_at > asked_at) {
            return Ok(());
        }
        let owners = match (&config.topology, config.seeds.first()) {
            (Topology::Single, Some(address)) => sole_owner(address.clone()),
            (Topology::Sentinel { service, .. }, _) => {
                ask_sentinels(seeds, service, timeout).await?
            }
            _ => ask_cluster(&self.some_cluster_nodes(), timeout).await?,
        };
        let mut nodes = routes.lock().primaries();
        let mut found = Vec::new();
        for (slots, address) in owners {
            let node = nodes.remove(&address).map_or_else(|| self.node(address.clone()), Ok)?;
            found.push((slots, Arc::clone(&node)));
            nodes.insert(address, node);
        }
        *routes.lock() = Routes { owners: found, checked_at: Some(Instant::now()) };
        Ok(())
    }

    fn some_cluster_nodes(&self) -> Vec<Arc<Node>> {
        let mut known = self.0.routes.lock().primaries();
        known.extend(self.0.seeds.iter().map(|seed| (seed.address.clone(), Arc::clone(seed))));
        let mut nodes: Vec<_> = known.into_values().collect();
        nodes.shuffle(&mut rand::rng());
        nodes.truncate(NODES_ASKED);
        nodes
    }

    fn node(&self, address: Address) -> Result<Arc<Node>> {
        let Shared { config, seeds, routes, .. } = &*self.0;
        let seed =
            || seeds.iter().find(|seed| self.is_cluster() && seed.address == address).cloned();
        let known = routes.lock().primaries().remove(&address).or_else(seed);
        known.map_or_else(|| Node::new(config, address, &config.account).map(Arc::new), Ok)
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.config.url.fmt(f)
    }
}
