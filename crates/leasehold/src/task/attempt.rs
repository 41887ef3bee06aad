//! One attempt at a step: its intent, its effect and its record.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::journal::{IdempotencyKey, JournalEntry, Outcome};
use super::json::Json;
use super::record::{Record, now_ms};
use super::step::{EARLIER_UNKNOWN, Step};
use super::step_error::{Cause, Meaning, StepError};
use crate::contract::batch::Version;
use crate::contract::store::Store;
use crate::error::{ErrorKind, Result};

impl<S: Store> Step<'_, S> {
    pub(super) fn intent(&self, earlier: Option<&JournalEntry>) -> Result<JournalEntry> {
        self.task.check_not_stopping()?;
        Ok(JournalEntry {
            input_digest: self.input_digest.clone()?,
            first_ms: earlier.map_or(now_ms(), |earlier| earlier.first_ms),
            attempt_ms: now_ms(),
            // Below 2^53, which JSON keeps exact.
            attempt: crate::random::random::<u64>() >> 11,
            token: self.task.data().token().get(),
            began: earlier.map(JournalEntry::order).or(self.began.get().copied()),
            outcome: None,
            output: None,
            resolved_by: None,
            version: earlier.and_then(|earlier| earlier.version),
        })
    }

    pub(super) async fn record(
        &self,
        record: &Record,
        version: Option<Version>,
        new: Option<&JournalEntry>,
    ) -> Result<Version> {
        let (task, batch) = (self.task, JournalEntry::replace(record, &self.name, version, new)?);
        match new.is_some_and(|new| new.outcome.is_some()) {
            true => task.advance(batch, |batch| task.data().record(batch)).await,
            false => task.data().record(batch).await,
        }
    }

    #[tracing::instrument(name = "leasehold.step", skip_all, fields(task = %self.task.name(), step = self.name))]
    pub(super) async fn attempt<T, E, F>(
        &self,
        record: &Record,
        earlier: Option<JournalEntry>,
        effect: impl FnOnce(IdempotencyKey) -> F,
    ) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
        E: Into<StepError>,
        F: Future<Output = Result<T, E>>,
    {
        let mut intent = self.intent(earlier.as_ref())?;
        let batch = JournalEntry::replace(record, &self.name, intent.version, Some(&intent))?;
        intent.version = Some(match self.task.data().write(batch).await {
            Err(error) if error.kind() == ErrorKind::Conflict => return self.give_way().await,
            Err(error) if error.kind() == ErrorKind::Indeterminate => {
                return Err(Box::pin(self.withdraw(record, &intent, earlier.as_ref(), error)).await);
            }
            written => written.inspect_err(|error| self.allow_retry_after(error))?,
        });
        let running = self.within_limits(|| effect(IdempotencyKey::new(record, &self.name)));
        let StepError { meaning, cause, output } = match running.await? {
            Ok(result) => return self.conclude(record, intent, Ok(result)).await,
            Err(error) => error,
        };
        match meaning {
            Meaning::Failed => self.conclude(record, intent, Err(cause)).await,
            Meaning::Unknown => {
                if output.is_some() {
                    Box::pin(self.keep_output(record, JournalEntry { output, ..intent })).await;
                }
                Err(self.unknown("may or may not have been applied", Some(cause)))
            }
            Meaning::NotApplied => {
                let restored = self.restore(record, &intent, earlier.as_ref()).await;
                restored.map_err(|error| self.unrecorded(error))?;
                Err(if earlier.is_some() {
                    self.unknown(EARLIER_UNKNOWN, Some(cause))
                } else {
                    self.not_applied(cause)
                })
            }
        }
    }

    /// It only helps an operator, so a failure changes nothing.
    async fn keep_output(&self, record: &Record, intent: JournalEntry) {
        if let Ok(batch) = JournalEntry::replace(record, &self.name, intent.version, Some(&intent))
        {
            let _ = self.task.data().write(batch).await;
        }
    }

    /// Another process under this fence has changed the entry, or ended the task.
    async fn give_way<T: DeserializeOwned>(&self) -> Result<T> {
        match self.current().await? {
            Some(JournalEntry { outcome: Some(outcome), .. }) => self.replay(&outcome),
            _ => Err(self.unknown("was started by another process, or its task has ended", None)),
        }
    }

    /// Records a result or a known failure in place of `entry`.
    pub(super) async fn conclude<T: Serialize + DeserializeOwned>(
        &self,
        record: &Record,
        mut entry: JournalEntry,
        result: Result<T, Cause>,
    ) -> Result<T> {
        let outcome = match &result {
            Ok(result) => {
                Outcome::Applied(Json::new(result).map_err(|error| self.unrecorded(error))?)
            }
            Err(cause) => Outcome::Failed(cause.to_string()),
        };
        (entry.outcome, entry.output) = (Some(outcome), None);
        let mut written = self.record(record, entry.version, Some(&entry)).await;
        if matches!(&written, Err(error) if error.kind() == ErrorKind::Conflict) {
            // A try that seemed to fail was applied, or another process under this fence has run the
            // step too. The first result counts.
            let current = self.task.data().persist(|| self.current()).await;
            let current = current.map_err(|error| self.unrecorded(error))?;
            if let Some(JournalEntry { outcome: Some(outcome), .. }) = &current {
                return self.replay(outcome);
            }
            let version = current.and_then(|current| current.version);
            written = self.record(record, version, Some(&entry)).await;
        }
        written.map_err(|error| self.unrecorded(error))?;
        result.map_err(|cause| self.error(ErrorKind::StepFailed, "failed", Some(cause)))
    }
}
