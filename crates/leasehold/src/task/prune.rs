//! Removing ended tasks and idle marks.

use std::time::{Duration, SystemTime};

use super::Tasks;
use super::journal::has_open_steps;
use super::record::{Record, from_ms, index};
use super::tasks::let_go;
use crate::name::INTERNAL;
use crate::retry::{retry, retry_read};
use crate::store::reads::Reads;
use crate::{ErrorKind, Name, Query, Result, Store};

/// What [`Tasks::prune`] removes.
#[derive(Clone, Debug)]
#[must_use]
pub struct Prune {
    older_than: Duration,
    prefix: String,
    marks: bool,
}

impl Prune {
    /// Tasks that ended at least this long ago. Choose more than the time in which a duplicate may
    /// still come: resuming a pruned task starts it anew, with new idempotency keys.
    pub fn older_than(age: Duration) -> Self {
        Self { older_than: age, prefix: String::new(), marks: false }
    }

    /// Only names that start with this.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = prefix.into();
        self
    }

    /// Also the marks of locks that have no stored keys and have not been claimed for that long.
    pub fn marks(mut self, marks: bool) -> Self {
        self.marks = marks;
        self
    }

    fn covers(&self, time: SystemTime) -> bool {
        time.elapsed().unwrap_or_default() >= self.older_than
    }

    /// A task must have ended and have no unknown outcome. Any other name must have no keys.
    async fn applies<S: Store>(&self, reads: &Reads<'_, S>, to_task: bool) -> Result<bool> {
        if to_task {
            let is_old = |record: Record| {
                record.phase.has_ended() && self.covers(from_ms(record.updated_ms))
            };
            return Ok(
                Record::load(reads).await?.is_some_and(is_old) && !has_open_steps(reads).await?
            );
        }
        let [internal, own] = [Query::prefix(INTERNAL), Query::all()].map(|query| query.size(1));
        Ok(reads.any_keys(&internal).await?.items.is_empty()
            && reads.any_keys(&own).await?.items.is_empty())
    }
}

/// What [`Tasks::prune`] removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pruned {
    /// Ended tasks, each with its journal, its keys and its mark.
    pub tasks: u64,
    /// Idle marks.
    pub marks: u64,
}

impl<S: Store + Clone> Tasks<S> {
    /// Removes ended tasks, but none with an unknown outcome and none that is held. The store keeps the
    /// highest token pruned, so old holders stay shut out.
    ///
    /// # Errors
    /// The first failure of the backend or the store. What was removed before it stays removed.
    ///
    /// # Cancel safety
    /// Each name is removed whole or not at all.
    pub async fn prune(&self, what: &Prune) -> Result<Pruned> {
        let (mut pruned, first) = (Pruned::default(), Query::prefix(&what.prefix));
        let mut next = Some(first.clone());
        while let Some(query) = next {
            let page = self.names(&[index::ENDED, index::UNSETTLED], &query).await?;
            for name in &page.items {
                pruned.tasks += u64::from(self.prune_one(name, what, true).await?);
            }
            next = page.next;
        }
        next = what.marks.then_some(first);
        while let Some(query) = next {
            let page = retry_read(self.locks.timeout(), |limit| {
                self.store.marks(self.locks.namespace(), &query, limit)
            })
            .await?;
            for mark in page.items.iter().filter(|mark| what.covers(mark.claimed_at)) {
                pruned.marks += u64::from(self.prune_one(&mark.name, what, false).await?);
            }
            next = page.next;
        }
        Ok(pruned)
    }

    async fn prune_one(&self, name: &Name, what: &Prune, is_task: bool) -> Result<bool> {
        if !what.applies(&self.unfenced(name).reads(), is_task).await? {
            return Ok(false);
        }
        let data = match self
            .locks
            .lock_name(name.clone())
            .wait(Duration::ZERO)
            .claim(&self.store)
            .await
        {
            Err(error) if error.kind() == ErrorKind::Busy => return Ok(false),
            data => data?,
        };
        let prune = async {
            if !data.read(what.applies(&data.reads(), is_task)).await? {
                return Ok(false);
            }
            match retry(data.timeout(), |limit| self.store.prune(data.fence(), limit)).await {
                // Someone has taken over, or this was the resend of a prune that worked.
                Err(error) if error.kind() == ErrorKind::Fenced => Ok(false),
                pruned => pruned.map(|()| true),
            }
        };
        let_go(&data, prune.await).await
    }
}
