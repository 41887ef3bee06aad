//! Creating and resuming tasks.

use std::time::SystemTime;

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::digest::digest;
use super::json::Json;
use super::record::{INPUT, Phase, RESULT, Record, from_ms, load_json};
use super::running::{DEFAULT_MAX_UNCLEAN_ENDS, Saved, Task};
use crate::contract::store::Store;
use crate::error::{Error, ErrorKind, Result};
use crate::fenced::handle::Fenced;
use crate::fenced::unfenced::Unfenced;
use crate::json::encode;
use crate::lock::locks::Locks;
use crate::lock::request::Acquire;
use crate::name::Name;

/// Resumable work with journaled effects. A task is a lock of the same name, and a few keys in the store.
///
/// ```
/// use leasehold::{Locks, MemoryBackend, MemoryStore, Resume, Tasks};
/// # async fn pay(_: u64, _: leasehold::IdempotencyKey) -> std::io::Result<String> { Ok("r1".into()) }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> leasehold::Result<()> {
/// let tasks = Tasks::new(Locks::new(MemoryBackend::new()), MemoryStore::new());
///
/// match tasks.resume("order/7").await? {
///     Resume::Running(task) => {
///         let cents = 1999;
///         let receipt = task.step("charge", &cents).run(|key| pay(cents, key)).await?;
///         task.finish(&receipt).await?;
///     }
///     other => println!("nothing to do: {other:?}"),
/// }
/// # Ok(())
/// # }
/// ```
///
/// # Errors
/// Methods that only look, such as [`Tasks::info`], fail with `Invalid` for a bad name or query,
/// `Incompatible` for a record that cannot be read, and `Unavailable` or `Denied` from the store or the
/// backend. Those that change a task can also fail as [`Acquire::claim`] and [`Fenced::write`] do.
///
/// # Cancel safety
/// A dropped change to a task applies once or not at all, and its lock is released in the background.
#[derive(Clone, Debug)]
pub struct Tasks<S> {
    pub(super) locks: Locks,
    pub(super) store: S,
    max_unclean_ends: u32,
}

/// What [`Tasks::resume`] found. Only `Running` holds the lock.
#[non_exhaustive]
#[must_use = "dropping a running task counts as an unclean end"]
pub enum Resume<S> {
    /// This process is to go on with it.
    Running(Task<S>),
    /// It has finished, with this result.
    Finished(Json),
    /// It has failed for good, for this reason.
    Failed(String),
    /// It was cancelled.
    Cancelled,
    /// It waits to be woken, or for this time.
    Suspended(Option<SystemTime>),
    /// It ended uncleanly too often, and waits for [`Tasks::retry`].
    Parked,
}

impl<S: Store + Clone> Tasks<S> {
    /// Tasks whose leases come from `locks` and whose journals are in `store`.
    pub fn new(locks: Locks, store: S) -> Self {
        Self { locks, store, max_unclean_ends: DEFAULT_MAX_UNCLEAN_ENDS }
    }

    /// Parks a task once it has crashed, lost its lease or been abandoned this often. Default: 10.
    #[must_use]
    pub fn park_after(mut self, unclean_ends: u32) -> Self {
        self.max_unclean_ends = unclean_ends;
        self
    }

    /// Creates a task for a worker to take, and tells whether it is new. Repeating this is safe.
    ///
    /// # Errors
    /// `InputMismatch` if it exists with other input. `Busy` if its lock is held by something else.
    pub async fn create<I: Serialize + ?Sized>(
        &self,
        name: impl AsRef<str>,
        input: &I,
    ) -> Result<bool> {
        let (name, input_digest, input) =
            (Name::new(name.as_ref())?, digest(input)?, encode(input)?);
        // A worker may hold it for long, so the lock is taken only when that is needed.
        let mut existing = self.durable_record(&name).await?;
        if existing.is_none() {
            match self.hold(&name, self.locks.timeout()).await {
                Ok((data, None)) => {
                    let batch = Record::new(input_digest)
                        .enter(Phase::READY)?
                        .change(INPUT.to_owned(), Some(input));
                    return let_go(&data, data.write(batch).await.map(|_| true)).await;
                }
                Ok((data, record)) => existing = let_go(&data, Ok(record)).await?,
                Err(error) => {
                    existing = Some(self.durable_record(&name).await.ok().flatten().ok_or(error)?);
                }
            }
        }
        if existing.is_some_and(|record| record.input_digest == input_digest) {
            return Ok(false);
        }
        Err(Error::new(
            ErrorKind::InputMismatch,
            format!("the task {name:?} exists with other input: use another name"),
        ))
    }

    /// Waits for the task's lock, claims it, and loads the task, creating it if there is none.
    ///
    /// # Errors
    /// Those of [`Acquire::claim`], and `Incompatible` for a record that cannot be read.
    ///
    /// # Cancel safety
    /// Dropping the future releases the lock, and may count as an unclean end.
    pub async fn resume(&self, name: impl AsRef<str>) -> Result<Resume<S>> {
        self.resume_with(self.locks.lock(name)).await
    }

    /// [`Tasks::resume`] with a TTL, a wait limit or a label of the caller's choice.
    pub async fn resume_with(&self, lock: Acquire) -> Result<Resume<S>> {
        let data = lock.claim(&self.store).await?;
        let record = match data.read(Record::load(&data.reads())).await? {
            Some(record) => record,
            None => Record::new(digest(&())?),
        };
        self.start(data, record, CancellationToken::new()).await
    }

    #[tracing::instrument(name = "leasehold.resume", skip_all, fields(task = %data.fence().name()))]
    pub(super) async fn start(
        &self,
        data: Fenced<S>,
        mut record: Record,
        stopping: CancellationToken,
    ) -> Result<Resume<S>> {
        let found = match record.phase.clone() {
            Phase::Finished => Resume::Finished(
                data.read(load_json(&data.reads(), RESULT)).await?.unwrap_or_else(Json::null),
            ),
            Phase::Failed { reason } => Resume::Failed(reason),
            Phase::Cancelled => Resume::Cancelled,
            Phase::Parked => Resume::Parked,
            Phase::Suspended { until_ms } if !record.is_due() => {
                Resume::Suspended(until_ms.map(from_ms))
            }
            Phase::Started if record.count_unclean_end(self.max_unclean_ends) => {
                data.write(record.enter(Phase::Parked)?).await?;
                Resume::Parked
            }
            Phase::Started | Phase::Ready { .. } | Phase::Suspended { .. } => {
                // First, or a failure to load would count as an unclean end.
                let saved = Saved::load(&data).await?;
                record.version = Some(data.write(record.enter(Phase::Started)?).await?);
                let task = Task::new(data, record, saved, self.max_unclean_ends, stopping);
                return Ok(Resume::Running(task));
            }
        };
        let_go(&data, Ok(found)).await
    }

    pub(super) fn unfenced(&self, name: &Name) -> Unfenced<S> {
        self.locks.unfenced_name(name.clone(), &self.store)
    }

    /// An unfenced look, to decide whether taking the lock is worth it.
    pub(super) async fn peek(&self, name: &Name) -> Result<Option<Record>> {
        Record::load(&self.unfenced(name).reads()).await
    }

    /// Like [`Tasks::peek`], for an answer of "done already", which no failover may take back.
    pub(super) async fn durable_record(&self, name: &Name) -> Result<Option<Record>> {
        Record::load(&self.unfenced(name).durable_reads()).await
    }

    pub(super) async fn hold(
        &self,
        name: &Name,
        wait: std::time::Duration,
    ) -> Result<(Fenced<S>, Option<Record>)> {
        let data = self.locks.lock_name(name.clone()).wait(wait).claim(&self.store).await?;
        let record = data.read(Record::load(&data.reads())).await?;
        Ok((data, record))
    }
}

/// Releases before returning, so that the caller's next call finds the lock free.
pub(super) async fn let_go<S: Store, T>(data: &Fenced<S>, result: Result<T>) -> Result<T> {
    let _ = data.release().await;
    result
}

impl<S: Store> std::fmt::Debug for Resume<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Running(task) => write!(f, "Running({task:?})"),
            Self::Finished(result) => write!(f, "Finished({result:?})"),
            Self::Failed(reason) => write!(f, "Failed({reason:?})"),
            Self::Cancelled => f.write_str("Cancelled"),
            Self::Suspended(until) => write!(f, "Suspended({until:?})"),
            Self::Parked => f.write_str("Parked"),
        }
    }
}
