//! The agenda: one sorted set for a namespace, in slot 0.
//!
//! Where there are slots, a name's script cannot reach it. It is then changed around the write.

use std::sync::LazyLock;
use std::time::Duration;

use leasehold::adapter::{KeyRange, Move};
use leasehold::{Batch, Error, Namespace, Result};
use redis::Cmd;

use super::arguments::lex_bounds;
use super::reply::Reply;
use crate::connection::{Call, ConnectionKind, Router, Script, parse};
use crate::slots::tag;

const SLOT: u16 = 0;
/// In the place of a state, which never has a control character. So the index's permission covers it.
const ENDING: &str = "\u{1f}agenda";

static MOVES: LazyLock<Script> = LazyLock::new(|| Script::new(&[include_str!("moves.lua")]));

pub(super) fn key(key_prefix: &str) -> String {
    [key_prefix, "index/", tag(SLOT), ENDING].concat()
}

pub(super) struct Agenda<'a> {
    router: &'a Router,
    key: String,
}

impl<'a> Agenda<'a> {
    pub(super) fn of(router: &'a Router, namespace: &Namespace) -> Self {
        Self { router, key: key(&namespace.key_prefix()) }
    }

    pub(super) async fn list(&self, range: &KeyRange, timeout: Duration) -> Result<Vec<String>> {
        let mut list = redis::cmd("ZRANGEBYLEX");
        list.arg(&self.key).arg(lex_bounds(range)).arg("LIMIT").arg(0).arg(range.limit);
        parse(self.router.command(&self.key, &list, timeout).await?)
    }

    pub(super) async fn reschedule(&self, moves: &[Move], timeout: Duration) -> Result<Vec<bool>> {
        let arguments = |command: &mut Cmd| {
            command.arg(1).arg(&self.key);
            for entry in moves.iter().flat_map(|it| [&it.from, &it.to]) {
                command.arg(entry.as_deref().unwrap_or_default());
            }
        };
        let call = Call { script: &MOVES, slot: SLOT, via: ConnectionKind::Commands, arguments };
        call.run(self.router, timeout).await
    }

    /// Runs `write`, which leaves the agenda out of `batch`.
    pub(super) async fn around(
        &self,
        batch: &Batch,
        write: impl Future<Output = Result<Reply>>,
        timeout: Duration,
    ) -> Result<Reply> {
        let add = |entry: &str| Move::new(None, Some(entry.to_owned()));
        let remove = |entry: &str| Move::new(Some(entry.to_owned()), None);
        if let Some(reminder) = batch.reminder() {
            self.reschedule(&[add(reminder)], timeout).await.map_err(Error::without_doubt)?;
        }
        let reply = write.await?;
        let mut moves = Vec::new();
        if reply.status != "conflict" {
            // After "moved" too: an earlier copy may have been applied, and an entry too many is harmless.
            let is_applied = reply.status == "ok";
            moves.extend(batch.agenda().filter_map(|(entry, is_added)| match is_added {
                true => Some(add(entry)),
                false => is_applied.then(|| remove(entry)),
            }));
        }
        moves.extend(batch.reminder().map(remove));
        if let Err(error) = self.reschedule(&moves, timeout).await {
            tracing::debug!(%error, "the agenda has only the reminder of a write");
        }
        Ok(reply)
    }
}
