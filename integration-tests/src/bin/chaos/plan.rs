//! The faults of a run, which its seed alone decides.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::worker::TTL;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Kind {
    Kill,
    Pause,
    Partition,
    Failover,
    Silence,
    Pooler,
    Flush,
    Restore,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub kind: Kind,
    /// How long a kill, a pause or a partition lasts.
    pub length: Duration,
    /// Whether it hits the primary or leader, rather than another server.
    pub hits_primary: bool,
    choice: u8,
}

impl Fault {
    /// This fault's choice among `count` servers, shards or workers.
    pub fn choose(&self, count: usize) -> usize {
        usize::from(self.choice) % count
    }
}

/// What breaks at one moment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blow {
    pub backend: Option<Fault>,
    pub store: Option<Fault>,
    /// A kill or a pause.
    pub worker: Option<Fault>,
    /// Whether the servers are far from the workers, from now until the next.
    pub is_distant: bool,
}

/// Rounds in which each kind first hits together with one of the other side, and then alone.
/// `backend` is empty if it is the store.
pub fn blows(seed: u64, backend: &[Kind], store: &[Kind]) -> impl Iterator<Item = Blow> + use<> {
    let mut random = StdRng::seed_from_u64(seed);
    let (mut backend, mut store) = (backend.to_vec(), store.to_vec());
    let round = move || {
        backend.shuffle(&mut random);
        store.shuffle(&mut random);
        let together = backend.iter().cycle().zip(store.iter().cycle());
        let together = together.take(backend.len().max(store.len()));
        let mut alone = Vec::from_iter(store.iter().map(|kind| (None, Some(kind))));
        alone.extend(backend.iter().step_by(2).map(|kind| (Some(kind), None)));
        alone.shuffle(&mut random);
        let all = together.map(|(backend, store)| (Some(backend), Some(store))).chain(alone);
        Vec::from_iter(all.enumerate().map(|(place, (backend, store))| {
            let worker = [Some(Kind::Pause), Some(Kind::Kill), None][random.random_range(0..3)];
            let [backend, store, worker] = [backend.copied(), store.copied(), worker]
                .map(|kind| Some(draw(kind?, &mut random)));
            Blow { backend, store, worker, is_distant: place % 4 == 3 }
        }))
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
        let kinds = [Kind::Kill, Kind::Pause, Kind::Flush];
        let plan = |seed| Vec::from_iter(blows(seed, &kinds, &kinds[..2]).take(30));
        assert_eq!(plan(1), plan(1));
        assert_ne!(plan(1), plan(2));
    }
}
