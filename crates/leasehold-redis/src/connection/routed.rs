//! One node of a cluster, as reached through the application's cluster client.
//!
//! That client sends a request again when its connection breaks, and does not tell. The second copy may
//! be refused although the first was applied. So each request also asks which connection has carried it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use redis::cluster_async::ClusterConnection;
use redis::cluster_routing::{Route, SingleNodeRoutingInfo, SlotAddr};
use redis::{Pipeline, RedisResult, Value};

use super::connector::Open;
use super::hello::{Hello, hello};
use crate::slots::SLOTS;

/// One for commands and one for renewals.
const SHARED: usize = 2;

/// The latest connections to the cluster, numbered. Each leads to every node, so the nodes share them.
#[derive(Clone, Default)]
pub(super) struct SharedConnections {
    latest: Arc<Mutex<VecDeque<(u64, ClusterConnection)>>>,
    opening: Arc<tokio::sync::Mutex<()>>,
}

pub(super) struct ClusterNode {
    open: Open<ClusterConnection>,
    shared: SharedConnections,
    /// The number of the last one that it has taken.
    taken: AtomicU64,
    /// One that it serves, by which the requests that have no key find it.
    pub(super) slot: Arc<AtomicU16>,
}

impl ClusterNode {
    pub(super) fn new(open: Open<ClusterConnection>, shared: SharedConnections) -> Self {
        let slot = Arc::new(AtomicU16::new(rand::random_range(0..SLOTS)));
        Self { open, shared, taken: AtomicU64::new(0), slot }
    }

    /// One that this node has not had yet, since it asks again when its last has gone silent.
    pub(super) async fn open(&self) -> RedisResult<Routed> {
        let connection = match self.take_shared() {
            Some(connection) => connection,
            None => self.open_shared().await?,
        };
        Ok(Routed { connection, slot: Arc::clone(&self.slot), ids: Arc::default() })
    }

    fn take_shared(&self) -> Option<ClusterConnection> {
        let is_new = |(number, _): &&(u64, _)| self.taken.fetch_max(*number, Relaxed) < *number;
        self.shared.latest.lock().iter().find(is_new).map(|(_, connection)| connection.clone())
    }

    async fn open_shared(&self) -> RedisResult<ClusterConnection> {
        let _opening = self.shared.opening.lock().await;
        if let Some(connection) = self.take_shared() {
            return Ok(connection);
        }
        let connection = (self.open)().await?;
        let mut shared = self.shared.latest.lock();
        let number = shared.back().map_or(1, |(last, _)| last + 1);
        self.taken.fetch_max(number, Relaxed);
        if shared.len() == SHARED {
            shared.pop_front();
        }
        shared.push_back((number, connection.clone()));
        Ok(connection)
    }
}

#[derive(Clone)]
pub(super) struct Routed {
    connection: ClusterConnection,
    slot: Arc<AtomicU16>,
    /// Of the connections that have answered, as the servers number them. The latest is first. While a
    /// slot moves, requests for one node are also answered by others.
    ids: Arc<Mutex<[Option<i64>; 4]>>,
}

impl Routed {
    /// `None` if the replies have come over a connection that was not known when the request was sent.
    pub(super) async fn send(
        &mut self,
        slot: Option<u16>,
        pipeline: &Pipeline,
    ) -> RedisResult<Option<Vec<Value>>> {
        let known = *self.ids.lock();
        let (replies, id) = self.send_unchecked(slot, pipeline.clone()).await?;
        Ok(known.contains(&id).then_some(replies))
    }

    /// For requests that may run twice.
    pub(super) async fn send_unchecked(
        &mut self,
        slot: Option<u16>,
        mut pipeline: Pipeline,
    ) -> RedisResult<(Vec<Value>, Option<i64>)> {
        let count = pipeline.add_command(hello()).len();
        // Named, or a client that reads from replicas would send our reads there.
        let route = Route::new(slot.unwrap_or(self.slot.load(Relaxed)), SlotAddr::Master);
        let route = SingleNodeRoutingInfo::SpecificNode(route);
        let mut replies = self.connection.route_pipeline(pipeline, 0, count, route).await?;
        let id = replies.pop().and_then(Hello::read).and_then(|hello| hello.connection_id);
        let mut ids = self.ids.lock();
        if !ids.contains(&id) {
            let [second, third, fourth, _] = *ids;
            *ids = [id, second, third, fourth];
        }
        Ok((replies, id))
    }
}
