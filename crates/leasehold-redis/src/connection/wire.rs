//! An open connection, of either kind.

use leasehold::{Error, ErrorKind, Result};
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{Cmd, Pipeline, RedisResult, Value};

use super::routed::Routed;

#[derive(Clone)]
pub(super) enum Wire {
    Direct(MultiplexedConnection),
    Routed(Routed),
}

impl Wire {
    /// For a command that changes nothing.
    pub(super) async fn ask(&mut self, command: &Cmd) -> RedisResult<Value> {
        match self {
            Self::Direct(connection) => connection.send_packed_command(command).await,
            Self::Routed(routed) => {
                let pipeline = redis::pipe().add_command(command.clone()).clone();
                let (mut replies, _) = Box::pin(routed.send_unchecked(None, pipeline)).await?;
                Ok(replies.pop().unwrap_or_default())
            }
        }
    }

    /// The outer error is the connection's. After the inner one it can still be used.
    pub(super) async fn send(
        &mut self,
        slot: Option<u16>,
        pipeline: &Pipeline,
    ) -> RedisResult<Result<Vec<Value>>> {
        match self {
            Self::Direct(connection) => {
                connection.req_packed_commands(pipeline, 0, pipeline.len()).await.map(Ok)
            }
            Self::Routed(routed) => Ok(Box::pin(routed.send(slot, pipeline)).await?.ok_or_else(|| {
                let message = "the Redis cluster client has reconnected, and may have sent a request twice";
                Error::new(ErrorKind::Indeterminate, message)
            })),
        }
    }
}
