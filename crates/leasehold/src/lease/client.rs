//! What all clones of one `Locks` and their guards share.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::floor::{check_floor, check_plausible};
use super::keeper::Keepers;
use crate::adapter::{Backend, Keyspace};
use crate::retry::{retry, retry_read};
use crate::{Error, ErrorKind, LockStatus, Name, Result, Token, meter};

pub(crate) struct Client {
    pub(crate) backend: Box<dyn Backend>,
    pub(crate) keyspace: Keyspace,
    pub(crate) timeout: Duration,
    pub(crate) ttl: Duration,
    pub(crate) label: Arc<str>,
    pub(crate) keepers: Keepers,
    /// The releases that go on in the background.
    pub(crate) cleanups: TaskTracker,
    /// The places in queues that neither a keeper nor a cleanup answers for.
    pub(crate) entries: TaskTracker,
    pub(crate) closing: CancellationToken,
    /// Until when a lease may last whose cleanup has given up.
    pub(crate) unreleased_until: Mutex<Option<Instant>>,
}

impl Client {
    pub(crate) fn check_open(&self) -> Result<()> {
        if self.closing.is_cancelled() {
            return Err(Error::new(ErrorKind::Closed, "these locks have been shut down"));
        }
        Ok(())
    }

    pub(crate) async fn status(&self, name: &Name) -> Result<Option<LockStatus>> {
        retry_read(self.timeout, |limit| self.backend.status(&self.keyspace, name, limit)).await
    }

    /// Raises the floor to the token that a store has `marked`, unless that is wild.
    pub(crate) async fn catch_up(&self, name: &Name, marked: Token, granted: Token) -> Result<()> {
        check_plausible(name, marked, granted)?;
        self.raise_floor(name, marked).await
    }

    pub(crate) async fn raise_floor(&self, name: &Name, floor: Token) -> Result<()> {
        check_floor(name, floor)?;
        tracing::info!(%name, %floor, "raising the token floor");
        retry(self.timeout, |limit| self.backend.raise_floor(&self.keyspace, name, floor, limit))
            .await
            .inspect(|()| meter::floor_raised())
    }
}
