//! The connections to one server.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use leasehold::Result;
use redis::{Pipeline, Value};
use tokio::time::{Instant, timeout_at};

use super::config::{Address, Config};
use super::crowd::Crowd;
use super::dialer::Dialer;
use super::driver::Driver;
use super::errors::not_primary;
use super::hello::{Hello, hello};
use super::lines::{Lines, Silence};
use super::pooled::Pool;
use super::routed::SharedConnections;

pub(crate) const POOL_SIZE: u16 = 8;
pub(crate) const BLOCKING_POOL_SIZE: u16 = 32;

/// Which connection a request takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ConnectionKind {
    Commands,
    /// The same, for what a primary that has become a replica would answer from older data. The
    /// server is asked for its role in the same round trip.
    Reads,
    /// Its own, so that nothing slow or large is ever ahead of a renewal.
    Renewals,
    /// For what cannot be resent: one from the pool, which has just been made or has just answered.
    /// The request's timeout bounds only the checkout.
    Validated {
        reply_by: Instant,
    },
    /// For WAIT, which holds up all that is behind it: validated too, but from a pool apart, so
    /// that the other kinds never wait for it.
    Blocking {
        reply_by: Option<Instant>,
    },
}

/// What all nodes of one client share.
#[derive(Default)]
pub(super) struct Common {
    silence: Silence,
    crowd: Crowd,
    to_cluster: SharedConnections,
}

pub(crate) struct Node {
    pub(crate) address: Address,
    pub(super) dialer: Arc<Dialer>,
    /// Not from a pool, since every checkout costs a round trip.
    lines: Lines,
    pool: Pool,
    blocking: Pool,
}

impl Node {
    pub(super) fn new(
        config: &Arc<Config>,
        address: Address,
        is_sentinel: bool,
        common: &Common,
    ) -> Result<Self> {
        let dialer =
            Arc::new(Dialer::new(config, address.clone(), is_sentinel, &common.to_cluster)?);
        let (pool, blocking) =
            (Pool::new(&dialer, POOL_SIZE)?, Pool::new(&dialer, BLOCKING_POOL_SIZE)?);
        let crowd = (!matches!(dialer.driver, Driver::Direct(_))).then(|| common.crowd.clone());
        let lines = Lines::new(Arc::clone(&dialer), common.silence.clone(), crowd);
        Ok(Self { address, dialer, lines, pool, blocking })
    }

    pub(super) fn serves(&self, slot: u16) {
        if let Driver::Cluster(node) = &self.dialer.driver {
            node.slot.store(slot, Ordering::Relaxed);
        }
    }

    /// Sends `pipeline` once and gives a reply for each command, error replies included. `slot` is that
    /// of its first key, if it has one.
    pub(super) async fn send(
        &self,
        slot: Option<u16>,
        via: ConnectionKind,
        pipeline: &Pipeline,
        timeout: Duration,
    ) -> Result<Vec<Value>> {
        match via {
            ConnectionKind::Commands | ConnectionKind::Renewals => {
                let line = self.lines.get(via == ConnectionKind::Renewals, timeout).await?;
                self.lines.exchange(&line, slot, pipeline, timeout).await
            }
            ConnectionKind::Reads => Box::pin(self.read(slot, pipeline, timeout)).await,
            ConnectionKind::Validated { reply_by } => {
                Box::pin(self.send_validated(pipeline, timeout, reply_by)).await
            }
            ConnectionKind::Blocking { reply_by } => {
                let reply_by = reply_by.unwrap_or(Instant::now() + timeout);
                Box::pin(async {
                    let connection = self.blocking.check_out(timeout).await?;
                    self.blocking.exchange(connection, pipeline, reply_by).await
                })
                .await
            }
        }
    }

    async fn read(
        &self,
        slot: Option<u16>,
        pipeline: &Pipeline,
        timeout: Duration,
    ) -> Result<Vec<Value>> {
        let line = self.lines.get(false, timeout).await?;
        if !self.dialer.answers_hello() {
            return self.lines.exchange(&line, slot, pipeline, timeout).await;
        }
        let mut pipeline = pipeline.clone();
        let mut replies =
            self.lines.exchange(&line, slot, pipeline.add_command(hello()), timeout).await?;
        if replies.pop().and_then(Hello::read).is_some_and(|hello| hello.is_replica) {
            self.disconnect();
            return Err(not_primary(&self.address));
        }
        Ok(replies)
    }

    async fn send_validated(
        &self,
        pipeline: &Pipeline,
        timeout: Duration,
        reply_by: Instant,
    ) -> Result<Vec<Value>> {
        let send_by = Instant::now() + timeout;
        let refusal = match self.pool.check_out(timeout).await {
            Ok(connection) => return self.pool.exchange(connection, pipeline, reply_by).await,
            Err(refusal) if Instant::now() >= send_by => return Err(refusal),
            Err(refusal) => refusal,
        };
        // The server takes no new connection, but may serve those that it has.
        let line = timeout_at(send_by, self.lines.any_that_answers()).await;
        let line = line.ok().flatten().ok_or(refusal)?;
        let left = reply_by.saturating_duration_since(Instant::now());
        self.lines.exchange(&line, None, pipeline, left).await
    }

    /// Makes the next requests connect anew, in case the address now leads to another server.
    pub(super) fn disconnect(&self) {
        self.lines.clear();
        self.pool.clear();
        self.blocking.clear();
    }
}
