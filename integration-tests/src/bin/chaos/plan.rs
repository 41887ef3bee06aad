//! The faults of a run, which its seed alone decides.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::workload::TTL;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Kind {
    Kill,
    Pause,
    Partition,
    Failover,
    Flush,
    Restore,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub kind: Kind,
    /// How long a kill, a pause or a partition lasts.
    pub length: Duration,
    /// Whether a kill or a pause hits the primary or leader, rather than another server.
    pub hits_primary: bool,
    choice: u8,
}

impl Fault {
    /// This fault's choice among `count` servers or shards.
    pub fn choose(&self, count: usize) -> usize {
        usize::from(self.choice) % count
    }
}

/// Rounds of one fault of each kind, and then more of those that heal quickly.
pub fn faults(seed: u64) -> impl Iterator<Item = Fault> {
    use Kind::{Failover, Flush, Kill, Partition, Pause, Restore};
    let mut random = StdRng::seed_from_u64(seed);
    let round = move || {
        let mut each = [Kill, Pause, Partition, Failover, Flush, Restore];
        let mut more = [Kill, Pause, Pause, Pause, Partition, Failover, Flush];
        each.shuffle(&mut random);
        more.shuffle(&mut random);
        Vec::from_iter(each.into_iter().chain(more).map(|kind| draw(kind, &mut random)))
    };
    std::iter::repeat_with(round).flatten()
}

fn draw(kind: Kind, random: &mut StdRng) -> Fault {
    // Most end around the time that the cluster notices them, and some outlast every lease.
    let ttls = if random.random_ratio(1, 8) { 1.1..1.3 } else { 0.1..0.6 };
    let length = TTL.mul_f64(random.random_range(ttls));
    Fault { kind, length, hits_primary: random.random_ratio(2, 3), choice: random.random() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_seed_decides_the_faults() {
        let plan = |seed| Vec::from_iter(faults(seed).take(30));
        assert_eq!(plan(1), plan(1));
        assert_ne!(plan(1), plan(2));
    }
}
