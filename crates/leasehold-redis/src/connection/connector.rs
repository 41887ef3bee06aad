//! The pools and clients that an application can bring.

use std::fmt;
use std::sync::Arc;

use deadpool::managed::{Manager, Object, Pool};
use deadpool_redis::{cluster, sentinel};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::sentinel::SentinelClient;
use redis::{Client, RedisError, RedisResult, Value};

use super::errors::Cause;

pub(super) type Open<C> = Arc<dyn Fn() -> BoxFuture<'static, RedisResult<C>> + Send + Sync>;

/// What `from_pool` and `from_client` take: a pool of [`deadpool_redis`] for one server, Sentinel or
/// Cluster, or a [`Client`], [`SentinelClient`] or [`ClusterClient`]. See the [crate docs](crate#your-own-pool-or-client).
pub struct Connector(pub(super) Given);

#[derive(Clone)]
pub(super) enum Given {
    /// Its address and settings can be read. Those of the others cannot.
    Client(Box<Client>),
    Primary(Open<MultiplexedConnection>),
    Cluster(Open<ClusterConnection>),
}

fn opener<S, C, F>(source: S, open: impl Fn(S) -> F + Send + Sync + 'static) -> Open<C>
where
    S: Clone + Send + Sync + 'static,
    F: Future<Output = RedisResult<C>> + Send + 'static,
{
    Arc::new(move || open(source.clone()).boxed())
}

/// Not by a checkout: the pool may have none free while its users wait for a lock, and an idle one
/// may belong to a runtime that stalls.
async fn open_beside<M, W>(
    pool: Pool<M, W>,
    take: fn(W) -> MultiplexedConnection,
) -> RedisResult<MultiplexedConnection>
where
    M: Manager<Type = MultiplexedConnection, Error = RedisError>,
    W: From<Object<M>>,
{
    let mut connection = pool.manager().create().await?;
    match connection.send_packed_command(&redis::cmd("PING")).await? {
        // The pool may log in with a hook, which only a checkout runs.
        Value::ServerError(error) if Cause::of(&error) == Cause::BadLogin => {
            Ok(pool.get().await.map_or(connection, take))
        }
        _ => Ok(connection),
    }
}

impl From<deadpool_redis::Pool> for Connector {
    fn from(pool: deadpool_redis::Pool) -> Self {
        Self(Given::Primary(opener(pool, |it| open_beside(it, deadpool_redis::Connection::take))))
    }
}

impl From<sentinel::Pool> for Connector {
    fn from(pool: sentinel::Pool) -> Self {
        Self(Given::Primary(opener(pool, |it| open_beside(it, sentinel::Connection::take))))
    }
}

impl From<cluster::Pool> for Connector {
    fn from(pool: cluster::Pool) -> Self {
        Self(Given::Cluster(opener(pool, |pool| async move { pool.manager().create().await })))
    }
}

impl From<Client> for Connector {
    fn from(client: Client) -> Self {
        Self(Given::Client(client.into()))
    }
}

impl From<SentinelClient> for Connector {
    fn from(client: SentinelClient) -> Self {
        let client = Arc::new(tokio::sync::Mutex::new(client));
        Self(Given::Primary(opener(client, |client| async move {
            client.lock().await.get_async_connection().await
        })))
    }
}

impl From<ClusterClient> for Connector {
    fn from(client: ClusterClient) -> Self {
        Self(Given::Cluster(opener(
            client,
            |client| async move { client.get_async_connection().await },
        )))
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Connector")
    }
}
