//! Sends the operations of many tickets as one script.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::future::join_all;
use leasehold::adapter::{BatchSender, Keyspace};
use leasehold::{Error, ErrorKind, Name, Result};
use redis::{Cmd, Value};

use crate::connection::{Call, ConnectionKind, Router, Script, parse, server_error};
use crate::slots::{slot_of, tag};

static OPS: LazyLock<Script> = LazyLock::new(|| {
    Script::new(&[
        include_str!("entries.lua"),
        include_str!("batch.lua"),
        include_str!("../primary.lua"),
        // Every run defines the script's functions anew, and most runs need none of these.
        "local function load_queue_ops()",
        include_str!("../permissions.lua"),
        include_str!("queue.lua"),
        include_str!("queue_ops.lua"),
        "end",
        include_str!("ops.lua"),
    ])
});

/// The keys of one lock, all in one slot.
pub(super) struct LockKeys {
    /// `NAMESPACE/queue/{TAG}` and then the lock key.
    queue: String,
    lock_at: usize,
    pub(super) slot: u16,
}

impl LockKeys {
    pub(super) fn new(key_prefix: &str, keyspace: &Keyspace, name: &Name) -> Self {
        let lock = [keyspace.lock_prefix(), name.as_str()].concat();
        let slot = slot_of(lock.as_bytes());
        let queue = [key_prefix, "queue/", tag(slot), &lock].concat();
        Self { lock_at: queue.len() - lock.len(), queue, slot }
    }

    pub(super) fn lock(&self) -> &str {
        self.queue.get(self.lock_at..).unwrap_or_default()
    }

    pub(super) fn queue(&self) -> &str {
        &self.queue
    }
}

/// What a ticket's operations have in common.
pub(super) struct Subject {
    pub(super) keys: LockKeys,
    pub(super) member: String,
    pub(super) ttl_ms: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Op {
    Acquire,
    Try,
    Renew(u64),
    Release,
    Revoke(u64),
}

impl Op {
    pub(super) fn may_grant(self) -> bool {
        matches!(self, Self::Acquire | Self::Try)
    }

    fn letter(self) -> u8 {
        match self {
            Self::Acquire => b'a',
            Self::Try => b't',
            Self::Renew(_) => b'n',
            Self::Release => b'r',
            Self::Revoke(_) => b'x',
        }
    }
}

pub(super) enum Reply {
    /// A token, 1 for done, or 0 for busy or gone.
    Number(u64),
    Queued {
        token: u64,
        recheck: Duration,
    },
}

pub(super) struct Ops {
    pub(super) router: Router,
    pub(super) key_prefix: String,
    pub(super) via: ConnectionKind,
}

impl Ops {
    /// The counter that serves `slot`, and the slot that it is in. One serves a whole server.
    pub(super) fn counter(&self, slot: u16) -> (String, u16) {
        let slot = if self.router.has_slots() { slot } else { 0 };
        ([&self.key_prefix, "generation/", tag(slot)].concat(), slot)
    }

    pub(super) fn channel_prefix(&self) -> String {
        [&self.key_prefix, "wake/"].concat()
    }
}

impl BatchSender for Ops {
    type Call = (Op, Arc<Subject>);
    type Reply = Reply;

    const MAX_CALLS: usize = 64;
    const MAX_IN_FLIGHT: usize = 4;
    const MAY_SEND_INLINE: bool = true;

    /// The script reads all of its locks before it changes any.
    fn fits(batch: &[Self::Call], (_, next): &Self::Call) -> bool {
        batch.iter().all(|(_, other)| other.keys.slot != next.keys.slot)
    }

    async fn send(&self, batch: Vec<Self::Call>, timeout: Duration) -> Result<Vec<Result<Reply>>> {
        let had_slots = self.router.has_slots();
        // Redis checks all keys before the script starts: for the account, and for their slots.
        let may_pass_alone = |error: &Error| match error.kind() {
            ErrorKind::Denied => batch.len() > 1,
            ErrorKind::Invalid => self.router.has_slots() && (batch.len() > 1 || !had_slots),
            _ => false,
        };
        match self.send_together(&batch, timeout).await {
            Err(error) if may_pass_alone(&error) => {
                let alone = batch.chunks(1).map(|call| self.send_together(call, timeout));
                let replies = Box::pin(join_all(alone)).await.into_iter();
                Ok(replies
                    .flat_map(|reply| reply.unwrap_or_else(|error| vec![Err(error)]))
                    .collect())
            }
            replies => replies,
        }
    }
}

impl Ops {
    async fn send_together(
        &self,
        batch: &[(Op, Arc<Subject>)],
        timeout: Duration,
    ) -> Result<Vec<Result<Reply>>> {
        let (counter, slot) =
            self.counter(batch.first().map_or(0, |(_, subject)| subject.keys.slot));
        let arguments = |command: &mut Cmd| {
            command.arg(1 + 2 * batch.len()).arg(&counter);
            for (_, subject) in batch {
                command.arg(subject.keys.lock());
            }
            for (_, subject) in batch {
                command.arg(subject.keys.queue());
            }
            command.arg(self.channel_prefix());
            command.arg(Vec::from_iter(batch.iter().map(|(op, _)| op.letter())));
            for (_, subject) in batch {
                command.arg(&subject.member).arg(subject.ttl_ms);
            }
            for (op, _) in batch {
                if let Op::Renew(token) | Op::Revoke(token) = op {
                    command.arg(token);
                }
            }
        };
        let may_grant = batch.iter().any(|(op, _)| op.may_grant());
        match (Call { script: &OPS, slot, via: self.via, arguments })
            .run_replicated(&self.router, may_grant.then_some(&self.key_prefix), timeout)
            .await?
        {
            Value::Array(replies) if replies.len() == batch.len() => {
                Ok(replies.into_iter().map(reply).collect())
            }
            _ => Err(Error::unreadable("a reply from Redis")),
        }
    }
}

fn reply(reply: Value) -> Result<Reply> {
    match reply {
        Value::BulkString(error) => Err(server_error(&String::from_utf8_lossy(&error))),
        Value::Array(_) => parse(reply).map(|(token, recheck_ms)| Reply::Queued {
            token,
            recheck: Duration::from_millis(recheck_ms),
        }),
        _ => parse(reply).map(Reply::Number),
    }
}
