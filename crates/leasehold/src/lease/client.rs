//! What all clones of one `Locks` and their guards share.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::cleanup::Cleanup;
use super::departures::Departures;
use super::own_thread::OwnThread;
use super::token_floor::{check_floor, check_plausible};
use crate::contract::backend::{Backend, Keyspace};
use crate::contract::status::LockStatus;
use crate::error::{Error, ErrorKind, Result};
use crate::fence::Token;
use crate::meter;
use crate::name::Name;
use crate::retry::{retry, retry_read};

pub(crate) struct Client {
    pub(crate) backend: Box<dyn Backend>,
    pub(crate) keyspace: Keyspace,
    pub(crate) timeout: Duration,
    pub(crate) ttl: Duration,
    pub(crate) label: Arc<str>,
    /// The releases that go on in the background.
    pub(crate) cleanups: TaskTracker,
    /// Those of them whose locks were held.
    pub(super) departures: Departures<Cleanup>,
    /// The places in queues that neither a renewer nor a cleanup answers for.
    pub(crate) entries: TaskTracker,
    pub(crate) closing: CancellationToken,
    /// Until when a lease may last whose cleanup has given up.
    pub(crate) unreleased_until: Mutex<Option<Instant>>,
    /// When a lock was last granted after a long wait.
    pub(super) last_late_grant: Mutex<Option<Instant>>,
    /// It lasts until the last guard and the last cleanup have gone.
    pub(crate) own_thread: Option<OwnThread>,
}

impl Client {
    pub(crate) fn new(
        backend: Box<dyn Backend>,
        keyspace: Keyspace,
        timeout: Duration,
        ttl: Duration,
        label: Arc<str>,
        own_thread: Option<OwnThread>,
    ) -> Self {
        let [cleanups, entries] = [(); 2].map(|()| {
            let tracker = TaskTracker::new();
            // A closed tracker still takes tasks, and lets `wait` return whenever it is empty.
            tracker.close();
            tracker
        });
        let (departures, closing, unreleased_until, last_late_grant) = Default::default();
        Self {
            backend,
            keyspace,
            timeout,
            ttl,
            label,
            cleanups,
            departures,
            entries,
            closing,
            unreleased_until,
            last_late_grant,
            own_thread,
        }
    }

    /// Where renewals and cleanups run, for a caller on `callers`.
    pub(super) fn runtime_for(&self, callers: Handle) -> Handle {
        self.own_thread.as_ref().map_or(callers, |thread| thread.runtime.clone())
    }

    pub(crate) fn check_open(&self) -> Result<()> {
        if self.closing.is_cancelled() {
            return Err(Error::new(ErrorKind::Closed, "these locks have been shut down"));
        }
        Ok(())
    }

    /// How long one request for a lease of `ttl` may take, so that there is time for another.
    pub(super) fn attempt_timeout(&self, ttl: Duration) -> Duration {
        (ttl / 4).max(Duration::from_millis(250)).min(self.timeout / 3)
    }

    pub(crate) async fn status(&self, name: &Name) -> Result<Option<LockStatus>> {
        retry_read(self.timeout, |timeout| self.backend.status(&self.keyspace, name, timeout)).await
    }

    /// Raises the token floor to the token that a store has `marked`, unless that is wild.
    pub(crate) async fn catch_up(&self, name: &Name, marked: Token, granted: Token) -> Result<()> {
        check_plausible(name, marked, granted)?;
        self.raise_floor(name, marked).await
    }

    pub(crate) async fn raise_floor(&self, name: &Name, floor: Token) -> Result<()> {
        check_floor(name, floor)?;
        tracing::info!(%name, %floor, "raising the token floor");
        retry(self.timeout, |timeout| {
            self.backend.raise_floor(&self.keyspace, name, floor, timeout)
        })
        .await
        .inspect(|()| meter::floor_raised())
    }
}
