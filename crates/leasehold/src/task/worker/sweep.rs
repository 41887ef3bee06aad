//! Finds the tasks that the agenda lacks, such as those of 0.1.0, by reading the index of states.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};

use super::outlook::Outlook;
use super::settings::Settings;
use crate::contract::agenda::{AgendaEntry, Move};
use crate::contract::store::Store;
use crate::error::Result;
use crate::name::Name;
use crate::page::Query;
use crate::task::phase::index;
use crate::task::record::now_ms;
use crate::task::tasks::Tasks;

const PAUSE_WITH_AGENDA: Duration = Duration::from_secs(5 * 60);
const PAUSE_WITHOUT_AGENDA: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);
/// While the agenda keeps the worker busy, a sweep reads one page in this time, or in its own pause.
const PAGE_WHEN_BUSY: Duration = Duration::from_secs(30);
const LOOKS_AT_ONCE: usize = 32;

/// What the worker's search of the agenda has last found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Load {
    Busy,
    Idle,
    NoAgenda,
}

pub(super) struct Sweeper<'a, S> {
    pub(super) tasks: &'a Tasks<S>,
    pub(super) settings: &'a Settings,
    pub(super) load: watch::Receiver<Load>,
    pub(super) due: mpsc::Sender<Name>,
}

impl<S: Store + Clone> Sweeper<'_, S> {
    pub(super) async fn run(mut self) {
        let mut is_first = true;
        loop {
            let pause = match self.sweep(is_first).await {
                Ok(()) => {
                    is_first = false;
                    tracing::debug!("a sweep has ended");
                    self.pause()
                }
                Err(error) => {
                    tracing::warn!(%error, "could not search for tasks");
                    self.pause().min(PAUSE_AFTER_FAILURE)
                }
            };
            sleep(pause).await;
        }
    }

    fn has_agenda(&self) -> bool {
        *self.load.borrow() != Load::NoAgenda
    }

    fn pause(&self) -> Duration {
        let usual = if self.has_agenda() { PAUSE_WITH_AGENDA } else { PAUSE_WITHOUT_AGENDA };
        self.settings.sweep_every.unwrap_or(usual)
    }

    async fn sweep(&mut self, is_first: bool) -> Result<()> {
        // 0.1.0 cannot change a task of layout 2, so an atomic agenda has them all.
        let is_whole = is_first
            || self.settings.sweep_every.is_some()
            || !self.tasks.store.has_atomic_agenda();
        let states = match is_whole {
            true => &[index::RUNNABLE, index::SLEEPING, index::OPEN_2][..],
            false => &[index::RUNNABLE, index::SLEEPING],
        };
        let mut next = Some(Query::prefix(&self.settings.prefix));
        while let Some(query) = next {
            let give_way = PAGE_WHEN_BUSY.min(self.pause());
            let _ = timeout(give_way, self.load.wait_for(|load| *load != Load::Busy)).await;
            let page = self.tasks.names(states, &query).await?;
            let looks = stream::iter(page.items).map(|name| self.look(name));
            let looked: Vec<_> = looks.buffered(LOOKS_AT_ONCE).collect().await;
            for name in looked.into_iter().flatten() {
                let _ = self.due.send(name).await;
            }
            next = page.next;
        }
        Ok(())
    }

    /// Gives the name back if its task is due. One task that cannot be read must not hide the others.
    async fn look(&self, name: Name) -> Option<Name> {
        let is_due = self.is_due(&name).await;
        let is_due = is_due
            .inspect_err(|error| tracing::warn!(task = %name, %error, "could not look at a task"));
        is_due.unwrap_or(false).then_some(name)
    }

    async fn is_due(&self, name: &Name) -> Result<bool> {
        let record = self.tasks.peek(name).await?;
        let Some(record) = record.filter(|record| self.settings.takes(record)) else {
            return Ok(false);
        };
        // 0.1.0 drops the count. Busy workers that sweep the same page would compete for its tasks.
        let is_filed = record.events.is_some() && self.tasks.store.has_atomic_agenda();
        if is_filed && *self.load.borrow() == Load::Busy {
            return Ok(false);
        }
        let at_ms = match Outlook::of(self.tasks, name, &record).await? {
            Outlook::Due => return Ok(true),
            Outlook::At(at_ms) => at_ms,
            Outlook::Idle => return Ok(false),
        };
        // A later one is left to a later sweep, or every sweep would write it again.
        let is_near = Duration::from_millis(at_ms.saturating_sub(now_ms())) / 2 < self.pause();
        if self.has_agenda() && is_near && !is_filed {
            let entry = record.entry(name, &AgendaEntry::timer(at_ms));
            self.tasks.reschedule(&[Move::new(None, Some(entry))]).await?;
        }
        Ok(false)
    }
}
