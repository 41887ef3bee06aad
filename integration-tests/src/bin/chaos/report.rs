//! The figures of one set-up's run, and whether they pass.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use crate::Options;
use crate::payments::Audit;
use crate::plan::{Blow, Fault};
use crate::worker::TTL;

const RESUME_TIMEOUT: Duration = TTL.saturating_mul(2);

/// How long after the servers were healthy.
#[derive(Clone, Copy, Debug)]
pub struct Resumed {
    /// Some worker had made an update.
    pub first: Duration,
    /// Every worker had, and every other kind of work had been done too.
    pub all: Duration,
}

pub struct Report<'a> {
    pub set_up: &'a str,
    pub options: &'a Options,
    pub blows: Vec<(Blow, Option<Resumed>)>,
    pub acknowledged: usize,
    pub distant_updates: usize,
    pub refused: usize,
    pub in_doubt: usize,
    pub lost: usize,
    /// Those that the linearizability checker has judged, and the names that it has failed.
    pub calls: usize,
    pub unexplained: Vec<String>,
    pub audit: Audit,
    pub elapsed: Duration,
}

impl Report<'_> {
    /// Empty if the run passed.
    pub fn failures(&self) -> Vec<&'static str> {
        let Self { options, audit, .. } = self;
        let (is_control, keeps_tasks) = (options.unfenced || options.forgetful, !options.forgetful);
        let checks = [
            (!is_control && self.lost > 0, "acknowledged updates were lost"),
            (!is_control && !self.unexplained.is_empty(), "a history is not linearizable"),
            (keeps_tasks && audit.repeated > 0, "an effect was repeated"),
            (keeps_tasks && audit.forgotten > 0, "something that was reported as done is gone"),
            (is_control && self.lost == 0, "the control lost nothing"),
            (is_control && self.unexplained.is_empty(), "the checker did not catch the control"),
            (options.forgetful && audit.repeated == 0, "the control repeated no effect"),
            (self.late() > 0, "work did not resume in time"),
            (self.blows.len() < options.faults, "too few faults were injected"),
            (self.acknowledged < options.updates, "too few updates were acknowledged"),
        ];
        checks.into_iter().filter_map(|(failed, reason)| failed.then_some(reason)).collect()
    }

    fn late(&self) -> usize {
        let is_late = |resumed: Option<Resumed>| resumed.is_none_or(|it| it.first > RESUME_TIMEOUT);
        self.blows.iter().filter(|(_, resumed)| is_late(*resumed)).count()
    }

    fn kinds(&self, fault: fn(&Blow) -> Option<Fault>) -> BTreeMap<String, usize> {
        let mut kinds = BTreeMap::new();
        for fault in self.blows.iter().filter_map(|(blow, _)| fault(blow)) {
            *kinds.entry(format!("{:?}", fault.kind).to_lowercase()).or_default() += 1;
        }
        kinds
    }

    fn waits(&self, wait: fn(Resumed) -> Duration) -> Value {
        let mut all =
            Vec::from_iter(self.blows.iter().filter_map(|it| Some(wait(it.1?).as_millis())));
        all.sort_unstable();
        json!({ "median": all.get(all.len() / 2), "worst": all.last() })
    }

    pub fn json(&self) -> Value {
        let count = |is: fn(&Blow) -> bool| self.blows.iter().filter(|(blow, _)| is(blow)).count();
        json!({
            "topology": self.set_up,
            "seed": self.options.seed,
            "fenced": !self.options.unfenced,
            "forgetful": self.options.forgetful,
            "seconds": self.elapsed.as_secs(),
            "faults": self.blows.len(),
            "faults_together": count(|blow| blow.backend.is_some() && blow.store.is_some()),
            "faults_by_kind": self.kinds(|blow| blow.backend),
            "store_faults_by_kind": self.kinds(|blow| blow.store),
            "worker_faults": count(|blow| blow.worker.is_some()),
            "at_20_ms": { "faults": count(|blow| blow.is_distant), "acknowledged": self.distant_updates },
            "acknowledged": self.acknowledged,
            "refused": self.refused,
            "in_doubt": self.in_doubt,
            "lost": self.lost,
            "calls_judged": self.calls,
            "not_linearizable": self.unexplained,
            "steps": self.audit,
            "resume_ms": self.waits(|resumed| resumed.first),
            "all_resume_ms": self.waits(|resumed| resumed.all),
            "resumed_late": self.late(),
            "failures": self.failures(),
        })
    }
}
