//! A task's latest runs, and what operators did. Each is kept under the token of its claim.

use std::fmt::Display;
use std::time::SystemTime;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::record::{Record, from_ms, now_ms};
use crate::contract::batch::Batch;
use crate::contract::store::Store;
use crate::error::Result;
use crate::fence::Token;
use crate::fenced::handle::Fenced;
use crate::fenced::reads::Reads;
use crate::json::{decode, encode};
use crate::page::Query;

pub(super) const HISTORY: &str = "\u{1f}history/";
/// Runs and actions together.
const MAX_EVENTS: usize = 100;
/// More than one, to catch up after events that were not counted.
const MAX_REMOVED_AT_ONCE: usize = 8;
const MAX_ERROR_CHARS: usize = 1000;

/// A task's latest 100 runs and operators' actions, from [`Tasks::history`](crate::Tasks::history).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct History {
    /// The oldest first.
    pub runs: Vec<RunInfo>,
    /// The oldest first.
    pub actions: Vec<ActionInfo>,
}

/// One run of a task.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunInfo {
    /// The label of its holder.
    pub holder: String,
    /// The token of its claim.
    pub token: Token,
    /// When it began, by its holder's clock.
    pub began_at: SystemTime,
    /// When its holder ended it, if it did.
    pub ended_at: Option<SystemTime>,
    /// How it ended.
    pub ending: Ending,
    /// The first 1,000 characters of its error.
    pub error: Option<String>,
    /// What [`Task::set_exit_code`](crate::Task::set_exit_code) was given.
    pub exit_code: Option<i32>,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// Not yet.
    Running,
    /// Its holder crashed, dropped the task, lost its lease or was stopped by a cancel.
    Interrupted,
    /// With the task's result.
    Finished,
    /// The task failed for good.
    Failed,
    /// Until a wake, a time or a message.
    Suspended,
    /// Cleanly, for the next holder.
    Released,
    /// After an error.
    Abandoned,
    /// After one error too many.
    Parked,
    /// At an unknown outcome. Of several such runs in a row, the last is kept.
    NeedsOperator,
}

/// One change by an operator.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ActionInfo {
    /// The label of the operator's client.
    pub operator: String,
    /// When, by that client's clock.
    pub at: SystemTime,
    /// What was done.
    pub action: Action,
    /// The step that was resolved.
    pub step: Option<String>,
}

/// The method of [`Tasks`](crate::Tasks) that an operator called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// `cancel`.
    Cancel,
    /// `wake`.
    Wake,
    /// `retry`.
    Retry,
    /// `resolve_applied`.
    ResolveApplied,
    /// `resolve_not_applied`.
    ResolveNotApplied,
}

/// A run or an action, as it is stored.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Event {
    pub(super) by: String,
    pub(super) began_ms: u64,
    pub(super) ended_ms: Option<u64>,
    pub(super) ending: Option<Ending>,
    pub(super) error: Option<String>,
    pub(super) exit_code: Option<i32>,
    pub(super) action: Option<Action>,
    pub(super) step: Option<String>,
}

pub(super) fn key(token: u64) -> String {
    format!("{HISTORY}{token:016}")
}

pub(super) fn brief(error: impl Display) -> String {
    error.to_string().chars().take(MAX_ERROR_CHARS).collect()
}

impl Event {
    pub(super) fn now(by: &str) -> Self {
        Self { by: by.to_owned(), began_ms: now_ms(), ..Self::default() }
    }

    /// `None` also for one that a later version has written in a form of its own.
    pub(super) async fn load<S: Store>(reads: &Reads<'_, S>, key: &str) -> Result<Option<Self>> {
        Ok(reads.any_value(key).await?.and_then(|stored| decode(&stored.bytes).ok()))
    }

    pub(super) fn put(&self, batch: Batch, token: Token) -> Result<Batch> {
        Ok(batch.change(key(token.get()), Some(encode(self)?)))
    }

    /// Like [`Event::put`] for a new one, which takes the place of the `oldest`.
    pub(super) fn add(&self, batch: Batch, token: Token, oldest: Vec<String>) -> Result<Batch> {
        self.put(oldest.into_iter().fold(batch, |batch, key| batch.change(key, None)), token)
    }
}

async fn keys<S: Store>(reads: &Reads<'_, S>) -> Result<Vec<String>> {
    Ok(reads.any_keys(&Query::prefix(HISTORY).size(2 * MAX_EVENTS)).await?.items)
}

/// Counts one more event, and gives the keys that have to go for it.
pub(super) async fn make_room<S: Store>(
    data: &Fenced<S>,
    record: &mut Record,
) -> Result<Vec<String>> {
    if let Some(count) = record.events.as_mut().filter(|count| **count < MAX_EVENTS) {
        *count += 1;
        return Ok(Vec::new());
    }
    let mut keys = data.read(keys(&data.reads())).await?;
    record.events = Some(MAX_EVENTS.min(keys.len() + 1));
    keys.truncate((keys.len() + 1).saturating_sub(MAX_EVENTS).min(MAX_REMOVED_AT_ONCE));
    Ok(keys)
}

pub(super) async fn load<S: Store>(reads: &Reads<'_, S>, holder: Option<Token>) -> Result<History> {
    let keys = keys(reads).await?;
    let events = try_join_all(keys.iter().map(|key| Event::load(reads, key))).await?;
    let mut history = History::default();
    for (key, event) in keys.iter().zip(events) {
        let token = key.strip_prefix(HISTORY).and_then(|it| Token::new(it.parse().ok()?).ok());
        let Some((token, event)) = token.zip(event) else { continue };
        let Event { by, began_ms, ended_ms, ending, error, exit_code, action, step } = event;
        let (began_at, ended_at) = (from_ms(began_ms), ended_ms.map(from_ms));
        if let Some(action) = action {
            history.actions.push(ActionInfo { operator: by, at: began_at, action, step });
            continue;
        }
        let unended = if holder == Some(token) { Ending::Running } else { Ending::Interrupted };
        let (holder, ending) = (by, ending.unwrap_or(unended));
        history.runs.push(RunInfo { holder, token, began_at, ended_at, ending, error, exit_code });
    }
    Ok(history)
}
