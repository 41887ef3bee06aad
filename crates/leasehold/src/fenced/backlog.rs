//! The commit that a handle has under way, and the writes that wait behind it.

use std::time::Duration;

use futures_util::future::{BoxFuture, Shared, WeakShared};
use tokio::runtime;
use tokio::time::Instant;

use super::write_queue::{Job, WriteQueue};
use crate::error::{Error, ErrorKind};

pub(super) type Commit = Shared<BoxFuture<'static, ()>>;

#[derive(Default)]
pub(super) struct Backlog {
    latest: Option<WeakShared<BoxFuture<'static, ()>>>,
    /// When the latest commit began, and its callers' timeout.
    latest_began: Option<(Instant, Duration)>,
    /// Each has a task that empties it. Runtimes are kept apart, since one can idle or end before another.
    queues: Vec<(runtime::Id, WriteQueue)>,
}

impl Backlog {
    pub(super) fn is_empty(&self) -> bool {
        self.queues.is_empty() && self.under_way().is_none()
    }

    pub(super) fn under_way(&self) -> Option<Commit> {
        self.latest.as_ref()?.upgrade().filter(|commit| commit.peek().is_none())
    }

    /// Notes that `commit` is under way from now on, for callers with this `timeout`.
    pub(super) fn begin(&mut self, commit: &Commit, timeout: Option<Duration>) {
        self.latest_began = timeout.map(|timeout| (Instant::now(), timeout));
        self.latest = commit.downgrade();
    }

    pub(super) fn queue(&mut self, on: runtime::Id) -> Option<&mut WriteQueue> {
        self.queues.iter_mut().find(|(runtime, _)| *runtime == on).map(|(_, queue)| queue)
    }

    pub(super) fn add_queue(&mut self, on: runtime::Id, queue: WriteQueue) {
        self.queues.push((on, queue));
    }

    pub(super) fn remove_queue(&mut self, on: runtime::Id) {
        self.queues.retain(|(runtime, _)| *runtime != on);
    }

    /// After an attempt has failed with `error`, fails the queued writes for which the store has been
    /// silent for about their timeout.
    pub(super) fn fail_overdue(&mut self, answered_at: Option<Instant>, error: &Error) {
        // Retries end a little early too, and those who came with that commit end with it.
        let is_overdue = |job: &Job, since: Instant| {
            since.max(answered_at.unwrap_or(since)).elapsed() >= job.timeout / 4 * 3
        };
        self.fail_if(is_overdue, error.clone());
    }

    /// The same for a caller that has waited for its `timeout`, behind a commit with a longer one,
    /// whose attempts would fail too late.
    pub(super) fn fail_behind_longer_timeout(&mut self, timeout: Duration) {
        let is_stuck =
            |(began, longer): &(Instant, Duration)| *longer > timeout && began.elapsed() >= timeout;
        let Some((began, _)) = self.latest_began.filter(is_stuck) else { return };
        let is_overdue = |job: &Job, since: Instant| {
            job.timeout <= timeout && since.max(began).elapsed() >= job.timeout
        };
        let silence = format!("the store has not answered for {timeout:.1?}");
        self.fail_if(is_overdue, Error::new(ErrorKind::Unavailable, silence));
    }

    /// Fails the queued jobs for which `is_overdue` holds, given since when they have waited.
    fn fail_if(&mut self, is_overdue: impl Fn(&Job, Instant) -> bool, cause: Error) {
        let error = cause.recast(ErrorKind::Unavailable, "an earlier write is stuck");
        for (_, queue) in &mut self.queues {
            queue.take_if(&is_overdue).into_iter().for_each(|job| job.reply(Err(error.clone())));
        }
    }
}
