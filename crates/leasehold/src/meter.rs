//! Metrics, through the `metrics` facade. Every label has a few fixed values, and none is a user's text.

use std::time::Duration;

use metrics::{Unit, counter, describe_counter, describe_histogram, histogram};
use tokio::time::Instant;

use crate::error::{Error, ErrorKind, Result};

const WAIT: &str = "leasehold_wait_seconds";
const HOLD: &str = "leasehold_hold_seconds";
const RENEWAL_FAILURES: &str = "leasehold_renewal_failures_total";
const LEASES_LOST: &str = "leasehold_leases_lost_total";
const REFUSALS: &str = "leasehold_refusals_total";
const FLOOR_RAISES: &str = "leasehold_floor_raises_total";
const UNKNOWN_OUTCOMES: &str = "leasehold_unknown_outcomes_total";

/// Gives the installed recorder of the [`metrics`] crate the units and help texts of leasehold's
/// metrics. They are recorded without this too.
pub fn describe_metrics() {
    describe_histogram!(WAIT, Unit::Seconds, "Time from asking for a lock to the outcome");
    describe_histogram!(HOLD, Unit::Seconds, "Time from a grant to the end of its lease");
    describe_counter!(RENEWAL_FAILURES, "Attempts to renew a lease that failed");
    describe_counter!(LEASES_LOST, "Leases that ended without a release");
    describe_counter!(REFUSALS, "Fences that a store refused");
    describe_counter!(FLOOR_RAISES, "Token floors raised at the backend");
    describe_counter!(UNKNOWN_OUTCOMES, "Steps that stopped at an unknown outcome");
}

/// Records a wait for a lock when it is dropped.
pub(crate) struct Wait {
    since: Instant,
    outcome: Option<Result<(), ErrorKind>>,
}

impl Wait {
    pub(crate) fn begin() -> Self {
        Self { since: Instant::now(), outcome: None }
    }

    pub(crate) fn end<T>(mut self, result: Result<T>) -> Result<T> {
        self.outcome = Some(result.as_ref().map(drop).map_err(Error::kind));
        result
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        // Literal labels need no allocation.
        let waits = match self.outcome {
            Some(Ok(())) => histogram!(WAIT, "outcome" => "acquired"),
            Some(Err(ErrorKind::Busy)) => histogram!(WAIT, "outcome" => "busy"),
            Some(Err(_)) => histogram!(WAIT, "outcome" => "failed"),
            None => histogram!(WAIT, "outcome" => "cancelled"),
        };
        waits.record(self.since.elapsed());
    }
}

pub(crate) fn held(time: Duration) {
    histogram!(HOLD).record(time);
}

pub(crate) fn renewal_failed() {
    counter!(RENEWAL_FAILURES).increment(1);
}

pub(crate) fn lease_lost(reason: &'static str) {
    counter!(LEASES_LOST, "reason" => reason).increment(1);
}

/// What a fence is presented for.
#[derive(Clone, Copy)]
pub(crate) enum Access {
    Claim,
    Read,
    Write,
    Transaction,
}

pub(crate) fn refused(access: Access) {
    let access = match access {
        Access::Claim => "claim",
        Access::Read => "read",
        Access::Write => "write",
        Access::Transaction => "transaction",
    };
    counter!(REFUSALS, "access" => access).increment(1);
}

pub(crate) fn floor_raised() {
    counter!(FLOOR_RAISES).increment(1);
}

pub(crate) fn unknown_outcome() {
    counter!(UNKNOWN_OUTCOMES).increment(1);
}
