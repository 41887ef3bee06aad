//! Runs `operations.lua`, for one call or for many.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use leasehold::adapter::{BatchSender, Turns, Values};
use leasehold::{Error, Result};
use redis::{Arg, Cmd, ToRedisArgs, Value};

use crate::connection::{Call, ConnectionKind, Router, Script, server_error};

static OPERATIONS: LazyLock<Script> = LazyLock::new(|| {
    Script::new(&[
        include_str!("fence.lua"),
        include_str!("../permissions.lua"),
        include_str!("../primary.lua"),
        include_str!("operations.lua"),
        include_str!("batch.lua"),
    ])
});

/// One operation on one name.
pub(super) struct Operation {
    pub(super) slot: u16,
    pub(super) keys: Vec<String>,
    /// From the fence on.
    pub(super) arguments: Cmd,
    pub(super) is_urgent: bool,
}

/// The operations of one namespace that take one kind of connection.
pub(super) struct Operations {
    pub(super) router: Router,
    /// The namespace's, if they wait for replicas.
    pub(super) replicated_under: Option<String>,
    pub(super) turns: Arc<Turns>,
}

impl Operations {
    /// Makes no copy of `arguments` to keep, so they may be large.
    pub(super) async fn run_alone(
        &self,
        slot: u16,
        keys: &[String],
        arguments: impl ToRedisArgs,
        timeout: Duration,
    ) -> Result<Value> {
        let append = |command: &mut Cmd| {
            command.arg(keys.len()).arg(keys).arg(Values::ENOUGH_BYTES);
            command.arg(keys.len()).arg("").arg(&arguments);
        };
        let reply = self.run(slot, append, timeout).await?.pop();
        reply.ok_or_else(|| Error::unreadable("a reply from Redis"))?
    }

    async fn run(
        &self,
        slot: u16,
        arguments: impl Fn(&mut Cmd),
        timeout: Duration,
    ) -> Result<Vec<Result<Value>>> {
        let call = Call { script: &OPERATIONS, slot, via: ConnectionKind::Commands, arguments };
        let request = call.run_replicated(&self.router, self.replicated_under.as_deref(), timeout);
        let Value::Array(replies) = self.turns.run(timeout, request).await? else {
            return Err(Error::unreadable("a reply from Redis"));
        };
        let own = |reply| match reply {
            Value::BulkString(error) => Err(server_error(&String::from_utf8_lossy(&error))),
            reply => Ok(reply),
        };
        Ok(replies.into_iter().map(own).collect())
    }

    async fn run_all(&self, batch: &[Operation], timeout: Duration) -> Result<Vec<Result<Value>>> {
        let slot = batch.first().map_or(0, |first| first.slot);
        let replies = self.run(slot, |command| append(command, batch), timeout).await?;
        if replies.len() != batch.len() {
            return Err(Error::unreadable("a reply from Redis"));
        }
        Ok(replies)
    }
}

fn append(command: &mut Cmd, batch: &[Operation]) {
    command.arg(batch.iter().map(|operation| operation.keys.len()).sum::<usize>());
    batch.iter().for_each(|operation| _ = command.arg(&operation.keys));
    command.arg(Values::ENOUGH_BYTES);
    for Operation { keys, arguments, .. } in batch {
        command.arg(keys.len()).arg(arguments.args_iter().len());
        for argument in arguments.args_iter() {
            if let Arg::Simple(bytes) = argument {
                command.arg(bytes);
            }
        }
    }
}

impl BatchSender for Operations {
    type Call = Operation;
    type Reply = Value;

    const MAX_CALLS: usize = 64;
    const MAX_IN_FLIGHT: usize = 8;
    const MAY_SEND_INLINE: bool = true;
    const MAY_MIX_TIMEOUTS: bool = false;

    fn subject(call: &Operation) -> Option<u64> {
        Some(call.slot.into())
    }

    fn is_urgent(call: &Operation) -> bool {
        call.is_urgent
    }

    async fn send(&self, batch: Vec<Operation>, timeout: Duration) -> Result<Vec<Result<Value>>> {
        self.router.together_or_alone(&batch, |calls| self.run_all(calls, timeout)).await
    }
}
