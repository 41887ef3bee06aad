//! Decides which waiting writes share the next commit.
//!
//! A store checks all conditions before it makes any change. So two writes may share a commit, or
//! overtake each other, only if neither changes a key that the other changes or requires.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::contract::batch::{Batch, Limits, Version};
use crate::error::Result;

/// Bounds the search behind a key that many wait to write.
const MAX_PASSED_OVER: usize = 256;
/// More would save next to nothing, and make small writes wait for large ones.
const MAX_SHARED_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Needs only that no earlier write is in doubt. Its batch is empty.
    Settle,
    /// Records an effect that has run.
    Record,
    Write,
}

/// What one caller waits for.
pub(super) struct Job {
    pub(super) purpose: Purpose,
    pub(super) batch: Batch,
    pub(super) timeout: Duration,
    pub(super) reply_to: oneshot::Sender<Result<Version>>,
}

impl Job {
    pub(super) fn reply(self, reply: Result<Version>) {
        let _ = self.reply_to.send(reply);
    }
}

/// Closes when a job's caller has gone. Unlike the reply's channel, it can be watched meanwhile.
pub(super) type Presence = oneshot::Sender<()>;

struct Queued {
    job: Job,
    presence: Presence,
    keys: Keys,
    since: Instant,
}

#[derive(Default)]
pub(super) struct WriteQueue {
    urgent: VecDeque<Queued>,
    others: VecDeque<Queued>,
    keys_of_others: KeysInUse,
}

impl WriteQueue {
    pub(super) fn len(&self) -> usize {
        self.urgent.len() + self.others.len()
    }

    pub(super) fn push(&mut self, job: Job, presence: Presence) {
        let queued = Queued { keys: Keys::of(&job.batch), job, presence, since: Instant::now() };
        if queued.job.purpose != Purpose::Write && !self.keys_of_others.clash_with(&queued.keys) {
            self.urgent.push_back(queued);
        } else {
            self.keys_of_others.add(&queued.keys);
            self.others.push_back(queued);
        }
    }

    /// The jobs of the next commit. None only if no caller is waiting.
    pub(super) fn take(&mut self, limits: Limits) -> (Vec<Job>, Vec<Presence>) {
        let mut choice = Choice::default();
        if choice.take_from(&mut self.urgent, limits, |_| ()) {
            choice.take_from(&mut self.others, limits, |keys| self.keys_of_others.remove(keys));
        }
        (choice.jobs, choice.presences)
    }

    /// Takes the jobs for which `is_due` holds, given since when they have waited.
    pub(super) fn take_if(&mut self, is_due: impl Fn(&Job, Instant) -> bool) -> Vec<Job> {
        let split = |queue: &mut VecDeque<Queued>| {
            let (due, rest) = queue.drain(..).partition(|queued| is_due(&queued.job, queued.since));
            *queue = rest;
            due
        };
        let (urgent, others): (VecDeque<_>, _) = (split(&mut self.urgent), split(&mut self.others));
        others.iter().for_each(|queued| self.keys_of_others.remove(&queued.keys));
        urgent.into_iter().chain(others).map(|queued| queued.job).collect()
    }
}

#[derive(Default)]
struct Choice {
    jobs: Vec<Job>,
    presences: Vec<Presence>,
    /// Of the jobs that were taken, and of those that were passed over.
    keys: KeysInUse,
    conditions: HashSet<(u64, Option<Version>)>,
    changes: usize,
    bytes: usize,
}

impl Choice {
    /// Tells whether it got to the end of `queue`.
    fn take_from(
        &mut self,
        queue: &mut VecDeque<Queued>,
        limits: Limits,
        mut on_removal: impl FnMut(&Keys),
    ) -> bool {
        let mut passed_over = Vec::new();
        while passed_over.len() < MAX_PASSED_OVER
            && let Some(next) =
                queue.pop_front_if(|next| next.presence.is_closed() || self.has_room(next, limits))
        {
            if next.presence.is_closed() {
                on_removal(&next.keys);
                continue;
            }
            let may_join = !self.keys.clash_with(&next.keys)
                && self.jobs.first().is_none_or(|first| first.timeout == next.job.timeout);
            self.keys.add(&next.keys);
            if may_join {
                on_removal(&next.keys);
                self.conditions.extend(&next.keys.required);
                self.changes += next.job.batch.changes().len();
                self.bytes += next.keys.bytes;
                self.jobs.push(next.job);
                self.presences.push(next.presence);
            } else {
                passed_over.push(next);
            }
        }
        let is_at_end = queue.is_empty();
        passed_over.into_iter().rev().for_each(|queued| queue.push_front(queued));
        is_at_end
    }

    fn has_room(&self, next: &Queued, limits: Limits) -> bool {
        let is_new = |condition: &&(u64, Option<Version>)| !self.conditions.contains(condition);
        let more =
            next.keys.required.iter().filter(is_new).count() + next.job.batch.changes().len();
        self.jobs.is_empty()
            || (self.conditions.len() + self.changes + more <= limits.operations
                && self.bytes + next.keys.bytes <= limits.value_bytes.min(MAX_SHARED_BYTES))
    }
}

/// The hashes of a batch's keys. A collision only keeps two writes apart.
struct Keys {
    changed: Vec<u64>,
    required: Vec<(u64, Option<Version>)>,
    /// Of its keys and values.
    bytes: usize,
}

impl Keys {
    fn of(batch: &Batch) -> Self {
        let hash = |key: &str| {
            let mut hasher = DefaultHasher::new();
            key.hash(&mut hasher);
            hasher.finish()
        };
        let changed = || batch.changes().map(|(key, _)| key);
        let names = changed().chain(batch.conditions().map(|(key, _)| key));
        Self {
            // The name's place in the index counts as a key, and no real one is empty.
            changed: changed().chain(batch.state().map(|_| "")).map(hash).collect(),
            required: batch.conditions().map(|(key, version)| (hash(key), version)).collect(),
            bytes: batch.value_bytes() + names.map(str::len).sum::<usize>(),
        }
    }

    /// Each key, and whether it is changed.
    fn uses(&self) -> impl Iterator<Item = (u64, bool)> {
        let required = self.required.iter().map(|(key, _)| (*key, false));
        self.changed.iter().map(|key| (*key, true)).chain(required)
    }
}

/// How many writes make each of the [uses](Keys::uses).
#[derive(Default)]
struct KeysInUse(HashMap<(u64, bool), usize>);

impl KeysInUse {
    fn clash_with(&self, keys: &Keys) -> bool {
        keys.uses().any(|(key, is_changed)| {
            self.0.contains_key(&(key, true)) || (is_changed && self.0.contains_key(&(key, false)))
        })
    }

    fn add(&mut self, keys: &Keys) {
        keys.uses().for_each(|key| *self.0.entry(key).or_default() += 1);
    }

    fn remove(&mut self, keys: &Keys) {
        for key in keys.uses() {
            if let Some(count @ 2..) = self.0.remove(&key) {
                self.0.insert(key, count - 1);
            }
        }
    }
}
