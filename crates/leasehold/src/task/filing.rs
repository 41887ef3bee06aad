//! What an import has to know about tasks, whose keys are otherwise like any.

use super::journal::OPEN;
use super::mailbox::BELL;
use super::phase::{Phase, index};
use super::record::{RECORD, Record};
use crate::contract::agenda::AgendaEntry;
use crate::contract::batch::{Batch, Value, Version};
use crate::error::Result;
use crate::name::Name;

/// The one key that changes with every message, and so without a claim.
pub(crate) const MAIL_BELL: &str = BELL;

/// The digests of the states in which a name has been imported, oldest first.
pub(crate) const ANCESTORS: &str = "\u{1f}ancestors";

/// The keys that one message has put must get one version.
pub(crate) fn is_mail(key: &str) -> bool {
    key.starts_with("\u{1f}mail/")
}

/// Finds out from a name's values where the store is to list it.
#[derive(Default)]
pub(crate) struct Filing {
    record: Option<Record>,
    has_open_steps: bool,
}

impl Filing {
    pub(crate) fn see(&mut self, name: &Name, key: &str, bytes: &[u8]) -> Result<()> {
        self.has_open_steps |= key.starts_with(OPEN);
        if key == RECORD {
            self.record = Record::read(name, Some(Value::new(bytes.to_vec(), Version::new(0))))?;
        }
        Ok(())
    }

    /// Whether it is a task that may run again, which compares the versions of its keys.
    pub(crate) fn is_open_task(&self) -> bool {
        self.record.as_ref().is_some_and(|record| !record.phase.has_ended())
    }

    /// Makes `batch` put the name in the index and the agenda, if it is a task.
    pub(crate) fn file(&self, name: &Name, mut batch: Batch) -> Batch {
        let Some(record) = &self.record else { return batch };
        let is_worth_a_look = match record.phase {
            Phase::Awaiting { .. } | Phase::Started => true,
            ref phase => phase.due_ms().is_some() && record.timer.is_none(),
        };
        for when in
            record.timer.as_deref().into_iter().chain(is_worth_a_look.then_some(AgendaEntry::READY))
        {
            batch = batch.schedule(record.entry(name, when), true);
        }
        batch.index_as(match record.phase.has_ended() && !self.has_open_steps {
            true if record.is_layout_2 => index::ENDED_2,
            true => index::ENDED,
            false => record.phase.index(record.is_layout_2),
        })
    }
}
