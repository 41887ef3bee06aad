//! When a lease is renewed and when it ends. No I/O, and no clock is read here.

use std::time::Duration;

use tokio::time::Instant;

use crate::error::{Error, Result};

pub(crate) const DEFAULT_TTL: Duration = Duration::from_secs(10);
const MIN_TTL: Duration = Duration::from_millis(100);
const MAX_TTL: Duration = Duration::from_secs(24 * 60 * 60);
/// A server may round a TTL up, but nothing counts on more than this.
pub(super) const LONGEST_TERM: Duration = MAX_TTL.saturating_mul(2);

/// Checks a TTL against the limits, and cuts it to the whole milliseconds that servers count.
pub(crate) fn check_ttl(ttl: Duration) -> Result<Duration> {
    if (MIN_TTL..=MAX_TTL).contains(&ttl) {
        return Ok(Duration::new(ttl.as_secs(), ttl.subsec_millis() * 1_000_000));
    }
    Err(Error::invalid(format!("a TTL of {ttl:?} is out of range: use 100ms to 24h")))
}

/// One extension of a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    sent: Instant,
    ttl: Duration,
}

impl Term {
    /// The server granted `ttl` to a request that was `sent` no earlier than this. Counting from
    /// the reply would add the reply's delay to the lease.
    pub fn new(sent: Instant, ttl: Duration) -> Self {
        Self { sent, ttl: ttl.min(LONGEST_TERM) }
    }

    /// What the server granted.
    pub fn ttl(self) -> Duration {
        self.ttl
    }

    /// When the next extension is due.
    pub fn renew_at(self) -> Instant {
        self.sent + self.ttl / 3
    }

    /// When the holder must have stopped.
    pub fn deadline(self) -> Instant {
        self.sent + self.ttl - self.margin()
    }

    /// 1% for clocks that run at different rates, and some time for the holder to be scheduled.
    pub(crate) fn margin(self) -> Duration {
        self.ttl / 100 + (self.ttl / 10).min(Duration::from_millis(100))
    }

    /// Whether enough is left to hand to a new holder without extending it first.
    pub(crate) fn is_fresh(self, now: Instant) -> bool {
        now < self.sent + self.ttl / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_holder_stops_before_the_server_lets_go_and_renews_well_before_that() {
        let sent = Instant::now();
        for (ttl_ms, deadline_ms) in [(100, 89), (3_000, 2_870), (600_000, 593_900)] {
            let term = Term::new(sent, Duration::from_millis(ttl_ms));
            assert_eq!(term.deadline() - sent, Duration::from_millis(deadline_ms));
            assert_eq!((term.renew_at() - sent).as_millis(), u128::from(ttl_ms / 3));
        }
    }

    #[test]
    fn an_absurd_ttl_from_a_server_does_not_overflow() {
        let sent = Instant::now();
        assert!(Term::new(sent, Duration::MAX).deadline() < sent + LONGEST_TERM);
    }
}
