//! A place in a backend's queue that is given up when it is dropped.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio::time::{self, Instant};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::client::Client;
use crate::contract::backend::{Attempt, Ticket};
use crate::error::{Error, ErrorKind, Result};
use crate::fence::Token;
use crate::retry::Retry;

/// How long a waiter that gives up waits for its entry to go, so that its next try does not meet it.
pub(crate) const LEAVE_WITHIN: Duration = Duration::from_millis(250);
/// After this long a cleanup leaves the entry to expire.
const MAX_CLEANUP: Duration = Duration::from_secs(60);

pub(crate) struct Entry {
    client: Arc<Client>,
    runtime: Handle,
    ticket: Arc<dyn Ticket>,
    ttl: Duration,
    /// Kept here so that a cleanup can await it: a release that overtook it would remove nothing.
    acquiring: Option<BoxFuture<'static, Result<Attempt>>>,
    may_exist: bool,
    /// Keeps a shutdown waiting.
    _counted: TaskTrackerToken,
}

impl Entry {
    /// An entry that has not been asked for yet.
    pub(crate) fn new(
        client: Arc<Client>,
        runtime: Handle,
        ticket: Arc<dyn Ticket>,
        ttl: Duration,
    ) -> Self {
        let _counted = client.entries.token();
        Self { client, runtime, ticket, ttl, acquiring: None, may_exist: false, _counted }
    }

    /// An entry that the backend has granted.
    pub(crate) fn granted(mut self) -> Self {
        self.may_exist = true;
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
        let acquiring = self.acquiring.take();
        if !std::mem::take(&mut self.may_exist) && acquiring.is_none() {
            return None;
        }
        let (client, ticket, ttl) = (Arc::clone(&self.client), Arc::clone(&self.ticket), self.ttl);
        let cleanup = async move {
            if let Some(acquiring) = acquiring {
                let _ = time::timeout(client.timeout, acquiring).await;
            }
            let mut retry = Retry::new(ttl.min(MAX_CLEANUP).max(client.timeout))
                .attempts_within(client.attempt_timeout(ttl));
            if let Err(error) = retry.run(|timeout| ticket.release(timeout)).await {
                tracing::warn!(%error, "could not release a lock; its lease will expire");
                let mut until = client.unreleased_until.lock();
                *until = (*until).max(Some(Instant::now() + ttl));
            }
        };
        // A runtime that has shut down drops the task, and the lease expires.
        let runtime = Handle::try_current().unwrap_or_else(|_| self.runtime.clone());
        Some(self.client.cleanups.spawn_on(cleanup, &runtime))
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.release_in_background();
    }
}
