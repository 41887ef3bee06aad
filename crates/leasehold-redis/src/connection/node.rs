//! The connections to one server.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use deadpool_redis::{Connection, Manager, Pool, PoolError};
use leasehold::adapter::{in_own_task, wait_in_line};
use leasehold::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use redis::aio::{ConnectionLike, MultiplexedConnection, PubSub};
use redis::{AsyncConnectionConfig, Pipeline, RedisConnectionInfo, RedisResult, Value};
use tokio::time::{self, Instant, timeout_at};

use super::config::{Address, Config};
use super::errors::{connect_error, transport_error};

pub(crate) const POOL_SIZE: u16 = 8;
pub(crate) const BLOCKING_POOL_SIZE: u16 = 32;

/// Which connection a request takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ConnectionKind {
    Commands,
    /// Its own, so that nothing slow or large is ever ahead of a renewal.
    Renewals,
    /// For what cannot be resent: one from the pool, which has just been made or has just answered.
    /// The request's timeout bounds only the checkout.
    Validated {
        reply_by: Instant,
    },
    /// For WAIT, which holds up all that is behind it: validated too, but from a pool apart, so
    /// that the other kinds can always reconnect.
    Blocking {
        reply_by: Option<Instant>,
    },
}

pub(crate) struct Node {
    pub(crate) address: Address,
    client: redis::Client,
    pool: Pool,
    blocking: Pool,
    commands: Arc<Kept>,
    renewals: Arc<Kept>,
}

/// A connection that is detached from the pool and kept, since every checkout costs a round trip.
/// It no longer counts towards the size of the pool.
#[derive(Default)]
struct Kept {
    connection: Mutex<Option<Arc<Pipelined>>>,
    connecting: tokio::sync::Mutex<()>,
}

struct Pipelined {
    connection: MultiplexedConnection,
    replies: AtomicU64,
}

impl Node {
    pub(super) fn new(
        config: &Config,
        address: Address,
        account: &RedisConnectionInfo,
    ) -> Result<Self> {
        let client =
            config.client(&address, account).map_err(|error| connect_error(&address, error))?;
        // Each request brings its own timeout.
        let settings =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let pool = |size: u16| {
            let manager =
                Manager::new_with_config(client.get_connection_info().clone(), settings.clone())
                    .map_err(|error| connect_error(&address, error))?;
            let pool = Pool::builder(manager).max_size(size.into()).build();
            pool.map_err(|error| Error::invalid(error.to_string()))
        };
        let (pool, blocking) = (pool(POOL_SIZE)?, pool(BLOCKING_POOL_SIZE)?);
        Ok(Self {
            address,
            client,
            pool,
            blocking,
            commands: Arc::default(),
            renewals: Arc::default(),
        })
    }

    /// Sends `pipeline` once and gives a reply for each command, error replies included.
    pub(super) async fn send(
        self: &Arc<Self>,
        via: ConnectionKind,
        pipeline: &Pipeline,
        timeout: Duration,
    ) -> Result<Vec<Value>> {
        let deadline = Instant::now() + timeout;
        let kept = match via {
            ConnectionKind::Commands => &self.commands,
            ConnectionKind::Renewals => &self.renewals,
            ConnectionKind::Validated { reply_by } => {
                return Box::pin(self.send_validated(&self.pool, pipeline, deadline, reply_by))
                    .await;
            }
            ConnectionKind::Blocking { reply_by } => {
                let reply_by = reply_by.unwrap_or(deadline);
                return Box::pin(self.send_validated(&self.blocking, pipeline, deadline, reply_by))
                    .await;
            }
        };
        let current = kept.connection.lock().clone();
        let connection = match current {
            Some(connection) => connection,
            None => {
                let (node, kept) = (Arc::clone(self), Arc::clone(kept));
                let connect = async move {
                    timeout_at(deadline, node.connect(&kept))
                        .await
                        .map_err(|_| node.no_connection())?
                };
                in_own_task(connect).await.map_err(Error::without_doubt)?
            }
        };
        let replies = self.exchange_in_line(&connection, pipeline, timeout).await;
        if replies.is_err() {
            // A frozen link gives no error, so a timeout counts as one.
            kept.connection.lock().take_if(|current| Arc::ptr_eq(current, &connection));
        }
        replies
    }

    /// Replies come in order. So while others get theirs, this request is only waiting behind them,
    /// as it may for long if their values are large.
    async fn exchange_in_line(
        &self,
        line: &Pipelined,
        pipeline: &Pipeline,
        timeout: Duration,
    ) -> Result<Vec<Value>> {
        let (mut connection, mut seen) =
            (line.connection.clone(), line.replies.load(Ordering::Relaxed));
        let is_moving = || {
            let replies = line.replies.load(Ordering::Relaxed);
            std::mem::replace(&mut seen, replies) != replies
        };
        let request = connection.req_packed_commands(pipeline, 0, pipeline.len());
        let replies = self.replies(wait_in_line(request, timeout, is_moving).await)?;
        line.replies.fetch_add(1, Ordering::Relaxed);
        Ok(replies)
    }

    async fn send_validated(
        &self,
        pool: &Pool,
        pipeline: &Pipeline,
        send_by: Instant,
        reply_by: Instant,
    ) -> Result<Vec<Value>> {
        let mut connection = timeout_at(send_by, self.check_out(pool)).await.map_err(|_| {
            // The other idle connections are probably as silent, and each would cost an attempt.
            pool.retain(|_, _| false);
            self.no_connection()
        })??;
        let request = connection.req_packed_commands(pipeline, 0, pipeline.len());
        let replies = self.replies(timeout_at(reply_by, request).await.ok());
        if replies.is_err() {
            drop(Connection::take(connection));
        }
        replies
    }

    /// `None` is a timeout.
    fn replies(&self, answer: Option<RedisResult<Vec<Value>>>) -> Result<Vec<Value>> {
        let silence = || {
            let message = format!("Redis at {} did not answer in time", self.address);
            Error::new(ErrorKind::Indeterminate, message)
        };
        answer.ok_or_else(silence)?.map_err(|error| transport_error(&self.address, error))
    }

    async fn connect(&self, kept: &Kept) -> Result<Arc<Pipelined>> {
        let _connecting = kept.connecting.lock().await;
        if let Some(connection) = kept.connection.lock().clone() {
            return Ok(connection);
        }
        let connection = Connection::take(self.check_out(&self.pool).await?);
        let connection = Arc::new(Pipelined { connection, replies: AtomicU64::new(0) });
        *kept.connection.lock() = Some(Arc::clone(&connection));
        Ok(connection)
    }

    async fn check_out(&self, pool: &Pool) -> Result<Connection> {
        pool.get().await.map_err(|error| match error {
            PoolError::Backend(error) => connect_error(&self.address, error),
            _ => self.no_connection(),
        })
    }

    /// Makes the next requests connect anew, in case the address now leads to another server.
    pub(super) fn disconnect(&self) {
        self.commands.connection.lock().take();
        self.renewals.connection.lock().take();
        self.pool.retain(|_, _| false);
        self.blocking.retain(|_, _| false);
    }

    pub(super) async fn subscribe(&self, channel: &str, timeout: Duration) -> Result<PubSub> {
        let subscribe = async {
            let mut subscription = self.client.get_async_pubsub().await?;
            subscription.subscribe(channel).await.map(|()| subscription)
        };
        let subscribed =
            time::timeout(timeout, subscribe).await.map_err(|_| self.no_connection())?;
        subscribed.map_err(|error| connect_error(&self.address, error))
    }

    fn no_connection(&self) -> Error {
        let message = format!("cannot connect to Redis at {}: no answer in time", self.address);
        Error::new(ErrorKind::Unavailable, message)
    }
}
