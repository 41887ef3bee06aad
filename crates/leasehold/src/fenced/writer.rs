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
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;
use tokio::task::yield_now;
use tokio::time;

use super::backlog::{Backlog, Commit};
use super::commit::commit;
use super::line::Line;
use super::link::Link;
use super::write_queue::{Job, Presence, Purpose, WriteQueue};
use crate::contract::batch::{Batch, Version};
use crate::contract::store::Store;
use crate::contract::store_types::Head;
use crate::error::{Error, ErrorKind, Result};
use crate::retry::{MAX_TIMEOUT, check_timeout, retry_read};

/// Bounds the queue when the store is slower than the callers.
const MAX_QUEUED: usize = 1 << 20;

pub(super) struct Writer<S> {
    link: Arc<Link<S>>,
    line: tokio::sync::Mutex<Line>,
    /// Held during [`Writer::send_past_doubt`]. Such writes would only compete with each other.
    bypass: tokio::sync::Mutex<()>,
    /// Writes whose callers have left without knowing their fate, and how many of them are settled.
    doubts: AtomicU64,
    settled: AtomicU64,
}

async fn all_gone(presences: Vec<Presence>) {
    for mut presence in presences {
        presence.closed().await;
    }
}

impl<S: Store> Writer<S> {
    pub(super) fn new(link: Arc<Link<S>>) -> Self {
        let (bypass, doubts, settled) = Default::default();
        Self { link, line: tokio::sync::Mutex::new(Line::new()), bypass, doubts, settled }
    }

    pub(super) fn start_from(&self, head: Head) {
        if let Ok(mut line) = self.line.try_lock() {
            line.start_from(head);
        }
    }

    /// For a handle that has no other caller and will not read again, and so needs no queue.
    pub(super) async fn write_last(&self, batch: &Batch, timeout: Duration) -> Result<Version> {
        self.line.lock().await.write(&self.link, batch, timeout).await
    }

    pub(super) async fn write(
        self: &Arc<Self>,
        purpose: Purpose,
        batch: Batch,
        timeout: Duration,
    ) -> Result<Version> {
        let mut doubt = Doubt(Some(&self.doubts));
        let written = self.submit(purpose, batch, timeout).await;
        if !written.as_ref().is_err_and(|error| error.kind() == ErrorKind::Indeterminate) {
            doubt.0 = None;
        }
        written
    }

    /// Waits until each write that was dropped or indeterminate has been applied or never will be.
    pub(super) async fn settle(self: &Arc<Self>, timeout: Duration) -> Result<()> {
        let doubts = self.doubts.load(Ordering::Acquire);
        if self.settled.load(Ordering::Acquire) < doubts {
            self.submit(Purpose::Settle, Batch::new(), timeout).await.map_err(|error| {
                let kind = error.clone().without_doubt().kind();
                error.recast(kind, "an earlier write of this handle is still in doubt")
            })?;
            self.settled.fetch_max(doubts, Ordering::AcqRel);
        }
        Ok(())
    }

    /// Tries `batch` after the head that the store shows now, acknowledged or not.
    pub(super) async fn send_past_doubt(&self, batch: &Batch, timeout: Duration) {
        let (link, Ok(_alone)) = (&*self.link, self.bypass.try_lock()) else { return };
        if let Ok(head) = retry_read(timeout, |timeout| link.store.head(&link.fence, timeout)).await
        {
            let mut line = Line::new();
            line.start_from(head);
            let _ = line.write(link, batch, timeout).await;
        }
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
                Err(_) => self.link.backlog.lock().fail_behind_longer_timeout(timeout),
            }
        };
        reply.unwrap_or_else(|_| {
            Err(Error::new(ErrorKind::Indeterminate, "the write's runtime has shut down"))
        })
    }

    fn start_or_queue(self: &Arc<Self>, job: Job, presence: Presence) -> Result<Option<Commit>> {
        let mut backlog = self.link.backlog.lock();
        if backlog.is_empty() {
            return Ok(Some(self.start(&mut backlog, vec![job], vec![presence])));
        }
        let here = Handle::current().id();
        match backlog.queue(here) {
            Some(queue) if queue.len() >= MAX_QUEUED => {
                let message = format!("{MAX_QUEUED} writes of this handle are waiting already");
                return Err(Error::new(ErrorKind::Unavailable, message));
            }
            Some(queue) => queue.push(job, presence),
            None => {
                let mut queue = WriteQueue::default();
                queue.push(job, presence);
                backlog.add_queue(here, queue);
                drop(backlog);
                tokio::spawn(Worker { writer: Arc::clone(self), serves: Some(here) }.drain());
            }
        }
        Ok(None)
    }

    fn start(
        self: &Arc<Self>,
        backlog: &mut Backlog,
        jobs: Vec<Job>,
        presences: Vec<Presence>,
    ) -> Commit {
        let (writer, runtime) = (Arc::clone(self), Handle::current());
        let timeout = jobs.first().map(|job| job.timeout);
        let commit = async move {
            let mut while_awaited = pin!(async {
                tokio::select! {
                    biased;
                    () = all_gone(presences) => {}
                    () = async { commit(&writer.link, &mut *writer.line.lock().await, jobs).await } => {}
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
        backlog.begin(&commit, timeout);
        commit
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
    writer: Arc<Writer<S>>,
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

    fn next(&mut self) -> Option<Commit> {
        let link = &self.writer.link;
        let mut backlog = link.backlog.lock();
        if let Some(commit) = backlog.under_way() {
            return Some(commit);
        }
        let (jobs, presences) = backlog.queue(self.serves?)?.take(link.store.limits());
        if jobs.is_empty() {
            // Under the same lock as the last look, so that no job is left without a worker.
            backlog.remove_queue(self.serves.take()?);
            return None;
        }
        Some(self.writer.start(&mut backlog, jobs, presences))
    }
}

impl<S> Drop for Worker<S> {
    fn drop(&mut self) {
        if let Some(served) = self.serves {
            self.writer.link.backlog.lock().remove_queue(served);
        }
    }
}
