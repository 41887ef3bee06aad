//! The agenda, in which workers find what is due without looking at what is not.
//!
//! To a store it is one sorted set of texts for each namespace. Core gives each text one of two forms,
//! with U+001F between the parts:
//!
//! | entry | means |
//! |---|---|
//! | `r`, version, name | a worker should look at this task now |
//! | `t` with a time in milliseconds and an optional random id, version, name | the same, from that time on |
//!
//! Any worker turns a timer that has run out into the first form, which is sorted by name. So a worker
//! never reads past tasks of other prefixes or versions. An entry too many only costs a look.

use crate::name::{INTERNAL, Name};

/// A change to the agenda alone. See [`Store::reschedule`](crate::Store::reschedule).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Move {
    /// The entry to remove. If it is not there, nothing is added either.
    pub from: Option<String>,
    /// The entry to add, unless it is there.
    pub to: Option<String>,
}

impl Move {
    /// Puts a move together.
    pub fn new(from: Option<String>, to: Option<String>) -> Self {
        Self { from, to }
    }
}

/// An entry of the agenda, taken apart.
#[derive(Clone, Debug)]
pub struct AgendaEntry {
    /// [`AgendaEntry::READY`], or a timer.
    pub(crate) when: String,
    /// Empty for a task without one.
    pub(crate) version: String,
    /// The task.
    pub name: Name,
}

impl AgendaEntry {
    /// What the entries of tasks that are due now begin with.
    pub const READY: &str = "r";

    /// `None` for a text that this version has not written.
    pub fn parse(text: &str) -> Option<Self> {
        let (when, rest) = text.split_once(INTERNAL)?;
        let (version, name) = rest.split_once(INTERNAL)?;
        let name = Name::new(name).ok()?;
        Some(Self { when: when.to_owned(), version: version.to_owned(), name })
    }

    /// The same task's entry for another time.
    pub(crate) fn at(&self, when: &str) -> String {
        Self::text(when, &self.version, self.name.as_str())
    }

    pub(crate) fn text(when: &str, version: &str, name: &str) -> String {
        format!("{when}{INTERNAL}{version}{INTERNAL}{name}")
    }

    pub(crate) fn timer(at_ms: u64) -> String {
        format!("t{:015}", at_ms.min(999_999_999_999_999))
    }

    /// A timer that only its maker can remove before it runs out.
    pub(crate) fn own_timer(at_ms: u64) -> String {
        format!("{}-{:016x}", Self::timer(at_ms), crate::random::random::<u64>())
    }

    pub(crate) fn time_ms(&self) -> Option<u64> {
        self.when.get(1..16)?.parse().ok()
    }
}
