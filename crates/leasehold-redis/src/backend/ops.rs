//! Sends the operations of many tickets as one script.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use leasehold::adapter::{BatchSender, Turn};
use leasehold::{Error, Result};
use redis::{Cmd, Value};

use super::subject::Subject;
use crate::connection::{Call, ConnectionKind, Router, Script, parse, server_error};
use crate::slots::tag;

static OPS: LazyLock<Script> = LazyLock::new(|| {
    Script::new(&[
        include_str!("clock.lua"),
        include_str!("batch.lua"),
        include_str!("../primary.lua"),
        // Every run defines the script's functions anew, and most runs need none of these.
        "local function load_queue_ops()",
        include_str!("../permissions.lua"),
        include_str!("entries.lua"),
        include_str!("queue.lua"),
        include_str!("queue_ops.lua"),
        include_str!("permits.lua"),
        include_str!("dispatch.lua"),
        "end",
        include_str!("ops.lua"),
    ])
});

pub(super) enum Op {
    Acquire {
        may_queue: bool,
        /// The ticket has asked before, so it may have a place to keep.
        is_repeated: bool,
        /// Is released first.
        after: Option<Arc<Subject>>,
    },
    Renew(u64),
    /// With the slot that a semaphore's member passes on.
    Release(Option<u32>),
    Revoke(u64),
    AskToStop(u64),
    /// Asks where a semaphore's member stands.
    Turn,
}

impl Op {
    pub(super) fn may_grant(&self) -> bool {
        matches!(self, Self::Acquire { .. })
    }

    fn letter(&self) -> u8 {
        match self {
            Self::Acquire { may_queue: true, .. } => b'a',
            Self::Acquire { may_queue: false, .. } => b't',
            Self::Renew(_) => b'n',
            Self::Release(_) => b'r',
            Self::Revoke(_) => b'x',
            Self::AskToStop(_) => b's',
            Self::Turn => b'u',
        }
    }

    /// Each costs the server a string, so those that the script would not read are left out.
    fn argument_count(&self) -> u8 {
        match self {
            Self::Release(None) | Self::Turn => 1,
            Self::Acquire { after: None, .. } => 2,
            _ => 3,
        }
    }

    fn append_arguments(&self, subject: &Subject, command: &mut Cmd) {
        command.arg(&subject.member).arg((self.argument_count() > 1).then_some(subject.ttl_ms));
        match self {
            Self::Acquire { after, .. } => command.arg(after.as_ref().map(|it| &it.member)),
            Self::Renew(token) | Self::Revoke(token) | Self::AskToStop(token) => command.arg(token),
            Self::Release(slot) => command.arg(slot),
            Self::Turn => command,
        };
    }
}

#[derive(Clone, Copy)]
pub(super) enum Reply {
    /// A token, 1 for done, 2 for renewed and asked to stop, or 0 for busy or gone.
    Number(u64),
    Queued {
        token: u64,
        recheck: Duration,
    },
    /// It holds the name of a semaphore.
    Member {
        token: u64,
        turn: Turn,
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

    fn subject((_, subject): &Self::Call) -> Option<u64> {
        Some(subject.keys.slot.into())
    }

    fn is_urgent((op, _): &Self::Call) -> bool {
        match op {
            Op::Acquire { is_repeated, after, .. } => *is_repeated || after.is_some(),
            Op::Turn => false,
            Op::Renew(_) | Op::Release(_) | Op::Revoke(_) | Op::AskToStop(_) => true,
        }
    }

    async fn send(&self, batch: Vec<Self::Call>, timeout: Duration) -> Result<Vec<Result<Reply>>> {
        self.router.together_or_alone(&batch, |calls| self.send_together(calls, timeout)).await
    }
}

impl Ops {
    async fn send_together(
        &self,
        batch: &[(Op, Arc<Subject>)],
        timeout: Duration,
    ) -> Result<Vec<Result<Reply>>> {
        let subjects = || batch.iter().map(|(_, subject)| &**subject);
        let semaphores = || subjects().filter(|subject| subject.permits.is_some());
        let (counter, slot) = self.counter(subjects().next().map_or(0, |first| first.keys.slot));
        let arguments = |command: &mut Cmd| {
            command.arg(1 + 2 * batch.len() + semaphores().count()).arg(&counter);
            subjects().for_each(|subject| _ = command.arg(subject.keys.lock()));
            subjects().for_each(|subject| _ = command.arg(subject.keys.queue()));
            semaphores().for_each(|subject| _ = command.arg(subject.keys.spares()));
            command.arg(self.channel_prefix()).arg(heads(batch));
            batch.iter().for_each(|(op, subject)| op.append_arguments(subject, command));
            semaphores().for_each(|subject| _ = command.arg(subject.permits));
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

/// The script's short route reads all of its locks at once, so it is not for a lock that comes twice.
fn heads(batch: &[(Op, Arc<Subject>)]) -> Vec<u8> {
    let slots = Vec::from_iter(batch.iter().map(|(_, subject)| subject.keys.slot));
    let route = |subject: &Subject| match subject.permits {
        Some(_) => b's',
        None if slots.iter().filter(|slot| **slot == subject.keys.slot).count() == 1 => b'1',
        None => b'+',
    };
    batch.iter().flat_map(|(op, it)| [op.letter(), route(it), op.argument_count()]).collect()
}

fn reply(reply: Value) -> Result<Reply> {
    match &reply {
        Value::BulkString(error) => Err(server_error(&String::from_utf8_lossy(error))),
        Value::Array(fields) if fields.len() == 3 => {
            let (token, recheck_ms, slot): (u64, i64, i64) = parse(reply)?;
            let turn = match (u64::try_from(recheck_ms), u32::try_from(slot)) {
                (Ok(ms), _) => Turn::Wait { recheck: Some(Duration::from_millis(ms)) },
                (_, Ok(slot)) => Turn::Come(Some(slot)),
                _ => Turn::Unknown,
            };
            Ok(Reply::Member { token, turn })
        }
        Value::Array(_) => parse(reply).map(|(token, recheck_ms)| Reply::Queued {
            token,
            recheck: Duration::from_millis(recheck_ms),
        }),
        _ => parse(reply).map(Reply::Number),
    }
}
