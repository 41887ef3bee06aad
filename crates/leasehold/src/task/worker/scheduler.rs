//! Keeps a worker's places filled with jobs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::{self, JoinError, JoinSet};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::finder::Finder;
use super::job::Job;
use super::settings::Settings;
use super::sweep::{Load, Sweeper};
use crate::contract::agenda::{AgendaEntry, Move};
use crate::contract::news::{Interest, Listener, News};
use crate::contract::store::Store;
use crate::error::{ErrorKind, Result};
use crate::name::Name;
use crate::retry::backoff;
use crate::task::tasks::Tasks;

const POLL_WITH_PUSH: Duration = Duration::from_secs(1);
const POLL_WITHOUT_PUSH: Duration = Duration::from_millis(150);
/// A worker that has had a backlog for this long stops listening until that is gone. It has no use for
/// news, and PostgreSQL wakes every listening session for each notification, whatever its channel.
const DEAF_AFTER: Duration = Duration::from_millis(500);
/// Before a task comes up again whose run was interrupted, or could not begin.
const RETRY_PAUSE: Duration = Duration::from_secs(2);

pub(super) struct Scheduler<S, R> {
    tasks: Tasks<S>,
    settings: Arc<Settings>,
    stopping: CancellationToken,
    run: Arc<R>,
    jobs: JoinSet<Option<Move>>,
    names: HashMap<task::Id, Name>,
    retries: JoinSet<()>,
}

impl<S, R, F> Scheduler<S, R>
where
    S: Store + Clone,
    R: Fn(Arc<Job<S>>) -> F + Send + Sync + 'static,
    F: Future<Output = Result<bool>> + Send + 'static,
{
    pub(super) fn new(tasks: Tasks<S>, settings: Settings, run: R) -> Self {
        let (stopping, jobs, names, retries) = Default::default();
        Self {
            tasks,
            settings: Arc::new(settings),
            stopping,
            run: Arc::new(run),
            jobs,
            names,
            retries,
        }
    }

    pub(super) async fn run(mut self, shutdown: impl Future<Output = ()>) -> Result<()> {
        let (tasks, settings) = (self.tasks.clone(), Arc::clone(&self.settings));
        settings.check()?;
        let ((due, swept), (load, seen_load)) = (mpsc::channel(1), watch::channel(Load::Busy));
        let sweeper = Sweeper { tasks: &tasks, settings: &settings, load: seen_load, due };
        let ended = tokio::select! {
            biased;
            () = shutdown => Ok(()),
            closed = tasks.locks.until_closed() => closed,
            () = self.fill(swept, load) => Ok(()),
            () = sweeper.run() => Ok(()),
        };
        self.stopping.cancel();
        self.shrink_to(0).await;
        ended
    }

    async fn fill(&mut self, mut swept: mpsc::Receiver<Name>, load: watch::Sender<Load>) {
        let (tasks, settings) = (self.tasks.clone(), Arc::clone(&self.settings));
        let mut finder = Finder::new(&tasks, &settings.prefix, &settings.versions);
        let interest = Interest::in_prefix(tasks.locks.namespace(), News::Due, &settings.prefix);
        let (mut listener, mut misses) = (tasks.store.listen(interest), 0);
        let (mut caught_up_at, mut is_deaf) = (Instant::now(), false);
        loop {
            if self.shrink_to(settings.concurrency - 1).await && *load.borrow() == Load::Idle {
                finder.read_timers_soon();
            }
            if let Ok(name) = swept.try_recv() {
                self.start(name, None);
                continue;
            }
            let poll = if listener.is_live() { POLL_WITH_PUSH } else { POLL_WITHOUT_PUSH };
            let pause = match finder.search(settings.concurrency - self.jobs.len(), poll).await {
                Ok(catch) => {
                    let now = if catch.has_more { Load::Busy } else { Load::Idle };
                    if load.send_replace(now) == Load::Idle || now == Load::Idle {
                        caught_up_at = Instant::now();
                    }
                    if is_deaf != (caught_up_at.elapsed() > DEAF_AFTER) {
                        is_deaf = !is_deaf;
                        listener = if is_deaf {
                            Listener::default()
                        } else {
                            tasks.store.listen(interest)
                        };
                    }
                    misses = if catch.has_more && catch.taken.is_empty() { misses + 1 } else { 0 };
                    catch.taken.into_iter().for_each(|it| self.start(it.name.clone(), Some(it)));
                    match (catch.has_more, misses) {
                        (true, 0 | 1) => continue,
                        (true, _) => backoff(misses - 2).min(poll),
                        _ => finder.pause(),
                    }
                }
                Err(error) if error.kind() == ErrorKind::Invalid => {
                    tracing::debug!(%error, "the worker finds tasks by sweeps alone");
                    load.send_replace(Load::NoAgenda);
                    return self.fill_from_sweeps(swept).await;
                }
                Err(error) => {
                    tracing::warn!(%error, "could not search for tasks");
                    load.send_replace(Load::Idle);
                    RETRY_PAUSE
                }
            };
            let has_room = self.jobs.len() < settings.concurrency;
            tokio::select! {
                biased;
                Some(ended) = self.jobs.join_next_with_id() => {
                    self.note_end(ended);
                    finder.read_timers_soon();
                }
                Some(name) = swept.recv(), if has_room => self.start(name, None),
                has_news = listener.hears_within(pause) => {
                    if has_news {
                        finder.hear(listener.sole_name());
                    }
                }
            }
        }
    }

    async fn fill_from_sweeps(&mut self, mut swept: mpsc::Receiver<Name>) {
        while let Some(name) = swept.recv().await {
            self.shrink_to(self.settings.concurrency - 1).await;
            self.start(name, None);
        }
    }

    fn start(&mut self, name: Name, taken: Option<AgendaEntry>) {
        if taken.is_none() && self.names.values().any(|running| *running == name) {
            return;
        }
        let (tasks, settings) = (self.tasks.clone(), Arc::clone(&self.settings));
        let job =
            Job { tasks, settings, stopping: self.stopping.clone(), name: name.clone(), taken };
        let run = Arc::clone(&self.run);
        let work = Arc::new(job).work(move |job| run(job));
        self.names.insert(self.jobs.spawn(work).id(), name);
    }

    /// Waits until at most `most` jobs are left, and tells whether any has ended.
    async fn shrink_to(&mut self, most: usize) -> bool {
        let before = self.jobs.len();
        loop {
            let ended = match self.jobs.len() > most {
                true => self.jobs.join_next_with_id().await,
                false => self.jobs.try_join_next_with_id(),
            };
            let Some(ended) = ended else { return self.jobs.len() < before };
            self.note_end(ended);
        }
    }

    fn note_end(&mut self, ended: Result<(task::Id, Option<Move>), JoinError>) {
        while self.retries.try_join_next().is_some() {}
        let name = self.names.remove(&ended.as_ref().map_or_else(JoinError::id, |(id, _)| *id));
        match ended {
            Ok((_, None)) => {}
            Ok((_, Some(retry))) => {
                let tasks = self.tasks.clone();
                // If this fails, the task's timer or a sweep brings it up.
                self.retries.spawn(async move {
                    sleep(RETRY_PAUSE).await;
                    let _ = tasks.reschedule(&[retry]).await;
                });
            }
            Err(error) => tracing::error!(task = ?name, %error, "a task's handler panicked"),
        }
    }
}
