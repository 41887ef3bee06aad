//! How long before a lease's deadline the child is told to stop, and is killed.

use std::time::Duration;

#[derive(Clone, Copy)]
pub(super) struct Margins {
    pub(super) term: Duration,
    pub(super) kill: Duration,
}

impl Margins {
    pub(super) fn new(ttl: Duration, grace: Duration) -> Self {
        let kill = (ttl / 20).min(Duration::from_millis(250));
        // A lease that is being renewed always has more than a third of its TTL left.
        Self { term: grace.saturating_add(kill).min(ttl / 3), kill }
    }
}

#[cfg(test)]
mod tests {
    use leasehold::adapter::Term;
    use tokio::time::Instant;

    use super::*;

    #[test]
    fn no_grace_makes_a_healthy_lease_stop_the_child() {
        for ttl in [100, 1_000, 10_000, 86_400_000].map(Duration::from_millis) {
            let sent = Instant::now();
            let least_when_healthy = Term::new(sent, ttl).deadline() - (sent + ttl / 2);
            for grace in [Duration::ZERO, ttl / 3, ttl, Duration::MAX] {
                let Margins { term, kill } = Margins::new(ttl, grace);
                assert!(Duration::ZERO < kill && kill <= term && term < least_when_healthy);
            }
        }
    }
}
