//! Sends a request to the primary for its slot, and follows redirections.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use leasehold::adapter::retry;
use leasehold::{Error, ErrorKind, Result};
use redis::{Cmd, Pipeline, ServerError, StreamingCredentialsProvider, Value};

use super::config::{Address, Config, Source, Topology};
use super::connector::{Connector, Given};
use super::errors::{Cause, parse};
use super::node::{ConnectionKind, Node};
use super::overheard::Burst;
use super::routes::Routes;
use super::slot_map::announced;
use super::subscription::Subscription;
use super::tls::Verification;
use crate::slots::slot_of;

const MAX_REDIRECTIONS: usize = 4;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Router {
    routes: Arc<Routes>,
    /// The server has refused a request for having keys in several slots.
    enforces_slots: Arc<AtomicBool>,
}

impl Router {
    pub(crate) fn new(url: &str) -> Result<Self> {
        Self::of(Config::parse(url)?.into())
    }

    pub(crate) fn with_credentials(
        url: &str,
        provider: impl StreamingCredentialsProvider + 'static,
    ) -> Result<Self> {
        Self::of(Config { credentials: Some(Arc::new(provider)), ..Config::parse(url)? }.into())
    }

    pub(crate) fn given(connector: Connector) -> Self {
        let routes = Routes::without_seeds(Config::given(connector).into());
        Self { routes: Arc::new(routes), enforces_slots: Arc::default() }
    }

    /// The same servers, over connections of its own.
    pub(crate) fn separate(&self) -> Result<Self> {
        Self::of(Arc::clone(&self.routes.config))
    }

    fn of(config: Arc<Config>) -> Result<Self> {
        Ok(Self { routes: Arc::new(Routes::new(config)?), enforces_slots: Arc::default() })
    }

    /// The application's cluster client may send a request twice, and passes on no messages.
    pub(crate) fn has_cluster_client(&self) -> bool {
        matches!(self.routes.config.source, Source::Given(Given::Cluster(_)))
    }

    /// Checks that a primary answers and accepts the account.
    pub(crate) async fn probe(&self) -> Result<()> {
        let ping = redis::cmd("PING");
        let reply = retry(CONNECT_TIMEOUT, |timeout| self.command("", &ping, timeout)).await;
        reply.and_then(parse::<String>).map(drop).map_err(Error::without_doubt)
    }

    /// Whether slots may have different primaries. Like the next, it is learnt from replies, so
    /// ask after the layout's check.
    pub(crate) fn is_cluster(&self) -> bool {
        self.routes.has_slot_map()
    }

    /// Whether the keys of one request must share a slot. That is up to the server, not the URL, so
    /// all its clients come to use the same token counters.
    pub(crate) fn has_slots(&self) -> bool {
        self.is_cluster() || self.enforces_slots.load(Ordering::Relaxed)
    }

    /// `None` without TLS.
    pub(crate) fn verification(&self) -> Option<Verification> {
        self.routes.config.tls.as_ref().map(|tls| tls.verification)
    }

    /// How many replicas must acknowledge a grant or a write.
    pub(crate) fn required_replicas(&self) -> u16 {
        self.routes.config.replicas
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
        let replies = self.send_via(&node, Some(slot), via, pipeline, timeout).await?;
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
            let node = self.routes.node(to)?;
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
        let to = announced(&from.address, host, port.parse().ok()?);
        if to == from.address {
            // Our connections were made while that address led to another node.
            from.disconnect();
        }
        Some(to)
    }

    pub(crate) async fn send_to(
        &self,
        node: &Arc<Node>,
        via: ConnectionKind,
        pipeline: &Pipeline,
        timeout: Duration,
    ) -> Result<Vec<Value>> {
        self.send_via(node, None, via, pipeline, timeout).await
    }

    async fn send_via(
        &self,
        node: &Arc<Node>,
        slot: Option<u16>,
        via: ConnectionKind,
        pipeline: &Pipeline,
        timeout: Duration,
    ) -> Result<Vec<Value>> {
        let replies =
            node.send(slot, via, pipeline, timeout).await.inspect_err(|_| self.doubt_routes())?;
        if let Some(Value::ServerError(error)) = replies.first() {
            self.note_error_reply(node, error)?;
        }
        Ok(replies)
    }

    fn note_error_reply(&self, node: &Node, error: &ServerError) -> Result<()> {
        match Cause::of(error) {
            Cause::Replica => {
                self.doubt_routes();
                node.disconnect();
            }
            Cause::OutOfService => self.doubt_routes(),
            Cause::CrossSlot => self.enforces_slots.store(true, Ordering::Relaxed),
            Cause::Redirected if !self.is_cluster() => return Err(self.not_alone(node)),
            _ => {}
        }
        Ok(())
    }

    fn not_alone(&self, node: &Node) -> Error {
        let cause = format!("the server at {} is one node of a cluster", node.address);
        let config = &self.routes.config;
        match config.topology {
            Topology::Cluster => config.error(&format!("{cause}; let it answer CLUSTER SLOTS")),
            _ => config.wrong_form(&cause, "cluster"),
        }
    }

    pub(crate) fn doubt_routes(&self) {
        self.routes.doubt();
    }

    pub(crate) async fn subscribe(&self, channel: &str, timeout: Duration) -> Result<Subscription> {
        self.subscribe_for(channel, Arc::default(), timeout).await
    }

    pub(crate) async fn subscribe_for(
        &self,
        channel: &str,
        burst: Arc<Burst>,
        timeout: Duration,
    ) -> Result<Subscription> {
        // A cluster passes messages to all of its nodes, so any will do.
        let node = self.owner(rand::random_range(0..crate::slots::SLOTS), timeout).await?;
        node.subscribe(channel, burst, timeout).await
    }

    /// In a fixed order, for scans.
    pub(crate) async fn primaries(&self, timeout: Duration) -> Result<Vec<Arc<Node>>> {
        self.owner(0, timeout).await?;
        Ok(self.routes.primaries())
    }

    pub(crate) async fn owner(&self, slot: u16, timeout: Duration) -> Result<Arc<Node>> {
        self.routes.owner(slot, timeout).await
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.routes.config.url() {
            Some(url) => url.fmt(f),
            None => f.write_str("the application's pool or client"),
        }
    }
}
