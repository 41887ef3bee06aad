//! A step whose effect and record share a SQL transaction.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::journal::{Entry, Outcome};
use super::json::Json;
use super::step::EARLIER_UNKNOWN;
use super::step_error::Meaning;
use super::{Step, StepError};
use crate::Result;
use crate::adapter::SqlStore;

impl<S: SqlStore> Step<'_, S> {
    /// Runs `work` in a fenced transaction that also records its result, so that its outcome is never
    /// unknown. Any error rolls back. `work` must have no effect outside the transaction.
    ///
    /// # Errors
    /// As for [`Step`]. After `Indeterminate`, the next run finds both the rows and the record, or neither.
    ///
    /// # Cancel safety
    /// Dropping the future commits both or neither.
    pub async fn transact<T, E>(
        self,
        work: impl AsyncFnOnce(&mut S::Connection) -> Result<T, E>,
    ) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
        E: Into<StepError>,
    {
        let (data, (record, earlier)) = (self.task.data(), self.load().await?);
        if let Some(earlier) = earlier {
            return earlier.outcome.map_or_else(
                || Err(self.unknown(EARLIER_UNKNOWN, None)),
                |outcome| self.replay(&outcome),
            );
        }
        let mut entry = self.intent(None)?;
        let mut transaction =
            data.begin().await.inspect_err(|error| self.allow_retry_after(error))?;
        let result = match data.run(work(&mut transaction)).await?.map_err(Into::into) {
            Ok(result) => result,
            Err(StepError { meaning, cause }) => {
                drop(transaction);
                return match meaning {
                    Meaning::Failed => self.conclude(&record, entry, Err(cause)).await,
                    Meaning::Unknown | Meaning::NotApplied => Err(self.not_applied(cause)),
                };
            }
        };
        entry.outcome = Some(Outcome::Applied(Json::new(&result)?));
        data.commit_with(transaction, &Entry::replace(&record, &self.name, None, Some(&entry))?)
            .await
            .inspect_err(|error| self.allow_retry_after(error))?;
        Ok(result)
    }
}
