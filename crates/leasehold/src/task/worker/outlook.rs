//! When a worker should take a task, as far as a look without its lock tells.

use std::time::Duration;

use crate::contract::agenda::{AgendaEntry, Move};
use crate::contract::store::Store;
use crate::error::Result;
use crate::name::Name;
use crate::task::mailbox::is_due;
use crate::task::phase::Phase;
use crate::task::record::{Record, watch_ms};
use crate::task::tasks::Tasks;

/// Looks at one holder that fall into the same part of time share a timer, so they do not pile up.
const GRID_MS: u64 = 500;

pub(super) enum Outlook {
    Due,
    /// Look again at that time, unless something makes it due before.
    At(u64),
    /// Whatever makes it due will file it in the agenda.
    Idle,
}

impl Outlook {
    pub(super) async fn of<S: Store + Clone>(
        tasks: &Tasks<S>,
        name: &Name,
        record: &Record,
    ) -> Result<Self> {
        if record.phase == Phase::Started {
            let lock = tasks.locks.holders(name).await?;
            return Ok(lock.and_then(|lock| lock.holders.into_iter().next()).map_or(
                Self::Due,
                |it| {
                    Self::At(
                        watch_ms(it.remaining.unwrap_or(Duration::ZERO)).next_multiple_of(GRID_MS),
                    )
                },
            ));
        }
        if is_due(&tasks.unfenced(name).reads(), record).await? {
            return Ok(Self::Due);
        }
        Ok(record.phase.due_ms().map_or(Self::Idle, Self::At))
    }

    /// Puts the task's next look in place of `taken`.
    pub(super) fn replace(&self, taken: &AgendaEntry) -> Move {
        let when = match self {
            Self::Due => Some(AgendaEntry::READY.to_owned()),
            Self::At(at_ms) => Some(AgendaEntry::timer(*at_ms)),
            Self::Idle => None,
        };
        Move::new(Some(taken.at(&taken.when)), when.map(|when| taken.at(&when)))
    }
}
