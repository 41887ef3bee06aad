//! Connections to one server that each serve one request at a time.

use std::sync::Arc;
use std::time::Duration;

use deadpool::managed::{self, Metrics, Object, PoolError, RecycleResult};
use leasehold::{Error, ErrorKind, Result};
use redis::{Pipeline, RedisError, Value};
use tokio::time::{Instant, timeout_at};

use super::dialer::Dialer;
use super::errors::{no_connection, no_reply, transport_error};
use super::wire::Wire;

pub(super) struct Pool(managed::Pool<Manager>);

pub(super) struct Manager(Arc<Dialer>);

pub(super) enum Failure {
    Driver(RedisError),
    Objection(Error),
}

impl managed::Manager for Manager {
    type Type = Wire;
    type Error = Failure;

    async fn create(&self) -> Result<Wire, Failure> {
        self.0.connect(self.0.ping()).await.map_err(Failure::Driver)?.map_err(Failure::Objection)
    }

    async fn recycle(&self, wire: &mut Wire, _: &Metrics) -> RecycleResult<Failure> {
        Ok(wire.ask(&self.0.ping()).await.map(drop).map_err(Failure::Driver)?)
    }
}

impl Pool {
    pub(super) fn new(dialer: &Arc<Dialer>, size: u16) -> Result<Self> {
        let pool = managed::Pool::builder(Manager(Arc::clone(dialer))).max_size(size.into());
        pool.build().map(Self).map_err(|error| Error::invalid(error.to_string()))
    }

    /// One that has just been made, or has just answered.
    pub(super) async fn check_out(&self, timeout: Duration) -> Result<Object<Manager>> {
        let Manager(dialer) = self.0.manager();
        match tokio::time::timeout(timeout, self.0.get()).await {
            Ok(Ok(connection)) => Ok(connection),
            Ok(Err(PoolError::Backend(Failure::Driver(error)))) => {
                Err(dialer.explain(error, timeout).await)
            }
            Ok(Err(PoolError::Backend(Failure::Objection(objection)))) => {
                Err(Error::new(ErrorKind::Unavailable, objection.to_string()))
            }
            Ok(Err(_)) | Err(_) => {
                // The other idle connections are probably as silent, and each would cost an attempt.
                self.clear();
                Err(no_connection(&dialer.address))
            }
        }
    }

    pub(super) async fn exchange(
        &self,
        mut connection: Object<Manager>,
        pipeline: &Pipeline,
        reply_by: Instant,
    ) -> Result<Vec<Value>> {
        let address = &self.0.manager().0.address;
        let error = match timeout_at(reply_by, connection.send(None, pipeline)).await {
            Ok(Ok(replies)) => return replies,
            Ok(Err(error)) => transport_error(address, error),
            Err(_) => no_reply(address),
        };
        drop(Object::take(connection));
        Err(error)
    }

    pub(super) fn clear(&self) {
        self.0.retain(|_, _| false);
    }
}
