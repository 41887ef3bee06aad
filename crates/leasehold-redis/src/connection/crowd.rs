//! Keeps callers that stop polling from blocking a shared connection.
//!
//! The driver's queue is bounded, and reserves each free place for the caller that has waited longest,
//! even if that caller is not polled. Enough of them would leave no place for anyone else.

use std::sync::Arc;

use leasehold::Result;
use leasehold::adapter::in_own_task;
use redis::{Pipeline, RedisResult, Value};
use tokio::sync::Semaphore;

use super::wire::Wire;

/// Fewer than the 50 places in the driver's queue, which a connection from a pool has too.
const IN_CALLERS_TASKS: usize = 32;

/// One for a whole client, since all nodes share a queue if they are reached through a cluster client.
#[derive(Clone)]
pub(super) struct Crowd(Arc<Semaphore>);

impl Default for Crowd {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(IN_CALLERS_TASKS)))
    }
}

impl Crowd {
    /// As [`Wire::send`]. Only a request in a crowd pays for a task and a copy.
    pub(super) async fn send(
        &self,
        mut wire: Wire,
        slot: Option<u16>,
        pipeline: &Pipeline,
    ) -> RedisResult<Result<Vec<Value>>> {
        if let Ok(_place) = self.0.try_acquire() {
            return wire.send(slot, pipeline).await;
        }
        let pipeline = pipeline.clone();
        let sent = in_own_task(async move { Ok(wire.send(slot, &pipeline).await) });
        sent.await.unwrap_or_else(|error| Ok(Err(error)))
    }
}
