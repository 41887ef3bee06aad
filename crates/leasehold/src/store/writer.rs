//! Makes each write take effect at most once, however often it is sent.
//!
//! A write names the head that it follows, so only one copy can apply. When the head has moved,
//! its receipts tell whether this write moved it.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::timeout;

use super::receipts::{Fate, Receipts, WriteId};
use crate::adapter::{Head, Write, Written};
use crate::meter::Access;
use crate::retry::{MAX_TIMEOUT, Retry, check_timeout, retry_read};
use crate::{Batch, Error, ErrorKind, Fenced, Result, Store, Version};

/// A large write gets a second more for each of these.
const BYTES_PER_EXTRA_SECOND: usize = 1 << 20;

/// The writes of one handle and its clones, which go one at a time.
pub(super) struct Writer(Mutex<State>);

struct State {
    head: Option<Head>,
    last: WriteId,
}

impl Writer {
    pub(super) fn new() -> Self {
        Self(Mutex::new(State { head: None, last: WriteId::first() }))
    }

    /// Saves the first write a read.
    pub(super) fn start_from(&self, head: Head) {
        if let Ok(mut state) = self.0.try_lock() {
            state.head = Some(head);
        }
    }

    pub(super) async fn write<S: Store>(
        &self,
        fenced: &Fenced<S>,
        batch: &Batch,
    ) -> Result<Version> {
        let patience = check_timeout(fenced.timeout().min(MAX_TIMEOUT))?;
        let mut state = timeout(patience, self.0.lock()).await.map_err(|_| {
            Error::new(ErrorKind::Unavailable, "earlier writes of this handle are still under way")
        })?;
        state.last = state.last.next();
        let extra = Duration::from_secs((batch.value_bytes() / BYTES_PER_EXTRA_SECOND) as u64);
        let mut retry = Retry::new(patience + extra);
        state.send(fenced, batch, &mut retry).await.map_err(|error| {
            if !retry.in_doubt || error.kind() == ErrorKind::Conflict {
                return error;
            }
            fenced.note(Access::Write, &error);
            error.recast(ErrorKind::Indeterminate, "the write may have been applied")
        })
    }
}

impl State {
    async fn send<S: Store>(
        &mut self,
        fenced: &Fenced<S>,
        batch: &Batch,
        retry: &mut Retry,
    ) -> Result<Version> {
        let (store, fence) = (fenced.store(), fenced.fence());
        let head = match &mut self.head {
            Some(head) => head,
            unknown => unknown
                .insert(retry_read(fenced.timeout(), |limit| store.head(fence, limit)).await?),
        };
        let mut overtaken = false;
        loop {
            fenced.check_locally()?;
            let receipts = Receipts::read(head, fence.token())?.with(self.last);
            let write = Write::new(batch, head.version, &receipts);
            match retry.attempt(|limit| store.write(fence, write, limit)).await {
                Ok(Written::Applied(version)) => {
                    *head = Head::new(version.get(), receipts);
                    return Ok(version);
                }
                Ok(Written::Conflict) => {
                    let message =
                        format!("a key of {:?} does not have the required version", fence.name());
                    return Err(Error::new(ErrorKind::Conflict, message));
                }
                Ok(Written::Moved(moved)) => {
                    let followed = std::mem::replace(head, moved).version;
                    match Receipts::read(head, fence.token())?.fate(self.last, followed) {
                        Fate::Applied(version) => return Ok(version),
                        Fate::Forgotten if retry.in_doubt => return Err(overtaken_error()),
                        // No copy of this write can apply any more, so it may follow the new head.
                        Fate::NotApplied | Fate::Forgotten => retry.in_doubt = false,
                    }
                    if std::mem::replace(&mut overtaken, true) {
                        retry.pause(overtaken_error()).await?;
                    }
                }
                Err(error) => retry.pause(error).await?,
            }
        }
    }
}

fn overtaken_error() -> Error {
    Error::new(ErrorKind::Unavailable, "too many other handles are writing under this fence")
}
