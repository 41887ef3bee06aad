//! One look at a task that the agenda or a sweep has brought up, and its run if it is due.

use std::any::Any;
use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::outlook::Outlook;
use super::settings::Settings;
use crate::contract::agenda::{AgendaEntry, Move};
use crate::contract::store::Store;
use crate::error::{ErrorKind, Result};
use crate::name::Name;
use crate::task::resume::Launch;
use crate::task::running::{Pace, Task};
use crate::task::tasks::Tasks;

/// Whoever has made a task due may not have released its lock yet.
const LOCK_WAIT: Duration = Duration::from_millis(500);
const FRUITLESS_PAUSE: Duration = Duration::from_secs(2);

pub(super) struct Job<S> {
    pub(super) tasks: Tasks<S>,
    pub(super) settings: Arc<Settings>,
    pub(super) stopping: CancellationToken,
    pub(super) name: Name,
    /// The timer that keeps the task from other workers. A sweep sets none.
    pub(super) taken: Option<AgendaEntry>,
}

impl<S: Store + Clone> Job<S> {
    /// Calls `run` if the task is due. That tells whether it has ended a run, which removes the timer.
    /// Gives the move that brings up a task which is still due.
    pub(super) async fn work<F: Future<Output = Result<bool>>>(
        self: Arc<Self>,
        run: impl FnOnce(Arc<Self>) -> F,
    ) -> Option<Move> {
        let work = async {
            if self.file_unless_due().await?.is_none() {
                return Ok(None);
            }
            match run(Arc::clone(&self)).await {
                Ok(true) => return Ok(None),
                Err(error) if error.kind() != ErrorKind::Busy => {
                    tracing::warn!(task = %self.name, %error, "could not run a task");
                }
                _ => {}
            }
            self.file_unless_due().await
        };
        work.await.unwrap_or_else(|error| {
            tracing::warn!(task = %self.name, %error, "could not look at a task");
            None
        })
    }

    /// For a task that is due, gives the move that makes it ready again.
    async fn file_unless_due(&self) -> Result<Option<Move>> {
        let record = self.tasks.peek(&self.name).await?.filter(|it| self.settings.takes(it));
        let outlook = match &record {
            Some(record) => Outlook::of(&self.tasks, &self.name, record).await?,
            None => Outlook::Idle,
        };
        let next = self.taken.as_ref().map(|taken| outlook.replace(taken));
        if let (Outlook::Due, Some(record)) = (outlook, record) {
            let ready = || Move::new(None, Some(record.entry(&self.name, AgendaEntry::READY)));
            return Ok(Some(next.unwrap_or_else(ready)));
        }
        self.tasks.reschedule(next.as_slice()).await.map(|_| None)
    }

    pub(super) async fn handle<F, E: Display>(&self, handler: impl Fn(Task<S>) -> F) -> Result<bool>
    where
        F: Future<Output = Result<(), E>>,
    {
        let wait = if self.taken.is_some() { LOCK_WAIT } else { Duration::ZERO };
        let lock = self.tasks.locks.lock_name(self.name.clone()).wait(wait);
        let timer = self.taken.as_ref().map(|taken| taken.when.clone());
        let pause = self.settings.sweep_every.unwrap_or(FRUITLESS_PAUSE).min(FRUITLESS_PAUSE);
        let pace = Pace { stopping: self.stopping.child_token(), fruitless_pause: pause };
        let launch = Launch { timer, pace, ..Launch::of(&lock) };
        let started = self.tasks.start_if_due(lock, launch, &self.settings.versions).await?;
        let Some(task) = started else { return Ok(false) };

        let handle = async { handler(task.clone()).await.map_err(|error| format!("{error:#}")) };
        let out_of_grace = async {
            self.stopping.cancelled().await;
            sleep(self.settings.grace).await;
        };
        let handled = tokio::select! {
            biased;
            handled = task.run(AssertUnwindSafe(handle).catch_unwind()) => handled?,
            () = out_of_grace => Ok(Ok(())),
        };
        match handled {
            Err(panic) => return self.leave_after(&task, panic_text(&*panic)).await,
            Ok(Err(error)) if !task.is_stopping() && task.check_not_awaiting().is_ok() => {
                tracing::warn!(task = %self.name, %error, "a task's handler failed");
                if task.has_ended() { Ok(()) } else { task.abandon_with(error).await }
            }
            _ if task.has_ended() => Ok(()),
            _ => task.release().await,
        }
        .or_else(|error| if error.kind() == ErrorKind::Suspended { Ok(()) } else { Err(error) })
        .map(|()| true)
    }

    /// A panic is like a crash, which the next holder counts.
    async fn leave_after(&self, task: &Task<S>, panic: String) -> Result<bool> {
        tracing::error!(task = %self.name, error = panic, "a task's handler panicked");
        if task.has_ended() {
            return Ok(true);
        }
        task.note_error(format!("the handler panicked: {panic}")).await?;
        task.data().release().await.map(|()| false)
    }
}

fn panic_text(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default().to_owned()
}
