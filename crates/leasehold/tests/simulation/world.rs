//! The servers, the dice and the record of one run.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{Keyspace, Written};
use leasehold::{Backend, MemoryBackend, MemoryStore, Name, Namespace, Token};
use leasehold_conformance::fault::{Call, Op, Reply};
use parking_lot::Mutex;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tokio::time::Instant;

use crate::updates;

pub const TTL: Duration = Duration::from_secs(1);
pub const TIMEOUT: Duration = Duration::from_millis(300);
/// After this long the network is sound.
pub const STORM: Duration = Duration::from_secs(20);

/// What happened in a run.
#[derive(Debug, Default)]
pub struct Record {
    pub trace: Vec<String>,
    /// How often each kind of event occurred.
    pub counts: BTreeMap<String, usize>,
    /// Each update that the store applied, as often as it did.
    pub applied: Vec<String>,
    /// By name, whether or not the claimant got the reply.
    pub highest_claims: BTreeMap<String, u64>,
    pub violations: Vec<String>,
}

#[derive(Debug)]
pub struct World {
    pub store: MemoryStore,
    /// The last is in service. The others go on serving the tickets that they have, as a deposed
    /// primary would.
    pub backends: Mutex<Vec<MemoryBackend>>,
    pub record: Mutex<Record>,
    dice: Mutex<Xoshiro256PlusPlus>,
    start: Instant,
}

impl World {
    pub fn new(seed: u64) -> Arc<Self> {
        let mut dice = Xoshiro256PlusPlus::seed_from_u64(seed);
        leasehold::seed_this_thread(dice.random());
        Arc::new(Self {
            store: MemoryStore::new(),
            backends: Mutex::new(vec![MemoryBackend::new()]),
            record: Mutex::default(),
            dice: Mutex::new(dice),
            start: Instant::now(),
        })
    }

    pub fn is_stormy(&self) -> bool {
        self.start.elapsed() < STORM
    }

    pub fn roll(&self, range: Range<u64>) -> u64 {
        self.dice.lock().random_range(range)
    }

    pub fn chance(&self, percent: u64) -> bool {
        self.roll(0..100) < percent
    }

    pub fn millis(&self, range: Range<u64>) -> Duration {
        Duration::from_millis(self.roll(range))
    }

    pub fn note(&self, kind: &str, detail: impl Display) {
        let mut record = self.record.lock();
        record.trace.push(format!("{:>6} ms {kind}: {detail}", self.start.elapsed().as_millis()));
        *record.counts.entry(kind.to_owned()).or_default() += 1;
    }

    pub fn require(&self, holds: bool, violation: impl Display) {
        if !holds {
            self.note("violation", &violation);
            self.record.lock().violations.push(violation.to_string());
        }
    }

    /// Records what the store did with `call`, whether or not the client gets the reply.
    pub fn observe(&self, call: &Call, reply: &Reply) {
        if let (Op::Claim, Some(fence)) = (call.op(), call.fence()) {
            self.record.lock().highest_claims.insert(fence.name().to_string(), fence.token().get());
        }
        let in_lane = reply.get::<Option<Written>>().and_then(Option::as_ref);
        match (in_lane.or(reply.get()), call.write()) {
            (Some(Written::Applied(_)), Some(write)) => {
                self.record.lock().applied.extend(updates::added_by(write.batch));
            }
            (Some(Written::Moved(head)), _) => self.note("head moved", head.version),
            _ => {}
        }
    }

    pub fn backend(&self) -> MemoryBackend {
        self.backends.lock().last().unwrap().clone()
    }

    /// Puts a backend in service that knows no lease, and whose counter is a little or far behind.
    pub async fn roll_back(&self) {
        let (keys, name) = (Keyspace::new(Namespace::default()), Name::new("probe").unwrap());
        let probe = leasehold::Locks::new(self.backend()).lock(name.as_str()).await.unwrap();
        let behind = self.roll(1..if self.chance(70) { 5 } else { 1000 });
        let (restored, counter) =
            (MemoryBackend::new(), probe.token().get().saturating_sub(behind));
        probe.release().await.unwrap();
        if let Ok(floor) = Token::new(counter) {
            restored.raise_floor(&keys, &name, floor, TIMEOUT).await.unwrap();
        }
        self.backends.lock().push(restored);
        self.note("rollback", counter);
    }
}
