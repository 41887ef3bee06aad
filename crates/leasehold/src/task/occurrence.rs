//! What a task that is run once per period remembers from one occurrence to the next.

use serde::{Deserialize, Serialize};

use super::phase::Phase;
use super::record::Record;
use crate::contract::batch::Batch;
use crate::contract::store::Store;
use crate::error::{Error, Result};
use crate::fenced::reads::Reads;
use crate::json::{decode, encode};

pub(super) const OCCURRENCE: &str = "\u{1f}occurrence";
const MAX_SET_ASIDE: usize = 100;

/// Its times are by the store's clock.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Occurrence {
    pub(super) began_ms: u64,
    /// When an earlier one last finished.
    finished_ms: Option<u64>,
    /// What the names of the latest copies have after the task's name and `@`, oldest first.
    pub(super) set_aside: Vec<String>,
    /// It is over, and its keys are being cleared for the next.
    pub(super) is_closing: bool,
    /// It is to be copied first, to the last of `set_aside`.
    pub(super) needs_copy: bool,
}

impl Occurrence {
    pub(super) async fn load<S: Store>(reads: &Reads<'_, S>) -> Result<Option<Self>> {
        let unreadable =
            |_| Error::unreadable(format!("the occurrence of {:?}", reads.view.name()));
        let stored = reads.any_value(OCCURRENCE).await?;
        stored.map(|stored| decode(&stored.bytes).map_err(unreadable)).transpose()
    }

    pub(super) fn beginning_at(began_ms: u64) -> Self {
        Self { began_ms, ..Self::default() }
    }

    pub(super) fn put(&self, batch: Batch) -> Result<Batch> {
        Ok(batch.change(OCCURRENCE.to_owned(), Some(encode(self)?)))
    }

    /// When this one, whose record is `record`, or else an earlier one has finished.
    pub(super) fn last_finished_ms(&self, record: &Record) -> Option<u64> {
        let own = (record.phase == Phase::Finished).then(|| record.updated_at_store_ms());
        own.or(self.finished_ms)
    }

    pub(super) fn close(&mut self, record: &Record, copy: Option<String>) {
        self.finished_ms = self.last_finished_ms(record);
        (self.is_closing, self.needs_copy) = (true, copy.is_some());
        self.set_aside.extend(copy);
        self.set_aside.drain(..self.set_aside.len().saturating_sub(MAX_SET_ASIDE));
    }

    pub(super) fn next(self, began_ms: u64) -> Self {
        Self { began_ms, is_closing: false, needs_copy: false, ..self }
    }
}
