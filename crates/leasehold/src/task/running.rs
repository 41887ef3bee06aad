//! One run of a task, by one holder.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use futures_util::future::try_join;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::digest::digest;
use super::journal::settle;
use super::json::Json;
use super::record::{CHECKPOINT, INPUT, Phase, RESULT, Record, load_json, now_ms, to_ms};
use super::step::Step;
use crate::contract::batch::Version;
use crate::contract::store::Store;
use crate::error::{Error, ErrorKind, Result, quoted};
use crate::fenced::handle::Fenced;
use crate::json::encode;
use crate::name::{Name, check_text};

pub(super) const DEFAULT_MAX_UNCLEAN_ENDS: u32 = 10;
/// Workers wait a second after the first unclean end, and twice as long after each, up to this.
const MAX_RETRY_PAUSE_MS: u64 = 60_000;

/// A task that this process holds. Clones share the run.
///
/// End the run with [`finish`](Task::finish), [`fail`](Task::fail), [`suspend`](Task::suspend) or
/// [`release`](Task::release), each of which releases the lock. Dropping it is an unclean end.
///
/// # Errors
/// Every write fails as those of [`Fenced`] do. Ending a run twice is `Conflict` or `LeaseLost`.
///
/// # Cancel safety
/// A dropped write applies once or not at all.
#[must_use = "dropping a task counts as an unclean end"]
pub struct Task<S>(Arc<Run<S>>);

struct Run<S> {
    data: Fenced<S>,
    /// As this run found or left it at its start. Every write requires that it is still so.
    record: Record,
    input: Json,
    max_unclean_ends: u32,
    stopping: CancellationToken,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    checkpoint: Option<Json>,
    /// Of the latest checkpoint of this run. Concurrent callers may learn theirs in any order.
    checkpoint_version: Option<Version>,
    step_names: HashSet<String>,
    ended: bool,
}

/// What a run starts from.
pub(super) struct Saved {
    input: Json,
    checkpoint: Option<Json>,
}

impl Saved {
    pub(super) async fn load<S: Store>(data: &Fenced<S>) -> Result<Self> {
        let reads = data.reads();
        let both = try_join(load_json(&reads, INPUT), load_json(&reads, CHECKPOINT));
        let (input, checkpoint) = data.read(both).await?;
        Ok(Self { input: input.unwrap_or_else(Json::null), checkpoint })
    }
}

impl<S: Store> Task<S> {
    pub(super) fn new(
        data: Fenced<S>,
        record: Record,
        Saved { input, checkpoint }: Saved,
        max_unclean_ends: u32,
        stopping: CancellationToken,
    ) -> Self {
        let progress = Mutex::new(Progress { checkpoint, ..Progress::default() });
        Self(Arc::new(Run { data, record, input, max_unclean_ends, stopping, progress }))
    }

    /// Joins the run of another process, such as a parent that passed on its fence.
    ///
    /// # Errors
    /// `Invalid` unless the fence is that of a running task; otherwise the store's.
    pub async fn attach(data: Fenced<S>) -> Result<Self> {
        data.fence().require_writer()?;
        let record = data
            .read(Record::load(&data.reads()))
            .await?
            .filter(|record| record.phase == Phase::Started);
        let record = record.ok_or_else(|| {
            Error::invalid(format!("{:?} is not a running task", data.fence().name()))
        })?;
        let saved = Saved::load(&data).await?;
        Ok(Self::new(data, record, saved, DEFAULT_MAX_UNCLEAN_ENDS, CancellationToken::new()))
    }

    /// The name of the task, which is that of its lock.
    pub fn name(&self) -> &Name {
        self.data().fence().name()
    }

    /// The task's lock and claim, for keys and tables of its own. Pruning the task removes those keys.
    pub fn data(&self) -> &Fenced<S> {
        &self.0.data
    }

    /// What the task was [created](crate::Tasks::create) with, or else JSON's `null`.
    ///
    /// # Errors
    /// `Incompatible` if it is not a `T`. Nothing is lost.
    pub fn input<T: DeserializeOwned>(&self) -> Result<T> {
        self.0.input.parse()
    }

    /// The last checkpoint, if there is one.
    ///
    /// # Errors
    /// `Incompatible` if it is not a `T`. Nothing is lost.
    pub fn state<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let checkpoint = self.0.progress.lock().checkpoint.clone();
        checkpoint.map(|checkpoint| checkpoint.parse()).transpose()
    }

    /// Whether the last suspension was ended by [`Tasks::wake`](crate::Tasks::wake), not by its time.
    pub fn was_woken(&self) -> bool {
        self.0.record.woken
    }

    /// A side effect named `name`. The name must be the same in every run, and used once in each.
    /// `input` is what the effect depends on; it is compared as JSON, in which the order of a map
    /// does not matter but that of a set does. Steps with different names may run concurrently.
    pub fn step<I: Serialize + ?Sized>(&self, name: impl Into<String>, input: &I) -> Step<'_, S> {
        Step::new(self, name.into(), digest(input))
    }

    /// Saves `state` for whoever resumes the task.
    pub async fn checkpoint<T: Serialize + ?Sized>(&self, state: &T) -> Result<()> {
        let state = Json::new(state)?;
        let batch = self
            .0
            .record
            .unchanged()
            .change(CHECKPOINT.to_owned(), Some(state.clone().into_bytes()));
        let version = Some(self.data().write(batch).await?);
        let mut progress = self.0.progress.lock();
        if version > progress.checkpoint_version {
            (progress.checkpoint, progress.checkpoint_version) = (Some(state), version);
        }
        Ok(())
    }

    /// Ends the task with `result`, unless it has ended already. Every later resume gets that result.
    pub async fn finish<T: Serialize + ?Sized>(&self, result: &T) -> Result<()> {
        self.end(self.0.record.clone(), Phase::Finished, Some((RESULT, encode(result)?))).await
    }

    /// Ends the task for good, without a result.
    pub async fn fail(&self, reason: impl fmt::Display) -> Result<()> {
        let reason = reason.to_string().chars().take(4096).collect();
        self.end(self.0.record.clone(), Phase::Failed { reason }, None).await
    }

    /// Saves `state`, and in the same write suspends the task until it is [woken](crate::Tasks::wake).
    /// It holds no lease meanwhile.
    pub async fn suspend<T: Serialize + ?Sized>(&self, state: &T) -> Result<()> {
        self.suspend_for(encode(state)?, None).await
    }

    /// Like [`Task::suspend`], but the task also becomes runnable at `time`, by the resumer's clock.
    pub async fn suspend_until<T: Serialize + ?Sized>(
        &self,
        state: &T,
        time: SystemTime,
    ) -> Result<()> {
        self.suspend_for(encode(state)?, Some(to_ms(time))).await
    }

    async fn suspend_for(&self, state: Vec<u8>, until_ms: Option<u64>) -> Result<()> {
        let mut record = self.0.record.clone();
        record.woken = false;
        self.end(record, Phase::Suspended { until_ms }, Some((CHECKPOINT, state))).await
    }

    /// Leaves the task runnable for the next holder. This is a clean end, as for a shutdown.
    pub async fn release(&self) -> Result<()> {
        self.end(self.0.record.clone(), Phase::READY, None).await
    }

    /// Leaves the task after an error. Like a crash it counts toward parking, and workers pause
    /// before they take it again.
    pub async fn abandon(&self) -> Result<()> {
        let mut record = self.0.record.clone();
        let pause_ms = (1000 << record.unclean_ends.min(16)).min(MAX_RETRY_PAUSE_MS);
        let parks = record.count_unclean_end(self.0.max_unclean_ends);
        let phase =
            if parks { Phase::Parked } else { Phase::Ready { not_before_ms: now_ms() + pause_ms } };
        self.end(record, phase, None).await
    }

    async fn end(
        &self,
        mut record: Record,
        phase: Phase,
        also: Option<(&str, Vec<u8>)>,
    ) -> Result<()> {
        let batch = record.enter(phase)?;
        let batch = also
            .into_iter()
            .fold(batch, |batch, (key, value)| batch.change(key.to_owned(), Some(value)));
        self.data().write(batch).await?;
        self.0.progress.lock().ended = true;
        settle(self.data(), &record).await;
        // The end is stored, so trouble with the lease no longer matters.
        let _ = self.data().release().await;
        Ok(())
    }

    /// Runs `work` while the lease lasts, as [`Guard::run`](crate::Guard::run) does. Work that ends
    /// the run itself goes on to its end.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let mut work = std::pin::pin!(work);
        match self.data().run(&mut work).await {
            Err(_) if self.has_ended() => Ok(work.await),
            result => result,
        }
    }

    /// Waits until the [`Worker`](crate::Worker) that runs this task begins to shut down.
    pub async fn stopping(&self) {
        self.0.stopping.cancelled().await;
    }

    pub(super) fn has_ended(&self) -> bool {
        self.0.progress.lock().ended
    }

    /// An effect that is begun during a shutdown might be cut off, and so become unknown.
    pub(super) fn check_not_stopping(&self) -> Result<()> {
        if self.0.stopping.is_cancelled() {
            return Err(Error::new(
                ErrorKind::Unavailable,
                "the worker is shutting down, so no step is begun",
            ));
        }
        Ok(())
    }

    pub(super) fn take_step_name(&self, name: &str) -> Result<Record> {
        check_text("step name", name)?;
        if self.0.progress.lock().step_names.insert(name.to_owned()) {
            return Ok(self.0.record.clone());
        }
        let name = quoted(name);
        Err(Error::invalid(format!(
            "the step {name} is used twice in one run: in a loop, put a counter in its name"
        )))
    }

    pub(super) fn give_back_step_name(&self, name: &str) {
        self.0.progress.lock().step_names.remove(name);
    }
}

impl<S> Clone for Task<S> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<S: Store> fmt::Debug for Task<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("name", self.name())
            .field("token", &self.data().token().get())
            .finish()
    }
}
