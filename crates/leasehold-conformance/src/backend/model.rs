//! Random operations through `Locks`, on plain locks and a semaphore, compared with a list of the
//! callers after each one.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use leasehold::ErrorKind::{Busy, LeaseLost};
use leasehold::{Guard, Locks, Mode, Name, Result, Token};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tokio::time::{Instant, sleep};

use super::permits::has_members;
use super::{DEAD_TTL, Setup, Waiter};
use crate::support::{TIMEOUT, fails_with, soon};

pub(super) const SEED_VARIABLE: &str = "LEASEHOLD_MODEL_SEED";
const SEEDS: [u64; 3] = [1, 2, 3];
const OPERATIONS: usize = 80;
/// Two plain locks, then the semaphore.
const LOCKS: usize = 3;
const SEMAPHORE: usize = LOCKS - 1;
const PERMITS: u32 = 2;
const POLL: Duration = Duration::from_millis(5);

pub async fn random_operations_match_a_simple_queue(setup: Setup) {
    // Side by side, so that they wait for their real expiries together.
    join_all(seeds().into_iter().map(|seed| run(&setup, seed))).await;
}

pub(super) fn seeds() -> Vec<u64> {
    match std::env::var(SEED_VARIABLE) {
        Ok(seed) => vec![seed.parse().expect("the seed is a whole number")],
        Err(_) => SEEDS.to_vec(),
    }
}

async fn run(setup: &Setup, seed: u64) {
    let (mut random, mut history) = (StdRng::seed_from_u64(seed), String::new());
    let mut queues: [Lock; LOCKS] = std::array::from_fn(|lock| Lock::new(setup, seed, lock));
    let death_at = random.random_range(0..OPERATIONS);
    let operations = async {
        for id in 0..OPERATIONS {
            let dies = id == death_at;
            let queue = &mut queues[random.random_range(0..if dies { SEMAPHORE } else { LOCKS })];
            let operation = queue.choose(&mut random, dies);
            history += &format!("{id:3}  {}  {operation:?}\n", queue.name);
            queue.apply(id, operation).await;
            join_all(queues.iter_mut().map(Lock::compare)).await;
        }
    };
    let outcome = AssertUnwindSafe(operations).catch_unwind().await;
    assert!(outcome.is_ok(), "{SEED_VARIABLE}={seed} replays these operations:\n{history}");
    for queue in queues {
        queue.clear().await;
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Writer,
    Reader,
    Permit,
}

/// An entry is known by the number of the operation that made it.
#[derive(Clone, Copy, Debug)]
enum Operation {
    Acquire(Role),
    TryOnce(Role),
    /// Behind a writer that joins the queue and dies, and so has to expire.
    AcquireBehindTheDead(Role),
    Cancel(usize),
    Revoke(usize),
    Release(usize),
}

/// A holder's mode, token and permit.
type Grant = (Mode, Token, Option<u32>);

/// The model: how many at the front of a queue hold the lock.
fn holding(queue: &[(usize, Role)]) -> usize {
    match queue.first() {
        None => 0,
        Some((_, Role::Writer)) => 1,
        Some((_, Role::Reader)) => queue.iter().take_while(|entry| entry.1 == Role::Reader).count(),
        Some((_, Role::Permit)) => queue.len().min(PERMITS as usize),
    }
}

/// One lock's model, beside its real holders and waiters.
struct Lock<'a> {
    setup: &'a Setup,
    locks: Locks,
    name: String,
    is_semaphore: bool,
    model: Vec<(usize, Role)>,
    guards: BTreeMap<usize, Guard>,
    waiters: BTreeMap<usize, Waiter>,
    /// The highest token so far, by permit.
    highest: BTreeMap<Option<u32>, Token>,
}

impl<'a> Lock<'a> {
    fn new(setup: &'a Setup, seed: u64, lock: usize) -> Self {
        Self {
            setup,
            locks: setup.builder().build().unwrap(),
            name: format!("seed-{seed}-lock-{lock}"),
            is_semaphore: lock == SEMAPHORE,
            model: Vec::new(),
            guards: BTreeMap::new(),
            waiters: BTreeMap::new(),
            highest: BTreeMap::new(),
        }
    }

    /// Looks at the model alone, so that a seed gives the same operations on every backend.
    fn choose(&self, random: &mut StdRng, dies: bool) -> Operation {
        let role = match random.random_range(0..5) {
            _ if self.is_semaphore => Role::Permit,
            0..2 => Role::Writer,
            _ => Role::Reader,
        };
        let (holders, waiters) = self.model.split_at(holding(&self.model));
        match (random.random_range(0..12), holders.choose(random), waiters.choose(random)) {
            _ if dies => Operation::AcquireBehindTheDead(role),
            (0..2, Some(&(id, _)), _) => Operation::Release(id),
            (2..4, Some(&(id, _)), _) => Operation::Revoke(id),
            (4..6, _, Some(&(id, _))) => Operation::Cancel(id),
            (6..8, ..) => Operation::TryOnce(role),
            _ => Operation::Acquire(role),
        }
    }

    async fn apply(&mut self, id: usize, operation: Operation) {
        match operation {
            Operation::Acquire(role) => self.join(id, role, Duration::MAX),
            Operation::TryOnce(role) => {
                if holding(&[&self.model[..], &[(id, role)]].concat()) > self.model.len() {
                    self.join(id, role, Duration::ZERO);
                } else {
                    fails_with(Busy, self.request(id, role, Duration::ZERO).await);
                }
            }
            Operation::AcquireBehindTheDead(role) => self.join_behind_the_dead(id, role).await,
            Operation::Cancel(id) => {
                self.model.retain(|entry| entry.0 != id);
                self.waiters.remove(&id).unwrap().cancel().await;
            }
            Operation::Release(id) => self.remove_holder(id).release().await.unwrap(),
            Operation::Revoke(id) => {
                let revoked = self.remove_holder(id);
                assert!(self.locks.revoke(&self.name, revoked.token()).await.unwrap());
                // The successors must get in without the old holder's help.
                self.collect_grants().await;
                fails_with(LeaseLost, revoked.release().await);
            }
        }
    }

    fn request(
        &self,
        id: usize,
        role: Role,
        wait: Duration,
    ) -> impl Future<Output = Result<Guard>> + use<> {
        let acquire = self.locks.lock(&self.name).label(id.to_string()).wait(wait);
        match role {
            Role::Writer => acquire.into_future(),
            Role::Reader => acquire.shared().into_future(),
            Role::Permit => acquire.permits(PERMITS).into_future(),
        }
    }

    fn join(&mut self, id: usize, role: Role, wait: Duration) {
        self.model.push((id, role));
        self.waiters.insert(id, Waiter(tokio::spawn(self.request(id, role, wait))));
    }

    async fn join_behind_the_dead(&mut self, id: usize, role: Role) {
        let dead = self.setup.ticket(&self.name, DEAD_TTL);
        let term = if self.model.is_empty() {
            let (token, term) = dead.hold().await;
            assert!(self.highest.insert(None, token) < Some(token), "{token:?} did not rise");
            term
        } else {
            dead.queue().await
        };
        self.join(id, role, Duration::MAX);
        while self.waiters[&id].is_waiting() && Instant::now() < term.deadline() {
            sleep(POLL).await;
        }
        assert!(Instant::now() >= term.deadline(), "{id} overtook a lease that still lasts");
    }

    fn remove_holder(&mut self, id: usize) -> Guard {
        self.model.retain(|entry| entry.0 != id);
        self.guards.remove(&id).unwrap()
    }

    /// Waits for the guards that the model has granted.
    async fn collect_grants(&mut self) {
        // Readers that get in together may get their tokens in any order.
        let before = self.highest.clone();
        for (id, _) in &self.model[..holding(&self.model)] {
            let Some(waiter) = self.waiters.remove(id) else { continue };
            let guard = waiter.granted().await;
            let (permit, token) = (guard.permit(), guard.token());
            assert!(before.get(&permit) < Some(&token), "{id} got {token:?} after {before:?}");
            assert_eq!(permit.is_some_and(|number| number < PERMITS), self.is_semaphore);
            let twin = self.guards.values().find(|other| match permit {
                Some(_) => other.permit() == permit,
                None => other.token() == token,
            });
            assert!(twin.is_none(), "{guard:?} is granted beside {twin:?}");
            let highest = self.highest.entry(permit).or_insert(token);
            *highest = token.max(*highest);
            self.guards.insert(*id, guard);
        }
    }

    /// Checks what the callers have got, and what the backend tells.
    async fn compare(&mut self) {
        self.collect_grants().await;
        self.locks.flush().await.unwrap();
        let holder = |(id, role): &(usize, Role)| {
            let mode = if *role == Role::Reader { Mode::Reader } else { Mode::Writer };
            (id.to_string(), (mode, self.guards[id].token(), self.guards[id].permit()))
        };
        let (holders, waiters) = self.model.split_at(holding(&self.model));
        let mut expected = Vec::from_iter(holders.iter().map(holder));
        expected.sort_by(|a, b| a.0.cmp(&b.0));
        let (expected, deadline) = ((expected, waiters.len()), Instant::now() + TIMEOUT);
        loop {
            let found = self.status().await;
            for (id, waiter) in &self.waiters {
                assert!(waiter.is_waiting(), "{id} is out of turn in {:?}", self.model);
            }
            if found == expected && self.waiters_have_their_places().await {
                break;
            }
            assert!(Instant::now() < deadline, "{}: {found:?}, not {expected:?}", self.name);
            sleep(POLL).await;
        }
        self.guards.values().for_each(|guard| guard.check().unwrap());
    }

    /// The holders by label, and the number of waiters.
    async fn status(&self) -> (Vec<(String, Grant)>, usize) {
        let Some(status) = self.locks.status(&self.name).await.unwrap() else {
            return (Vec::new(), 0);
        };
        let mut holders = Vec::from_iter(status.holders.into_iter().map(|holder| {
            (holder.label.unwrap(), (holder.mode, holder.token.unwrap(), holder.permit))
        }));
        holders.sort_by(|a, b| a.0.cmp(&b.0));
        (holders, status.waiters)
    }

    /// Without members, a semaphore counts a waiter a moment before the queue lock fixes its place.
    async fn waiters_have_their_places(&self) -> bool {
        if !self.is_semaphore || has_members(self.setup) {
            return true;
        }
        let Setup { backend, keyspace, .. } = self.setup;
        let queue_lock = Name::from_stored(&format!("{}\u{1f}gate", self.name)).unwrap();
        let queue_lock = backend.status(keyspace, &queue_lock, TIMEOUT).await.unwrap();
        queue_lock.map_or(0, |lock| lock.holders.len() + lock.waiters) == self.waiters.len()
    }

    async fn clear(self) {
        // From the back, since a writer that leaves lets in the readers behind it.
        for waiter in self.waiters.into_values().rev() {
            waiter.cancel().await;
        }
        drop(self.guards);
        soon("the releases", self.locks.flush()).await.unwrap();
    }
}
