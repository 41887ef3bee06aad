//! The whole job: lock, read a counter, write it back and unlock.

use std::sync::Arc;
use std::time::{Duration, Instant};

use leasehold::adapter::async_trait;
use leasehold::{Locks, Store};
use redis::AsyncCommands;
use redis::aio::MultiplexedConnection;

use super::{LockApi, TTL};
use crate::Result;
use crate::load::Contender;

fn next(old: Option<&[u8]>) -> Vec<u8> {
    let count = old.and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_be_bytes);
    (count + 1).to_be_bytes().into()
}

/// In one call.
pub struct Update(pub Locks, pub Arc<dyn Store>);

#[async_trait]
impl Contender for Update {
    async fn cycle(&self, name: &str, _: Duration) -> Result<Duration> {
        let (asked, count) = (Instant::now(), |old: Option<Vec<u8>>| async move {
            Ok::<_, leasehold::Error>(next(old.as_deref()))
        });
        self.0.lock(name).update(&self.1, "count", count).await?;
        Ok(asked.elapsed())
    }
}

/// Through a handle, with a confirmed release.
pub struct StepByStep(pub Locks, pub Arc<dyn Store>);

#[async_trait]
impl Contender for StepByStep {
    async fn cycle(&self, name: &str, _: Duration) -> Result<Duration> {
        let asked = Instant::now();
        let held = self.0.lock(name).claim(&self.1).await?;
        held.put("count", next(held.get("count").await?.as_deref())).await?;
        Ok(held.release().await.map(|()| asked.elapsed())?)
    }
}

pub(super) struct RslockUpdate(pub(super) rslock::LockManager, pub(super) MultiplexedConnection);

#[async_trait]
impl Contender for RslockUpdate {
    async fn cycle(&self, name: &str, _: Duration) -> Result<Duration> {
        let (asked, key, mut data) = (Instant::now(), format!("count/{name}"), self.1.clone());
        let lock = self.0.lock(name, TTL).await?;
        let old: Option<Vec<u8>> = data.get(&key).await?;
        data.set::<_, _, ()>(&key, next(old.as_deref())).await?;
        self.0.unlock(&lock).await;
        Ok(asked.elapsed())
    }
}

pub(super) struct LockApiUpdate(pub(super) LockApi);

#[async_trait]
impl Contender for LockApiUpdate {
    async fn cycle(&self, name: &str, _: Duration) -> Result<Duration> {
        let (asked, key) = (Instant::now(), format!("count/{name}"));
        let (lock, mut data) = (self.0.lock(name).await?, self.0.client.kv_client());
        let old = data.get(&*key, None).await?;
        data.put(key, next(old.kvs().first().map(|old| old.value())), None).await?;
        self.0.client.lock_client().unlock(lock.key()).await?;
        Ok(asked.elapsed())
    }
}
