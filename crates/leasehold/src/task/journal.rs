//! The stored entries of steps.

use std::fmt;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::json::Json;
use super::phase::index;
use super::record::Record;
use crate::contract::batch::{Batch, Version};
use crate::contract::store::Store;
use crate::error::{Error, Result, quoted};
use crate::fenced::handle::Fenced;
use crate::fenced::reads::Reads;
use crate::json::{decode, encode};
use crate::page::{Page, Query};

pub(super) const STEPS: &str = "\u{1f}step/";
/// An empty key for each step that has an intent and no result, so that those are cheap to find.
pub(super) const OPEN: &str = "\u{1f}open/";

/// A UUID for one step of one task. Every holder gets the same, so a remote system that honours it
/// applies the effect once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct IdempotencyKey(Uuid);

impl IdempotencyKey {
    pub(super) fn new(task: &Record, step: &str) -> Self {
        Self(Uuid::new_v5(&task.incarnation, step.as_bytes()))
    }
}

impl fmt::Display for IdempotencyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Sorts the steps of a task in the order in which they began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StepOrder(
    /// The holder's token, since the clocks of two holders may differ.
    pub(super) u64,
    /// Microseconds since 1970.
    pub(super) u64,
);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    Applied(Json),
    Failed(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct JournalEntry {
    pub(super) input_digest: String,
    /// When the remote system may first have seen the key.
    pub(super) first_ms: u64,
    /// The latest attempt: its time, its random id, and its holder's token.
    pub(super) attempt_ms: u64,
    pub(super) attempt: u64,
    pub(super) token: u64,
    /// 0.1.0 writes none.
    #[serde(default)]
    pub(super) began: Option<StepOrder>,
    /// `None` while it is only an intent.
    pub(super) outcome: Option<Outcome>,
    /// The end of what an attempt with an unknown outcome has printed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) output: Option<String>,
    /// The token of the operator who has given the outcome, until a run replays it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) resolved_by: Option<u64>,
    #[serde(skip)]
    pub(super) version: Option<Version>,
}

impl JournalEntry {
    pub(super) fn order(&self) -> StepOrder {
        self.began.unwrap_or(StepOrder(self.token, self.first_ms.saturating_mul(1000)))
    }

    pub(super) async fn load<S: Store>(reads: &Reads<'_, S>, step: &str) -> Result<Option<Self>> {
        let Some(stored) = reads.any_value(&[STEPS, step].concat()).await? else { return Ok(None) };
        let unreadable =
            |_| Error::unreadable(format!("the step {} of {:?}", quoted(step), reads.view.name()));
        Ok(Some(Self {
            version: Some(stored.version),
            ..decode(&stored.bytes).map_err(unreadable)?
        }))
    }

    /// The batch that replaces the entry that has `version`, or removes it for `None`.
    pub(super) fn replace(
        task: &Record,
        step: &str,
        version: Option<Version>,
        new: Option<&Self>,
    ) -> Result<Batch> {
        let (key, open) =
            ([STEPS, step].concat(), new.filter(|new| new.outcome.is_none()).map(|_| Vec::new()));
        let batch = task.unchanged().condition(key.clone(), version);
        Ok(batch.change(key, new.map(encode).transpose()?).change([OPEN, step].concat(), open))
    }
}

/// One page of the names of the steps under `kind`, which is [`STEPS`] or [`OPEN`].
pub(super) async fn step_names<S: Store>(
    reads: &Reads<'_, S>,
    kind: &str,
    query: &Query,
) -> Result<Page<String>> {
    let mut inner = Query::prefix([kind, &query.prefix].concat()).size(query.size);
    inner.cursor = query.cursor.as_ref().map(|cursor| [kind, cursor].concat());
    let keys = reads.any_keys(&inner).await?.items;
    let names = keys.iter().filter_map(|key| key.strip_prefix(kind)).map(str::to_owned).collect();
    Ok(query.sorted_page(names, String::as_str))
}

pub(super) async fn has_open_steps<S: Store>(reads: &Reads<'_, S>) -> Result<bool> {
    Ok(!step_names(reads, OPEN, &Query::all().size(1)).await?.items.is_empty())
}

/// Takes an ended task out of the searches for unknown outcomes, if it has none. This comes after
/// the end is written, when no intent can be added. A failure only costs those searches a read.
pub(super) async fn settle<S: Store>(data: &Fenced<S>, task: &Record) {
    if task.phase.has_ended() && matches!(data.read(has_open_steps(&data.reads())).await, Ok(false))
    {
        let state = if task.is_layout_2 { index::ENDED_2 } else { index::ENDED };
        let _ = data.write(Batch::new().index_as(state)).await;
    }
}
