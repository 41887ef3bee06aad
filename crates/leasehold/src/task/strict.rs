//! Strict mode: no new effect begins while a recorded step has not been asked for again.
//!
//! Every process of a run puts a key for each step that it asks for. So versions tell the rest: a step
//! is left out if it was last asked for after the checkpoint, and before this run began.

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep};

use super::journal::{JournalEntry, STEPS, step_names};
use super::running::Task;
use crate::contract::batch::Version;
use crate::contract::store::Store;
use crate::error::{Error, ErrorKind, Result, quoted};
use crate::json::{decode, encode};
use crate::page::Query;

const ASKED: &str = "\u{1f}asked/";
/// Spares the other processes of a run the search, once one has found nothing left out.
const REPLAYED: &str = "\u{1f}replayed";
/// The steps that a refused run has left out. Its checkpoints must not excuse the next run from them.
const OWED: &str = "\u{1f}owed";
const MAX_OWED: usize = 100;
/// A concurrent branch may still be on its way to a step. It is given up if it asks for none in this time.
const BRANCH_TIMEOUT: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(100);

impl<S: Store> Task<S> {
    /// Takes note that `step` is asked for. If it is going to run, the replay must be whole up to it.
    pub(super) async fn check_step(&self, step: &str, entry: Option<&JournalEntry>) -> Result<()> {
        if !self.record().is_strict {
            return Ok(());
        }
        let key = [ASKED, step].concat();
        if entry.is_none_or(|entry| entry.outcome.is_none()) {
            let earlier = self.version_of(&key).await?.or(entry.and_then(|entry| entry.version));
            match earlier {
                Some(asked) if earlier < self.record().version => self.check_replay(asked).await,
                // It has passed in this run.
                Some(_) => Ok(()),
                None => self.check_replay_is_whole().await,
            }?;
        }
        self.data().write(self.record().unchanged().change(key, Some(Vec::new()))).await.map(drop)
    }

    pub(super) async fn check_replay_is_whole(&self) -> Result<()> {
        let Some(start) = self.record().version.filter(|_| self.record().is_strict) else {
            return Ok(());
        };
        let check = || async {
            if self.version_of(REPLAYED).await? < Some(start) {
                match self.check_replay(start).await {
                    Err(error) if error.kind() == ErrorKind::InputMismatch => {
                        return Ok(Err(error));
                    }
                    checked => checked?,
                }
                let batch = self.record().unchanged().change(REPLAYED.to_owned(), Some(Vec::new()));
                match self.data().write(batch).await {
                    // The run has ended, as the caller is about to find.
                    Err(error) if error.kind() == ErrorKind::Conflict => {}
                    written => drop(written?),
                }
            }
            Ok::<_, Error>(Ok(()))
        };
        Box::pin(self.0.replay_verdict.get_or_try_init(check)).await?.clone()
    }

    async fn check_replay(&self, before: Version) -> Result<()> {
        let (data, mut left_out) = (self.data(), Vec::new());
        let owed = data.read(data.reads().any_value(OWED)).await?;
        let owed_since = owed.as_ref().map(|owed| owed.version);
        let owed: Vec<String> = owed.map_or(Ok(Vec::new()), |owed| decode(&owed.bytes))?;
        let is_left_out = |step: &String, asked: Option<Version>| {
            let is_owed = asked < owed_since && owed.contains(step);
            (is_owed || self.0.starts_from < asked) && asked < Some(before)
        };
        let mut next = Some(Query::all());
        while let Some(query) = next {
            let page = data.read(step_names(&data.reads(), STEPS, &query)).await?;
            left_out.extend(self.select(&page.items, is_left_out).await?);
            next = page.next;
        }
        let mut moved_at = Instant::now();
        while let Some(step) = left_out.first() {
            if moved_at.elapsed() >= BRANCH_TIMEOUT {
                let owed = encode(left_out.get(..MAX_OWED).unwrap_or(&left_out))?;
                data.write(self.record().unchanged().change(OWED.to_owned(), Some(owed))).await?;
                let message = format!(
                    "this run of {:?} has left out the recorded step {}, so it goes no further: \
                     run the task with the code that began it",
                    self.name(),
                    quoted(step)
                );
                return Err(Error::new(ErrorKind::InputMismatch, message));
            }
            sleep(POLL).await;
            let still = self.select(&left_out, is_left_out).await?;
            if still.len() < left_out.len() {
                moved_at = Instant::now();
            }
            left_out = still;
        }
        Ok(())
    }

    /// Those of `steps` that pass `test`, which also gets when each was last asked for.
    async fn select(
        &self,
        steps: &[String],
        test: impl Fn(&String, Option<Version>) -> bool,
    ) -> Result<Vec<String>> {
        let versions = try_join_all(steps.iter().map(|step| self.last_asked(step))).await?;
        let found = steps.iter().zip(versions).filter(|(step, asked)| test(step, *asked));
        Ok(found.map(|(step, _)| step.clone()).collect())
    }

    /// A run that was not strict has left only the step's entry.
    async fn last_asked(&self, step: &str) -> Result<Option<Version>> {
        match self.version_of(&[ASKED, step].concat()).await? {
            None => self.version_of(&[STEPS, step].concat()).await,
            asked => Ok(asked),
        }
    }

    async fn version_of(&self, key: &str) -> Result<Option<Version>> {
        let data = self.data();
        Ok(data.read(data.reads().any_value(key)).await?.map(|value| value.version))
    }
}
