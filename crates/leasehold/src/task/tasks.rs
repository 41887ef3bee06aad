//! Creating and resuming tasks.

use std::sync::Arc;
use std::time::SystemTime;

use futures_util::future::{join, try_join};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::digest::digest;
use super::headway::Headway;
use super::history::{Event, make_room};
use super::json::Json;
use super::mailbox::is_due;
use super::phase::Phase;
use super::record::{INPUT, RESULT, Record, check_version, from_ms, load_json};
use super::running::{DEFAULT_MAX_UNCLEAN_ENDS, Saved, Task};
use crate::contract::agenda::Move;
use crate::contract::store::Store;
use crate::error::{Error, ErrorKind, Result};
use crate::fenced::handle::Fenced;
use crate::fenced::unfenced::Unfenced;
use crate::json::encode;
use crate::lease::guard::Guard;
use crate::lock::locks::Locks;
use crate::lock::request::Acquire;
use crate::name::Name;
use crate::retry::retry;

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
    /// Empty for none.
    pub(super) code_version: Arc<str>,
    is_strict: bool,
}

/// Who begins a run.
pub(super) struct Launch {
    pub(super) label: Arc<str>,
    /// The timer that a worker has set in the agenda.
    pub(super) timer: Option<String>,
    pub(super) stopping: CancellationToken,
}

impl Launch {
    pub(super) fn of(lock: &Acquire) -> Self {
        Self {
            label: Arc::clone(lock.holder_label()),
            timer: None,
            stopping: CancellationToken::new(),
        }
    }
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
    /// It waits to be woken, for a message, or for this time.
    Suspended(Option<SystemTime>),
    /// It ended uncleanly too often without progress, and waits for [`Tasks::retry`].
    Parked,
}

impl<S: Store + Clone> Tasks<S> {
    /// Tasks whose leases come from `locks` and whose journals are in `store`.
    pub fn new(locks: Locks, store: S) -> Self {
        Self {
            locks,
            store,
            max_unclean_ends: DEFAULT_MAX_UNCLEAN_ENDS,
            code_version: "".into(),
            is_strict: false,
        }
    }

    /// Parks a task once it has crashed, lost its lease or been abandoned this often since it last made
    /// progress: a step's result, a message or a changed checkpoint. A run that has made progress never
    /// parks it, and one that has stopped at an unknown outcome is not counted. Default: 10.
    #[must_use]
    pub fn park_after(mut self, unclean_ends: u32) -> Self {
        self.max_unclean_ends = unclean_ends;
        self
    }

    /// The version of this program's code, up to 128 bytes. A task that it creates keeps that version,
    /// and is taken only by workers that [list it](crate::Worker::versions). Default: none.
    #[must_use]
    pub fn version(mut self, version: impl AsRef<str>) -> Self {
        self.code_version = version.as_ref().into();
        self
    }

    /// Makes the runs that this client begins notice code that has changed under them. Before a new step
    /// begins or the task finishes, every step that was recorded since the last checkpoint must have been
    /// asked for again. Otherwise that fails with `InputMismatch`. It costs a write for each step.
    #[must_use]
    pub fn strict(mut self, is_strict: bool) -> Self {
        self.is_strict = is_strict;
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
        check_version(&self.code_version)?;
        // A worker may hold it for long, so the lock is taken only when that is needed.
        let mut existing = self.durable_record(&name).await?;
        if existing.is_none() {
            match self.hold(&name, self.locks.timeout()).await {
                Ok((data, None)) => {
                    let mut record = Record::new(input_digest, &self.code_version);
                    let batch = record.enter(&name, Phase::READY)?;
                    let written = data.write(batch.change(INPUT.to_owned(), Some(input))).await;
                    if written.is_ok() {
                        return join(let_go(&data, Ok(true)), record.announce(&data)).await.0;
                    }
                    return let_go(&data, written.map(|_| true)).await;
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
    /// Unlike a worker, it takes a task of any [version](Task::version).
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
        check_version(&self.code_version)?;
        let launch = Launch::of(&lock);
        let (data, record) = Record::claim(lock, &self.store).await?;
        let record = match record {
            Some(record) => record,
            None => Record::new(digest(&())?, &self.code_version),
        };
        self.start(data, record, launch).await
    }

    /// Like [`Tasks::resume_with`], but only if a worker would take the task: it exists, is due, and has
    /// one of `versions`, where an empty text stands for none. See [`Worker::dispatch`](crate::Worker::dispatch).
    pub async fn resume_if_due(
        &self,
        lock: Acquire,
        versions: &[String],
    ) -> Result<Option<Task<S>>> {
        let launch = Launch::of(&lock);
        self.start_if_due(lock, launch, versions).await
    }

    pub(super) async fn start_if_due(
        &self,
        lock: Acquire,
        launch: Launch,
        versions: &[String],
    ) -> Result<Option<Task<S>>> {
        let (data, record) = Record::claim(lock, &self.store).await?;
        let Some(mut record) = record.filter(|record| versions.contains(&record.code_version))
        else {
            return let_go(&data, Ok(None)).await;
        };
        if record.phase != Phase::Started {
            if !data.read(is_due(&data.reads(), &record)).await? {
                return let_go(&data, Ok(None)).await;
            }
            // So that the mailbox is not read again.
            record.phase = Phase::READY;
        }
        let Resume::Running(task) = self.start(data, record, launch).await? else {
            return Ok(None);
        };
        Ok(Some(task))
    }

    #[tracing::instrument(name = "leasehold.resume", skip_all, fields(task = %data.fence().name()))]
    async fn start(
        &self,
        data: Fenced<S>,
        mut record: Record,
        launch: Launch,
    ) -> Result<Resume<S>> {
        let (name, most) = (data.fence().name(), self.max_unclean_ends);
        let found = match record.phase.clone() {
            Phase::Finished => Resume::Finished(
                data.read(load_json(&data.reads(), RESULT)).await?.unwrap_or_else(Json::null),
            ),
            Phase::Failed { reason } => Resume::Failed(reason),
            Phase::Cancelled => Resume::Cancelled,
            Phase::Parked => Resume::Parked,
            phase if phase.is_suspended() && !data.read(is_due(&data.reads(), &record)).await? => {
                Resume::Suspended(phase.due_ms().map(from_ms))
            }
            Phase::Started
                if Headway::load(&data, &record).await?.count_unclean_end(&mut record, most) =>
            {
                data.write(record.enter(name, Phase::Parked)?).await?;
                record.announce(&data).await;
                Resume::Parked
            }
            _ => {
                // First, or a failure to load would count as an unclean end.
                let (saved, oldest) =
                    try_join(Saved::load(&data), make_room(&data, &mut record)).await?;
                record.is_strict = self.is_strict;
                let (event, ttl) = (Event::now(&launch.label), data.guard().map(Guard::ttl));
                let batch = record.start(name, launch.timer, ttl.unwrap_or_default())?;
                record.version = Some(data.write(event.add(batch, data.token(), oldest)?).await?);
                return Ok(Resume::Running(Task::new(
                    data,
                    record,
                    saved,
                    Some(event),
                    most,
                    launch.stopping,
                )));
            }
        };
        let_go(&data, Ok(found)).await
    }

    pub(super) async fn reschedule(&self, moves: &[Move]) -> Result<Vec<bool>> {
        if moves.is_empty() {
            return Ok(Vec::new());
        }
        let namespace = self.locks.namespace();
        retry(self.locks.timeout(), |timeout| self.store.reschedule(namespace, moves, timeout))
            .await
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
        Record::claim(self.locks.lock_name(name.clone()).wait(wait), &self.store).await
    }
}

pub(super) fn no_such_task(name: &Name) -> Error {
    Error::invalid(format!("there is no task {name:?}: check the name and the namespace"))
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
