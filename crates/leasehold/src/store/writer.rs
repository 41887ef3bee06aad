//! Keeps one commit of a handle under way for as long as callers wait.
//!
//! A lone caller sends its own. Those who come meanwhile queue up, and a task sends for them. That
//! task drives the lone caller's commit too, in case its future is no longer polled.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, WeakShared};
use parking_lot::Mutex;
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;
use tokio::task::yield_now;
use tokio::time::{self, Instant};

use super::commit::commit;
use super::line::Line;
use super::link::Link;
use super::write_queue::{Job, Presence, Purpose, WriteQueue};
use crate::adapter::Head;
use crate::retry::{MAX_TIMEOUT, check_timeout};
use crate::{Batch, Error, ErrorKind, Result, Store, Version};

/// Bounds the queue when the store is slower than the callers.
const MAX_QUEUED: usize = 1 << 20;

type Commit = BoxFuture<'static, ()>;

pub(super) struct Writer {
    line: tokio::sync::Mutex<Line>,
    state: Mutex<State>,
    /// Writes whose callers have left without knowing their fate, and how many of them are settled.
    doubts: AtomicU64,
    settled: AtomicU64,
}

#[derive(Default)]
struct State {
    latest: Option<WeakShared<Commit>>,
    /// When the latest commit began, and its callers' timeout.
    terms: Option<(Instant, Duration)>,
    /// Each has a [`Worker`]. Runtimes are kept apart, since one can idle or end before another.
    queues: Vec<(runtime::Id, WriteQueue)>,
}

impl State {
    fn under_way(&self) -> Option<Shared<Commit>> {
        self.latest.as_ref()?.upgrade().filter(|commit| commit.peek().is_none())
    }

    fn queue(&mut self, on: runtime::Id) -> Option<&mut WriteQueue> {
        self.queues.iter_mut().find(|(runtime, _)| *runtime == on).map(|(_, queue)| queue)
    }

    /// Fails the queued jobs for which `is_overdue` holds, given since when they have waited.
    fn give_up(&mut self, is_overdue: impl Fn(&Job, Instant) -> bool, cause: Error) {
        let error = cause.recast(ErrorKind::Unavailable, "an earlier write is stuck");
        for (_, queue) in &mut self.queues {
            queue.take_if(&is_overdue).into_iter().for_each(|job| job.reply(Err(error.clone())));
        }
    }

    fn start<S: Store>(
        &mut self,
        link: &Arc<Link<S>>,
        jobs: Vec<Job>,
        presences: Vec<Presence>,
    ) -> Shared<Commit> {
        let (link, runtime) = (Arc::clone(link), Handle::current());
        self.terms = jobs.first().map(|job| (Instant::now(), job.timeout));
        let commit = async move {
            let mut while_awaited = pin!(async {
                tokio::select! {
                    biased;
                    () = all_gone(presences) => {}
                    () = async { commit(&link, &mut *link.writer.line.lock().await, jobs).await } => {}
                }
            });
            // Its timers stay with its callers' runtime, whichever worker polls it.
            poll_fn(|context| {
                let _entered = runtime.enter();
                while_awaited.as_mut().poll(context)
            })
            .await;
        };
        let commit = commit.boxed().shared();
        self.latest = commit.downgrade();
        commit
    }
}

async fn all_gone(presences: Vec<Presence>) {
    for mut presence in presences {
        presence.closed().await;
    }
}

impl Writer {
    pub(super) fn new() -> Self {
        Self {
            line: tokio::sync::Mutex::new(Line::new()),
            state: Mutex::default(),
            doubts: AtomicU64::new(0),
            settled: AtomicU64::new(0),
        }
    }

    pub(super) fn start_from(&self, head: Head) {
        if let Ok(mut line) = self.line.try_lock() {
            line.start_from(head);
        }
    }

    /// After an attempt has failed with `error`, answers those in the queue for whom the store has
    /// been silent for about their timeout.
    pub(super) fn give_up_overdue(&self, answered_at: Option<Instant>, error: &Error) {
        // Retries end a little early too, and those who came with that commit end with it.
        let is_overdue = |job: &Job, since: Instant| {
            since.max(answered_at.unwrap_or(since)).elapsed() >= job.timeout / 4 * 3
        };
        self.state.lock().give_up(is_overdue, error.clone());
    }

    /// The same for a caller that has waited for its `timeout`, behind a commit with a longer one,
    /// whose attempts would fail too late.
    fn give_up_behind_patient(&self, timeout: Duration) {
        let mut state = self.state.lock();
        let is_stuck =
            |(began, longer): &(Instant, Duration)| *longer > timeout && began.elapsed() >= timeout;
        let Some((began, _)) = state.terms.filter(is_stuck) else { return };
        let is_overdue = |job: &Job, since: Instant| {
            job.timeout <= timeout && since.max(began).elapsed() >= job.timeout
        };
        let silence = format!("the store has not answered for {timeout:.1?}");
        state.give_up(is_overdue, Error::new(ErrorKind::Unavailable, silence));
    }
}

impl<S: Store> Link<S> {
    pub(super) async fn write(
        self: &Arc<Self>,
        purpose: Purpose,
        batch: Batch,
        timeout: Duration,
    ) -> Result<Version> {
        let mut doubt = Doubt(Some(&self.writer.doubts));
        let written = self.submit(purpose, batch, timeout).await;
        if !written.as_ref().is_err_and(|error| error.kind() == ErrorKind::Indeterminate) {
            doubt.0 = None;
        }
        written
    }

    /// Waits until each write that was dropped or indeterminate has been applied or never will be.
    pub(super) async fn settle(self: &Arc<Self>, timeout: Duration) -> Result<()> {
        let doubts = self.writer.doubts.load(Ordering::Acquire);
        if self.writer.settled.load(Ordering::Acquire) < doubts {
            self.submit(Purpose::Settle, Batch::new(), timeout).await.map_err(|error| {
                let kind = error.clone().without_doubt().kind();
                error.recast(kind, "an earlier write of this handle is still in doubt")
            })?;
            self.writer.settled.fetch_max(doubts, Ordering::AcqRel);
        }
        Ok(())
    }

    async fn submit(
        self: &Arc<Self>,
        purpose: Purpose,
        batch: Batch,
        timeout: Duration,
    ) -> Result<Version> {
        let timeout = check_timeout(timeout.min(MAX_TIMEOUT))?;
        let ((reply_to, mut reply), (presence, _present)) =
            (oneshot::channel(), oneshot::channel());
        if let Some(own) =
            self.start_or_queue(Job { purpose, batch, timeout, reply_to }, presence)?
        {
            own.await;
        }
        let reply = loop {
            match time::timeout(timeout, &mut reply).await {
                Ok(reply) => break reply,
                Err(_) => self.writer.give_up_behind_patient(timeout),
            }
        };
        reply.unwrap_or_else(|_| {
            Err(Error::new(ErrorKind::Indeterminate, "the write's runtime has shut down"))
        })
    }

    fn start_or_queue(
        self: &Arc<Self>,
        job: Job,
        presence: Presence,
    ) -> Result<Option<Shared<Commit>>> {
        let mut state = self.writer.state.lock();
        if state.queues.is_empty() && state.under_way().is_none() {
            return Ok(Some(state.start(self, vec![job], vec![presence])));
        }
        let here = Handle::current().id();
        match state.queue(here) {
            Some(queue) if queue.len() >= MAX_QUEUED => {
                let message = format!("{MAX_QUEUED} writes of this handle are waiting already");
                return Err(Error::new(ErrorKind::Unavailable, message));
            }
            Some(queue) => queue.push(job, presence),
            None => {
                let mut queue = WriteQueue::default();
                queue.push(job, presence);
                state.queues.push((here, queue));
                drop(state);
                tokio::spawn(Worker { link: Arc::clone(self), serves: Some(here) }.drain());
            }
        }
        Ok(None)
    }
}

/// Counts a write as in doubt, unless it is disarmed.
struct Doubt<'a>(Option<&'a AtomicU64>);

impl Drop for Doubt<'_> {
    fn drop(&mut self) {
        self.0.inspect(|doubts| _ = doubts.fetch_add(1, Ordering::AcqRel));
    }
}

/// Runs until the queue of its runtime is empty.
struct Worker<S> {
    link: Arc<Link<S>>,
    serves: Option<runtime::Id>,
}

impl<S: Store> Worker<S> {
    async fn drain(mut self) {
        loop {
            // Callers that are ready to run, as those just answered are, get into the next commit.
            yield_now().await;
            let Some(commit) = self.next() else { return };
            commit.await;
        }
    }

    fn next(&mut self) -> Option<Shared<Commit>> {
        let mut state = self.link.writer.state.lock();
        if let Some(commit) = state.under_way() {
            return Some(commit);
        }
        let (jobs, presences) = state.queue(self.serves?)?.take(self.link.store.limits());
        if jobs.is_empty() {
            // Under the same lock as the last look, so that no job is left without a worker.
            let served = self.serves.take();
            state.queues.retain(|(runtime, _)| Some(*runtime) != served);
            return None;
        }
        Some(state.start(&self.link, jobs, presences))
    }
}

impl<S> Drop for Worker<S> {
    fn drop(&mut self) {
        if let Some(served) = self.serves {
            self.link.writer.state.lock().queues.retain(|(runtime, _)| *runtime != served);
        }
    }
}
