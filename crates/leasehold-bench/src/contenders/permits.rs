//! Semaphores.

use std::time::{Duration, Instant};

use leasehold::adapter::async_trait;
use leasehold::{Locks, Owner};
use redis::aio::MultiplexedConnection;
use redis::{AsyncCommands, Script};

use super::{TTL, timed};
use crate::Result;
use crate::load::{Contender, hold};

const PERMITS: u32 = 100;
const POLL: Duration = Duration::from_millis(10);

pub(super) struct Permits(pub(super) Locks);

#[async_trait]
impl Contender for Permits {
    async fn cycle(&self, name: &str, held_for: Duration) -> Result<Duration> {
        let (guard, wait) = timed(self.0.lock(name).permits(PERMITS)).await;
        hold(held_for).await?;
        Ok(guard?.release().await.map(|()| wait)?)
    }
}

/// The semaphore that teams write themselves. It has no order, no token and no renewal.
pub(super) struct SortedSet(MultiplexedConnection, Script);

impl SortedSet {
    pub(super) fn new(connection: MultiplexedConnection) -> Self {
        let take = "local now = redis.call('TIME')[1] \
            redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - ARGV[3]) \
            return redis.call('ZCARD', KEYS[1]) < tonumber(ARGV[2]) and redis.call('ZADD', KEYS[1], now, ARGV[1])";
        Self(connection, Script::new(take))
    }
}

#[async_trait]
impl Contender for SortedSet {
    async fn cycle(&self, name: &str, held_for: Duration) -> Result<Duration> {
        let (asked, owner) = (Instant::now(), Owner::random().to_string());
        let (mut connection, mut take) = (self.0.clone(), self.1.key(name));
        take.arg(&owner).arg(PERMITS).arg(TTL.as_secs());
        while !take.invoke_async::<bool>(&mut connection).await? {
            tokio::time::sleep(POLL).await;
        }
        let wait = asked.elapsed();
        hold(held_for).await?;
        connection.zrem::<_, _, ()>(name, &owner).await?;
        Ok(wait)
    }
}
