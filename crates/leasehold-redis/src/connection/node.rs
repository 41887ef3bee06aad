//! The connections to one server.

use std::sync::Arc;
use std::time::Duration;

use deadpool_redis::{Connection, Hook, HookError, Manager, Pool, PoolError};
use leasehold::{Error, ErrorKind, Result};
use redis::aio::ConnectionLike;
use redis::{Pipeline, Value};
use tokio::time::{Instant, timeout_at};

use super::config::{Address, Config};
use super::dialer::Dialer;
use super::errors::{no_connection, no_reply, not_primary, transport_error};
use super::hello::{Hello, hello};
use super::lines::{Lines, Silence};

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
        silence: &Silence,
    ) -> Result<Self> {
        let dialer = Arc::new(Dialer::new(config, address.clone(), is_sentinel)?);
        let (pool, blocking) = (pool(&dialer, POOL_SIZE)?, pool(&dialer, BLOCKING_POOL_SIZE)?);
        let lines = Lines::new(Arc::clone(&dialer), silence.clone());
        Ok(Self { address, dialer, lines, pool, blocking })
    }

    /// Sends `pipeline` once and gives a reply for each command, error replies included.
    pub(super) async fn send(
        &self,
        via: ConnectionKind,
        pipeline: &Pipeline,
        timeout: Duration,
    ) -> Result<Vec<Value>> {
        match via {
            ConnectionKind::Commands | ConnectionKind::Renewals => {
                let line = self.lines.get(via == ConnectionKind::Renewals, timeout).await?;
                self.lines.exchange(&line, pipeline, timeout).await
            }
            ConnectionKind::Reads => Box::pin(self.read(pipeline, timeout)).await,
            ConnectionKind::Validated { reply_by } => {
                Box::pin(self.send_validated(pipeline, timeout, reply_by)).await
            }
            ConnectionKind::Blocking { reply_by } => {
                let reply_by = reply_by.unwrap_or(Instant::now() + timeout);
                Box::pin(async {
                    let connection = self.check_out(&self.blocking, timeout).await?;
                    self.exchange(connection, pipeline, reply_by).await
                })
                .await
            }
        }
    }

    async fn read(&self, pipeline: &Pipeline, timeout: Duration) -> Result<Vec<Value>> {
        let line = self.lines.get(false, timeout).await?;
        if !self.dialer.answers_hello() {
            return self.lines.exchange(&line, pipeline, timeout).await;
        }
        let mut pipeline = pipeline.clone();
        let mut replies =
            self.lines.exchange(&line, pipeline.add_command(hello()), timeout).await?;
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
        let refusal = match self.check_out(&self.pool, timeout).await {
            Ok(connection) => return self.exchange(connection, pipeline, reply_by).await,
            Err(refusal) if Instant::now() >= send_by => return Err(refusal),
            Err(refusal) => refusal,
        };
        // The server takes no new connection, but may serve those that it has.
        let line = timeout_at(send_by, self.lines.any_that_answers()).await;
        let line = line.ok().flatten().ok_or(refusal)?;
        let left = reply_by.saturating_duration_since(Instant::now());
        self.lines.exchange(&line, pipeline, left).await
    }

    async fn check_out(&self, pool: &Pool, timeout: Duration) -> Result<Connection> {
        match tokio::time::timeout(timeout, pool.get()).await {
            Ok(Ok(connection)) => Ok(connection),
            Ok(Err(
                PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)),
            )) => Err(self.dialer.explain(error, timeout).await),
            Ok(Err(PoolError::PostCreateHook(HookError::Message(objection)))) => {
                Err(Error::new(ErrorKind::Unavailable, objection))
            }
            Ok(Err(_)) | Err(_) => {
                // The other idle connections are probably as silent, and each would cost an attempt.
                pool.retain(|_, _| false);
                Err(no_connection(&self.address))
            }
        }
    }

    async fn exchange(
        &self,
        mut connection: Connection,
        pipeline: &Pipeline,
        reply_by: Instant,
    ) -> Result<Vec<Value>> {
        let request = connection.req_packed_commands(pipeline, 0, pipeline.len());
        let error = match timeout_at(reply_by, request).await {
            Ok(Ok(replies)) => return Ok(replies),
            Ok(Err(error)) => transport_error(&self.address, error),
            Err(_) => no_reply(&self.address),
        };
        drop(Connection::take(connection));
        Err(error)
    }

    /// Makes the next requests connect anew, in case the address now leads to another server.
    pub(super) fn disconnect(&self) {
        self.lines.clear();
        self.pool.retain(|_, _| false);
        self.blocking.retain(|_, _| false);
    }
}

fn pool(dialer: &Arc<Dialer>, size: u16) -> Result<Pool> {
    let (info, settings) = (dialer.driver.client.get_connection_info(), &dialer.driver.settings);
    let manager = Manager::new_with_config(info.clone(), settings.clone())
        .map_err(|error| Error::invalid(error.to_string()))?;
    let dialer = Arc::clone(dialer);
    let greet = Hook::async_fn(move |connection, _| {
        let dialer = Arc::clone(&dialer);
        Box::pin(async move {
            let greeted = dialer.greet(connection, dialer.ping()).await;
            greeted.map_err(HookError::Backend)?.map_err(|it| HookError::message(it.to_string()))
        })
    });
    let pool = Pool::builder(manager).max_size(size.into()).post_create(greet).build();
    pool.map_err(|error| Error::invalid(error.to_string()))
}
