//! Where a task stands, and under which state the store's index lists it.

use serde::{Deserialize, Serialize};

/// States in the store's index.
pub(super) mod index {
    pub(crate) const RUNNABLE: &str = "runnable";
    pub(crate) const SLEEPING: &str = "sleeping";
    /// Suspended until woken, or parked.
    pub(crate) const WAITING: &str = "waiting";
    /// Ended, and not known to be free of unknown outcomes.
    pub(crate) const UNSETTLED: &str = "unsettled";
    pub(crate) const ENDED: &str = "ended";
    /// Tasks of layout 2 have states of their own, since one of them would fail a listing by 0.1.0.
    pub(crate) const OPEN_2: &str = "open2";
    pub(crate) const UNSETTLED_2: &str = "unsettled2";
    pub(crate) const ENDED_2: &str = "ended2";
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
    /// Suspended, and also due while one of the topics has a message. Needs layout 2.
    Awaiting {
        topics: Vec<String>,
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

    pub(super) fn is_suspended(&self) -> bool {
        matches!(self, Self::Suspended { .. } | Self::Awaiting { .. })
    }

    /// When time alone makes it due.
    pub(super) fn due_ms(&self) -> Option<u64> {
        match self {
            Self::Ready { not_before_ms } => Some(*not_before_ms),
            Self::Suspended { until_ms } | Self::Awaiting { until_ms, .. } => *until_ms,
            _ => None,
        }
    }

    pub(super) fn awaited_topics(&self) -> &[String] {
        if let Self::Awaiting { topics, .. } = self { topics } else { &[] }
    }

    pub(super) fn index(&self, is_layout_2: bool) -> &'static str {
        match self {
            _ if is_layout_2 && self.has_ended() => index::UNSETTLED_2,
            _ if is_layout_2 => index::OPEN_2,
            Self::Ready { .. } | Self::Started => index::RUNNABLE,
            Self::Suspended { until_ms: Some(_) } => index::SLEEPING,
            Self::Suspended { until_ms: None } | Self::Awaiting { .. } | Self::Parked => {
                index::WAITING
            }
            Self::Finished | Self::Failed { .. } | Self::Cancelled => index::UNSETTLED,
        }
    }
}
