//! A task's messages, among its keys.
//!
//! | key, under `mail/` | value |
//! |---|---|
//! | `slot/N` | a message. A sender needs a free slot, which bounds the mailbox without a counter to compete for |
//! | `topic/HASH/N` | nothing. The versions of these keys give a topic's order |
//! | `id/HASH` | a random number of the call that sent a message with this topic and id. It stays until the task is pruned |
//! | `bell` | nothing. Every send puts it, so an unchanged version proves that no message has come |

use std::collections::VecDeque;

use futures_util::future::try_join_all;

use super::digest::digest;
use super::json::Json;
use super::record::{Record, now_ms};
use crate::contract::batch::{Batch, Version};
use crate::contract::store::Store;
use crate::error::Result;
use crate::fenced::reads::Reads;
use crate::json::decode;
use crate::name::check_text;
use crate::page::Query;

/// As many as one page of keys holds.
pub(super) const MAX_MESSAGES: usize = 1000;
/// With its journal entry, a message fits a write on every store.
pub(super) const MAX_MESSAGE_BYTES: usize = 512 << 10;
pub(super) const BELL: &str = "\u{1f}mail/bell";
pub(super) const SLOTS: &str = "\u{1f}mail/slot/";

pub(super) struct Topic {
    /// What the keys of its messages start with.
    prefix: String,
}

/// A message that waits.
#[derive(Clone)]
pub(super) struct Place {
    slot: String,
    version: Version,
}

/// The start of a topic's messages, oldest first. Later ones can only join behind them.
pub(super) type Backlog = VecDeque<Place>;

impl Topic {
    pub(super) fn new(topic: &str) -> Result<Self> {
        check_text("topic", topic)?;
        Ok(Self { prefix: format!("\u{1f}mail/topic/{:.32}/", digest(topic)?) })
    }

    pub(super) fn id_key(&self, id: &str) -> Result<String> {
        Ok(format!("\u{1f}mail/id/{:.32}", digest(&(&self.prefix, id))?))
    }

    pub(super) fn put(&self, batch: Batch, slot: usize, message: Vec<u8>) -> Batch {
        batch
            .condition(format!("{SLOTS}{slot}"), None)
            .change(format!("{SLOTS}{slot}"), Some(message))
            .change(format!("{}{slot}", self.prefix), Some(Vec::new()))
            .change(BELL.to_owned(), Some(Vec::new()))
    }

    pub(super) fn consume(&self, batch: Batch, Place { slot, version }: &Place) -> Batch {
        batch
            .condition([SLOTS, slot].concat(), Some(*version))
            .change([SLOTS, slot].concat(), None)
            .change([&self.prefix, slot.as_str()].concat(), None)
    }

    /// The oldest message, unless it came after the `bell` that was read before this call.
    pub(super) async fn first<S: Store>(
        &self,
        reads: &Reads<'_, S>,
        bell: Option<Version>,
        backlog: &mut Backlog,
    ) -> Result<Option<(Place, Json)>> {
        let mut is_fresh = bell.is_none();
        loop {
            let Some(place) = backlog.front() else {
                if std::mem::replace(&mut is_fresh, true) {
                    return Ok(None);
                }
                *backlog = self.backlog(reads, bell).await?;
                continue;
            };
            match reads.any_value(&[SLOTS, &place.slot].concat()).await? {
                Some(message) if message.version == place.version => {
                    return Ok(Some((place.clone(), decode(&message.bytes)?)));
                }
                _ => backlog.pop_front(),
            };
        }
    }

    async fn backlog<S: Store>(
        &self,
        reads: &Reads<'_, S>,
        bell: Option<Version>,
    ) -> Result<Backlog> {
        let keys = reads.any_keys(&Query::prefix(&self.prefix).size(MAX_MESSAGES)).await?.items;
        let values = try_join_all(keys.iter().map(|key| reads.any_value(key))).await?;
        let mut places = Vec::from_iter(keys.iter().zip(values).filter_map(|(key, value)| {
            Some(Place {
                slot: key.strip_prefix(&self.prefix)?.to_owned(),
                version: value?.version,
            })
        }));
        // A later one may have a predecessor that the listing was too early for.
        places.retain(|place| Some(place.version) <= bell);
        places.sort_by_key(|place| place.version);
        Ok(places.into())
    }
}

/// Whether a time or a message has made the task of `record` due.
pub(super) async fn is_due<S: Store>(reads: &Reads<'_, S>, record: &Record) -> Result<bool> {
    if record.phase.due_ms().is_some_and(|at_ms| at_ms <= now_ms()) {
        return Ok(true);
    }
    for topic in record.phase.awaited_topics() {
        let first = Query::prefix(Topic::new(topic)?.prefix).size(1);
        if !reads.any_keys(&first).await?.items.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}
