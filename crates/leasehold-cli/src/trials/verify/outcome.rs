//! The result of a run, as text and as JSON.

use serde::Serialize;
use serde_json::json;

use super::ledger::Counts;
use super::timeline::{Millis, Timeline};
use crate::listing;

/// Its texts are safe for a terminal, and hold no passwords.
#[derive(Serialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub counts: Counts,
    pub lost: u64,
    pub fenced: bool,
    pub seed: u64,
    pub workers: u8,
    pub locks: u8,
    pub ttl_ms: u128,
    pub elapsed_ms: Millis,
    pub interrupted: bool,
    pub backend: String,
    pub store: String,
    pub namespace: String,
    pub last_error: Option<String>,
    #[serde(skip)]
    pub timeline: Timeline,
}

impl Outcome {
    pub fn json(&self) -> String {
        listing::json(&json!(self))
    }

    pub fn text(&self) -> String {
        let setup = self.setup().map(|(name, value)| format!("{name:<13}{value}\n"));
        let figures =
            self.figures().map(|(name, n, meaning)| format!("{name:<13}{n:>8}  {meaning}\n"));
        format!("{}\n{}\n{}\n", setup.concat(), figures.concat(), self.verdict())
    }

    pub fn passed(&self) -> bool {
        self.lost == 0 && self.counts.acknowledged > 0
    }

    pub fn verdict(&self) -> &'static str {
        match (self.lost, self.fenced) {
            _ if self.counts.acknowledged == 0 => {
                "Nothing was verified: no update was acknowledged."
            }
            (0, true) => "No acknowledged update was lost.",
            (0, false) => "The control lost no update, so this run's faults were too mild to tell.",
            (_, true) => "Acknowledged updates were LOST, in spite of fencing.",
            (_, false) => "Acknowledged updates were LOST, as expected without fencing.",
        }
    }

    /// Each with its name and its meaning.
    pub fn figures(&self) -> [(&'static str, u64, &'static str); 4] {
        [
            ("acknowledged", self.counts.acknowledged, "updates that the store accepted"),
            ("refused", self.counts.refused, "stale writes that the store turned down"),
            ("lost", self.lost, "acknowledged, but missing at the end"),
            ("takeovers", self.counts.takeovers, "locks passed on without a release"),
        ]
    }

    pub fn setup(&self) -> [(&'static str, String); 4] {
        let Self { workers, locks, ttl_ms, seed, .. } = self;
        let Counts { freezes, kills, unknown, errors, .. } = self.counts;
        let seconds = f64::from(self.elapsed_ms) / 1000.0;
        [
            ("backend", self.backend.clone()),
            ("store", self.store.clone()),
            (
                "run",
                format!(
                    "{seconds:.1} s, {workers} workers, {locks} locks, TTL {ttl_ms} ms, seed {seed}"
                ),
            ),
            (
                "faults",
                format!(
                    "freezes {freezes}, kills {kills}, errors {errors}, writes of unknown fate {unknown}"
                ),
            ),
        ]
    }
}
