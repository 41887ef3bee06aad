//! A loop that takes over runnable tasks.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{self, JoinSet};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::record::{Record, index};
use super::running::Task;
use super::tasks::{Resume, Tasks, let_go};
use crate::contract::store::Store;
use crate::error::{Error, ErrorKind, Result};
use crate::name::Name;
use crate::page::Query;

/// Runs the tasks under a name prefix that are runnable and have no holder. It promises no order and
/// no prompt start: this is recovery, not a job queue.
#[derive(Clone, Debug)]
#[must_use = "a worker does nothing until it is run"]
pub struct Worker<S> {
    tasks: Tasks<S>,
    prefix: String,
    concurrency: usize,
    sweep_every: Duration,
    grace: Duration,
}

impl<S: Store + Clone> Tasks<S> {
    /// A worker for the tasks whose names start with `prefix`.
    pub fn worker(&self, prefix: impl Into<String>) -> Worker<S> {
        let (sweep_every, grace) = (Duration::from_secs(2), Duration::from_secs(20));
        Worker { tasks: self.clone(), prefix: prefix.into(), concurrency: 8, sweep_every, grace }
    }
}

/// The tasks that a worker is looking at or running.
#[derive(Default)]
struct Jobs {
    set: JoinSet<()>,
    names: HashMap<task::Id, Name>,
}

impl Jobs {
    /// Waits until at most `most` are left.
    async fn shrink_to(&mut self, most: usize) {
        loop {
            let ended = if self.set.len() > most {
                self.set.join_next_with_id().await
            } else {
                self.set.try_join_next_with_id()
            };
            match ended {
                Some(Ok((id, ()))) => drop(self.names.remove(&id)),
                Some(Err(error)) => {
                    tracing::error!(task = ?self.names.remove(&error.id()), %error, "a task's handler panicked")
                }
                None => return,
            }
        }
    }
}

impl<S: Store + Clone> Worker<S> {
    /// The most tasks to run at once. Default: 8.
    pub fn concurrency(mut self, most: usize) -> Self {
        self.concurrency = most;
        self
    }

    /// The pause between two searches for tasks. Default: 2 s.
    pub fn sweep_every(mut self, pause: Duration) -> Self {
        self.sweep_every = pause;
        self
    }

    /// How long handlers get after a shutdown begins, before they are dropped. Default: 20 s.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.grace = grace;
        self
    }

    /// Calls `handler` for each task that it takes, until `shutdown` completes.
    ///
    /// A handler that returns `Ok` without ending its run [releases](Task::release) the task. One that
    /// returns `Err` [abandons](Task::abandon) it. It is dropped if the lease is lost.
    ///
    /// In a shutdown, steps under way may finish and no new one begins. Tasks are released cleanly.
    ///
    /// # Errors
    /// `Invalid` for a bad setting. `Closed` if the locks are [shut down](crate::Locks::shutdown) first,
    /// which is an unclean end for each running task.
    /// Failures of the backend or the store are logged and tried again.
    ///
    /// # Cancel safety
    /// Dropping the future drops all handlers, which counts as an unclean end for each.
    pub async fn run<H, F, E>(self, shutdown: impl Future<Output = ()>, handler: H) -> Result<()>
    where
        H: Fn(Task<S>) -> F + Send + Sync + 'static,
        F: Future<Output = Result<(), E>> + Send,
        E: Display,
    {
        Query::prefix(&self.prefix).check()?;
        if self.concurrency == 0 || self.sweep_every.is_zero() {
            return Err(Error::invalid(
                "a worker's concurrency and sweep pause must be more than 0",
            ));
        }
        let (mut jobs, stopping) = (Jobs::default(), CancellationToken::new());
        let shared = Arc::new((self, handler));
        let job = |name: Name| {
            let (shared, stopping) = (Arc::clone(&shared), stopping.clone());
            async move {
                match shared.0.take(&name, stopping, &shared.1).await {
                    Err(error) if error.kind() != ErrorKind::Busy => {
                        tracing::warn!(task = %name, %error, "could not run a task")
                    }
                    _ => {}
                }
            }
        };
        let sweeps = async {
            loop {
                if let Err(error) = shared.0.sweep(&mut jobs, job).await {
                    tracing::warn!(%error, "could not search for tasks");
                }
                sleep(shared.0.sweep_every).await;
            }
        };
        let ended = tokio::select! {
            biased;
            () = shutdown => Ok(()),
            closed = shared.0.tasks.locks.until_closed() => closed,
            () = sweeps => Ok(()),
        };
        stopping.cancel();
        jobs.shrink_to(0).await;
        ended
    }

    async fn sweep<J>(&self, jobs: &mut Jobs, job: impl Fn(Name) -> J) -> Result<()>
    where
        J: Future<Output = ()> + Send + 'static,
    {
        let mut next = Some(Query::prefix(&self.prefix));
        while let Some(query) = next {
            let page = self.tasks.names(&[index::RUNNABLE, index::SLEEPING], &query).await?;
            for name in page.items {
                jobs.shrink_to(self.concurrency - 1).await;
                if !jobs.names.values().any(|running| *running == name) {
                    jobs.names.insert(jobs.set.spawn(job(name.clone())).id(), name);
                }
            }
            next = page.next;
        }
        Ok(())
    }

    async fn take<F, E: Display>(
        &self,
        name: &Name,
        stopping: CancellationToken,
        handler: impl Fn(Task<S>) -> F,
    ) -> Result<()>
    where
        F: Future<Output = Result<(), E>>,
    {
        if !self.tasks.peek(name).await?.is_some_and(|record| record.is_due()) {
            return Ok(());
        }
        let (data, record) = self.tasks.hold(name, Duration::ZERO).await?;
        let Some(record) = record.filter(Record::is_due) else {
            return let_go(&data, Ok(())).await;
        };
        let Resume::Running(task) = self.tasks.start(data, record, stopping.clone()).await? else {
            return Ok(());
        };
        let handle = async { handler(task.clone()).await.map_err(|error| error.to_string()) };
        let out_of_grace = async {
            stopping.cancelled().await;
            sleep(self.grace).await;
        };
        let handled = tokio::select! {
            biased;
            handled = task.run(handle) => handled?,
            () = out_of_grace => Ok(()),
        };
        match handled {
            Err(error) if !stopping.is_cancelled() => {
                tracing::warn!(task = %name, %error, "a task's handler failed");
                if task.has_ended() { Ok(()) } else { task.abandon().await }
            }
            _ if task.has_ended() => Ok(()),
            _ => task.release().await,
        }
    }
}
