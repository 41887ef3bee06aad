//! A task's record, and the internal keys beside it.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::json::Json;
use crate::adapter::layout::Layout;
use crate::contract::batch::{Batch, Version};
use crate::contract::store::Store;
use crate::error::{Error, Result};
use crate::fenced::reads::Reads;
use crate::json::{decode, encode};

const LAYOUT: Layout = Layout::new(1, 1);

const RECORD: &str = "\u{1f}task";
pub(super) const INPUT: &str = "\u{1f}input";
pub(super) const CHECKPOINT: &str = "\u{1f}checkpoint";
pub(super) const RESULT: &str = "\u{1f}result";

/// States in the store's index. A sweep reads only the first two.
pub(super) mod index {
    pub(crate) const RUNNABLE: &str = "runnable";
    pub(crate) const SLEEPING: &str = "sleeping";
    /// Suspended until woken, or parked.
    pub(crate) const WAITING: &str = "waiting";
    /// Ended, and not known to be free of unknown outcomes.
    pub(crate) const UNSETTLED: &str = "unsettled";
    pub(crate) const ENDED: &str = "ended";
}

pub(super) fn to_ms(time: SystemTime) -> u64 {
    let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since_1970.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Times past the year 9999 are cut to it, so that they can be shown.
pub(super) fn from_ms(ms: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(ms.min(253_402_300_799_000))
}

pub(super) fn now_ms() -> u64 {
    to_ms(SystemTime::now())
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub(super) enum Phase {
    /// Workers leave it alone until that time, after an unclean end.
    Ready {
        not_before_ms: u64,
    },
    /// A holder has resumed it. If the next one finds it so, that was an unclean end.
    Started,
    Suspended {
        until_ms: Option<u64>,
    },
    Parked,
    Finished,
    Failed {
        reason: String,
    },
    Cancelled,
}

impl Phase {
    pub(super) const READY: Self = Self::Ready { not_before_ms: 0 };

    pub(super) fn has_ended(&self) -> bool {
        matches!(self, Self::Finished | Self::Failed { .. } | Self::Cancelled)
    }

    fn index(&self) -> &'static str {
        match self {
            Self::Ready { .. } | Self::Started => index::RUNNABLE,
            Self::Suspended { until_ms: Some(_) } => index::SLEEPING,
            Self::Suspended { until_ms: None } | Self::Parked => index::WAITING,
            Self::Finished | Self::Failed { .. } | Self::Cancelled => index::UNSETTLED,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Record {
    layout: String,
    /// Random, so that a task created again after pruning gets new idempotency keys.
    pub(super) incarnation: Uuid,
    pub(super) input_digest: String,
    pub(super) phase: Phase,
    pub(super) unclean_ends: u32,
    /// Its last suspension was ended by a wake, not by the time.
    pub(super) woken: bool,
    pub(super) updated_ms: u64,
    /// Of the stored copy; `None` before the first write.
    #[serde(skip)]
    pub(super) version: Option<Version>,
}

impl Record {
    pub(super) fn new(input_digest: String) -> Self {
        Self {
            layout: LAYOUT.to_string(),
            incarnation: uuid::Builder::from_random_bytes(crate::random::random()).into_uuid(),
            input_digest,
            phase: Phase::READY,
            unclean_ends: 0,
            woken: false,
            updated_ms: 0,
            version: None,
        }
    }

    pub(super) async fn load<S: Store>(reads: &Reads<'_, S>) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Versioned {
            layout: String,
        }
        let Some(stored) = reads.any_value(RECORD).await? else { return Ok(None) };
        let place = format!("the task {:?}", reads.view.name());
        let unreadable = |_| Error::unreadable(&place);
        LAYOUT.accept(&decode::<Versioned>(&stored.bytes).map_err(unreadable)?.layout, &place)?;
        Ok(Some(Self {
            version: Some(stored.version),
            ..decode(&stored.bytes).map_err(unreadable)?
        }))
    }

    /// A batch that applies only while the stored record is this one.
    pub(super) fn unchanged(&self) -> Batch {
        Batch::new().condition(RECORD.to_owned(), self.version)
    }

    /// Moves to `phase`, and gives the batch that stores that.
    pub(super) fn enter(&mut self, phase: Phase) -> Result<Batch> {
        (self.phase, self.updated_ms) = (phase, now_ms());
        Ok(self
            .unchanged()
            .change(RECORD.to_owned(), Some(encode(self)?))
            .index_as(self.phase.index()))
    }

    /// Counts an unclean end, and tells whether that was one too many.
    pub(super) fn count_unclean_end(&mut self, most: u32) -> bool {
        self.unclean_ends = self.unclean_ends.saturating_add(1);
        self.unclean_ends >= most
    }

    /// Whether a worker should take it now, if nobody holds it.
    pub(super) fn is_due(&self) -> bool {
        match self.phase {
            Phase::Started => true,
            Phase::Ready { not_before_ms: at_ms } | Phase::Suspended { until_ms: Some(at_ms) } => {
                at_ms <= now_ms()
            }
            _ => false,
        }
    }
}

pub(super) async fn load_json<S: Store>(reads: &Reads<'_, S>, key: &str) -> Result<Option<Json>> {
    reads.any_value(key).await?.map(|stored| decode(&stored.bytes)).transpose()
}
