//! What a run has achieved, which decides whether its unclean end counts toward parking.
//!
//! Any process of the run may leave one of two keys, and the process that judges may be the next
//! holder. A key is of this run if its version is above that of the record, which the start has written.

use futures_util::future::try_join;

use super::journal::JournalEntry;
use super::record::Record;
use crate::contract::batch::Value;
use crate::contract::store::Store;
use crate::error::Result;
use crate::fenced::handle::Fenced;

/// Empty. Put with the first result, message or changed checkpoint.
pub(super) const ADVANCED: &str = "\u{1f}advanced";
/// The name of a step that has stopped at an unknown outcome.
pub(super) const STOPPED_AT: &str = "\u{1f}stopped";

/// When a task is parked.
#[derive(Clone, Copy, Debug)]
pub(super) enum Parking {
    /// After this many unclean ends since it last made progress.
    WithoutProgress(u32),
    /// After this many in all.
    AfterAttempts(u32),
}

impl Parking {
    pub(super) const DEFAULT: Self = Self::WithoutProgress(10);

    pub(super) fn has_no_attempt_left(self, record: &Record) -> bool {
        // 0.1.0 keeps only the second count.
        let failed = record.failed_runs.max(record.unclean_ends);
        matches!(self, Self::AfterAttempts(most) if failed >= most.max(1))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Headway {
    pub(super) has_advanced: bool,
    /// When the step that waits for an operator was attempted.
    pub(super) unknown_since_ms: Option<u64>,
}

impl Headway {
    /// Of the run whose start has written `record`.
    pub(super) async fn load<S: Store>(data: &Fenced<S>, record: &Record) -> Result<Self> {
        let reads = data.reads();
        let both = try_join(reads.any_value(ADVANCED), reads.any_value(STOPPED_AT));
        let (advanced, stopped_at) = data.read(both).await?;
        let is_of_this_run = |value: &Value| Some(value.version) > record.version;
        let mut unknown_since_ms = None;
        if let Some(step) = stopped_at.filter(is_of_this_run) {
            let step = String::from_utf8_lossy(&step.bytes);
            let entry = data.read(JournalEntry::load(&reads, &step)).await?;
            unknown_since_ms = entry.filter(|it| it.outcome.is_none()).map(|it| it.attempt_ms);
        }
        Ok(Self { has_advanced: advanced.is_some_and(|it| is_of_this_run(&it)), unknown_since_ms })
    }

    /// Counts the run's unclean end, and tells whether that was one too many.
    pub(super) fn count_unclean_end(self, record: &mut Record, parking: Parking) -> bool {
        record.failed_runs = record.failed_runs.max(record.unclean_ends).saturating_add(1);
        if self.has_advanced {
            record.unclean_ends = 0;
        }
        let counts = self.unknown_since_ms.is_none();
        record.unclean_ends = record.unclean_ends.saturating_add(counts.into());
        match parking {
            Parking::WithoutProgress(most) => {
                counts && !self.has_advanced && record.unclean_ends >= most
            }
            Parking::AfterAttempts(_) => parking.has_no_attempt_left(record),
        }
    }
}
