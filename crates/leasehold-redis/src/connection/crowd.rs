//! Keeps callers that stop polling from blocking a connection from the application's pool.
//!
//! The driver reserves each free place in its queue for the caller that has waited longest, even if that
//! caller is not polled. Enough of them leave no place for anyone else, and we cannot enlarge this queue.

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::in_own_task;
use leasehold::{Error, ErrorKind, Result};
use redis::{Pipeline, RedisResult, Value};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::wire::Wire;

/// Fewer than the 50 places that the driver's queue has by default.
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
    /// What [`Wire::send`] gives, unless the request's task has failed. Only a request in a crowd pays
    /// for a task and a copy.
    pub(super) async fn send(
        &self,
        mut wire: Wire,
        slot: Option<u16>,
        pipeline: &Pipeline,
        timeout: Duration,
    ) -> Result<RedisResult<Result<Vec<Value>>>> {
        if let Ok(_place) = self.0.try_acquire() {
            return Ok(wire.send(slot, pipeline).await);
        }
        let (pipeline, asked_at) = (pipeline.clone(), Instant::now());
        in_own_task(async move {
            // Another runtime may have sent an acquire's release while this one stood still.
            if asked_at.elapsed() > timeout {
                let message = "the runtime stalled before a request to Redis could be sent";
                return Err(Error::new(ErrorKind::Unavailable, message));
            }
            Ok(wire.send(slot, &pipeline).await)
        })
        .await
    }
}
