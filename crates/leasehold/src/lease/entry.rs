//! A place in a backend's queue that is given up when it is dropped.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::cleanup::Cleanup;
use super::client::Client;
use crate::contract::backend::{Attempt, Ticket};
use crate::error::{Error, ErrorKind, Result};
use crate::fence::{Mode, Token};
use crate::name::Name;
use crate::retry::Retry;

/// How long a waiter that gives up waits for its entry to go, so that its next try does not meet it.
pub(crate) const LEAVE_WITHIN: Duration = Duration::from_millis(250);

pub(crate) struct Entry {
    client: Arc<Client>,
    runtime: Handle,
    ticket: Arc<dyn Ticket>,
    ttl: Duration,
    /// Kept here so that a cleanup can await it: a release that overtook it would remove nothing.
    acquiring: Option<BoxFuture<'static, Result<Attempt>>>,
    may_exist: bool,
    lock: (Name, Mode),
    was_granted: bool,
    /// Let go only after this entry, so that whoever waits for both finds both free.
    companion: Option<Box<dyn Send + Sync>>,
    /// The release that the first acquire takes along.
    predecessor: Option<Box<Cleanup>>,
    /// Keeps a shutdown waiting.
    _counted: TaskTrackerToken,
}

impl Entry {
    /// An entry that has not been asked for yet.
    pub(crate) fn new(
        client: Arc<Client>,
        runtime: Handle,
        ticket: Arc<dyn Ticket>,
        lock: (Name, Mode),
        ttl: Duration,
    ) -> Self {
        let _counted = client.entries.token();
        let (acquiring, may_exist, was_granted, companion, predecessor) = Default::default();
        Self {
            client,
            runtime,
            ticket,
            ttl,
            acquiring,
            may_exist,
            lock,
            was_granted,
            companion,
            predecessor,
            _counted,
        }
    }

    /// An entry that the backend has granted.
    pub(super) fn granted(mut self, companion: Option<Box<dyn Send + Sync>>) -> Self {
        (self.may_exist, self.was_granted, self.companion) = (true, true, companion);
        self
    }

    /// An entry whose ticket came from [`Cleanup::take_along`].
    pub(super) fn following(mut self, predecessor: Option<Cleanup>) -> Self {
        self.predecessor = predecessor.map(Box::new);
        self
    }

    /// [`Ticket::woken`], which a shutdown cuts short.
    pub(crate) async fn woken(&mut self) -> Option<Token> {
        self.client.closing.run_until_cancelled(self.ticket.woken()).await.flatten()
    }

    /// From now on the caller answers for the release.
    pub(crate) fn hand_over(mut self) {
        self.may_exist = false;
    }

    fn retry(&self) -> Retry {
        Retry::new(self.client.timeout).attempts_within(self.client.attempt_timeout(self.ttl))
    }

    /// Joins the queue or stays in it.
    pub(crate) async fn acquire(&mut self) -> Result<Attempt> {
        let mut retry = self.retry();
        loop {
            self.client.check_open()?;
            let ticket = Arc::clone(&self.ticket);
            let timeout = retry.next_timeout();
            let acquiring =
                self.acquiring.insert(Box::pin(async move { ticket.acquire(timeout).await }));
            let result = retry.attempt(|_| acquiring).await;
            self.acquiring = None;
            if let Some(unreleased) = self.predecessor.take().filter(|_| result.is_err()) {
                unreleased.spawn(&self.runtime());
            }
            self.may_exist |= match &result {
                Ok(attempt) => !matches!(attempt, Attempt::Busy),
                Err(error) => !matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Denied),
            };
            match result {
                Ok(attempt) => return Ok(attempt),
                // Whatever was applied goes when this entry is dropped.
                Err(error) => retry.pause(error).await.map_err(Error::without_doubt)?,
            }
        }
    }

    /// Releases now, and tells whether the entry may still have been there. After a failure or a
    /// cancellation the release goes on in the background.
    pub(crate) async fn release(mut self) -> Result<bool> {
        let mut retry = self.retry();
        let found = retry.run(|timeout| self.ticket.release(timeout)).await?;
        self.may_exist = false;
        Ok(found || retry.in_doubt)
    }

    /// Releases in a task of its own, if there is anything to release.
    pub(crate) fn release_in_background(&mut self) -> Option<JoinHandle<()>> {
        if let Some(unreleased) = self.predecessor.take() {
            unreleased.spawn(&self.runtime());
        }
        let acquiring = self.acquiring.take();
        if !std::mem::take(&mut self.may_exist) && acquiring.is_none() {
            return None;
        }
        let mut cleanup =
            Cleanup::new(Arc::clone(&self.client), Arc::clone(&self.ticket), self.ttl);
        (cleanup.acquiring, cleanup.companion) = (acquiring, self.companion.take());
        Some(cleanup.spawn_listed(&self.runtime(), self.lock.clone(), self.was_granted))
    }

    /// One that has shut down drops a cleanup, and the lease expires.
    fn runtime(&self) -> Handle {
        self.client.runtime_for(Handle::try_current().unwrap_or_else(|_| self.runtime.clone()))
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.release_in_background();
    }
}
