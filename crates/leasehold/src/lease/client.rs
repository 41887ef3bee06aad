//! What all clones of one `Locks` and their guards share.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::keeper::Keepers;
use crate::adapter::{Backend, Keyspace};
use crate::retry::{retry, retry_read};
use crate::{Error, ErrorKind, LockStatus, Name, Result, Token, meter};

/// A floor must leave this many tokens, so that one wild claim cannot use up a namespace.
const TOKENS_IN_RESERVE: u64 = 1 << 48;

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

    pub(crate) async fn raise_floor(&self, name: &Name, floor: Token) -> Result<()> {
        let highest_floor = Token::MAX.get() - TOKENS_IN_RESERVE;
        if floor.get() > highest_floor {
            return Err(Error::invalid(format!(
                "a floor of {floor} for {name:?} would leave too few tokens; the most is \
                 {highest_floor}: find out who claimed that token, and use another name"
            )));
        }
        tracing::info!(%name, %floor, "raising the token floor");
        retry(self.timeout, |limit| self.backend.raise_floor(&self.keyspace, name, floor, limit))
            .await
            .inspect(|()| meter::floor_raised())
    }
}
