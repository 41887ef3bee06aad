//! The figures of one topology's run, and whether they pass.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use crate::Options;
use crate::plan::Kind;
use crate::workload::{Counts, TTL};

const RESUME_TIMEOUT: Duration = TTL.saturating_mul(2);

pub struct Report<'a> {
    pub topology: &'a str,
    pub options: &'a Options,
    /// Each fault, with how long work took to resume after it had healed, if it did.
    pub faults: Vec<(Kind, Option<Duration>)>,
    pub counts: Counts,
    pub elapsed: Duration,
}

impl Report<'_> {
    /// Empty if the run passed.
    pub fn failures(&self) -> Vec<&'static str> {
        let (Self { options, counts, .. }, fenced) = (self, !self.options.unfenced);
        let checks = [
            (fenced && counts.lost > 0, "acknowledged updates were lost"),
            (!fenced && counts.lost == 0, "the control lost nothing"),
            (self.late() > 0, "work did not resume within two TTLs"),
            (self.faults.len() < options.faults, "too few faults were injected"),
            (counts.acknowledged < options.updates as u64, "too few updates were acknowledged"),
        ];
        checks.into_iter().filter_map(|(failed, reason)| failed.then_some(reason)).collect()
    }

    fn late(&self) -> usize {
        self.faults.iter().filter(|(_, took)| took.is_none_or(|took| took > RESUME_TIMEOUT)).count()
    }

    pub fn json(&self) -> Value {
        let mut kinds = BTreeMap::<_, usize>::new();
        for (kind, _) in &self.faults {
            *kinds.entry(format!("{kind:?}").to_lowercase()).or_default() += 1;
        }
        let mut waits = Vec::from_iter(self.faults.iter().filter_map(|it| Some(it.1?.as_millis())));
        waits.sort_unstable();
        let Counts { acknowledged, refused, lost, takeovers, freezes, kills } = self.counts;
        json!({
            "topology": self.topology,
            "seed": self.options.seed,
            "fenced": !self.options.unfenced,
            "seconds": self.elapsed.as_secs(),
            "faults": self.faults.len(),
            "faults_by_kind": kinds,
            "worker_faults": freezes + kills,
            "acknowledged": acknowledged,
            "refused": refused,
            "lost": lost,
            "takeovers": takeovers,
            "resume_ms": { "median": waits.get(waits.len() / 2), "worst": waits.last() },
            "resumed_late": self.late(),
            "failures": self.failures(),
        })
    }
}
