//! A client's copy of one queue, and whom a change of it concerns.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use etcd_client::{KeyValue, WatchResponse};
use leasehold::{Mode, Owner};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::entry::Entry;

/// A key's create revision, and the key.
type Place = (i64, Vec<u8>);

#[derive(Default)]
pub(super) struct QueueCopy {
    /// Everything up to this revision is reflected.
    revision: i64,
    /// When the last full read was asked for.
    pub(super) read_at: Option<Instant>,
    entries: BTreeMap<Place, Copied>,
    /// Foreign keys too.
    writers: BTreeSet<Place>,
    created: HashMap<Vec<u8>, i64>,
    pub(super) followers: HashMap<Owner, Arc<Notify>>,
    /// How many entries at the front have their turn, if the queue is a semaphore's.
    pub(super) permits: usize,
    /// The create revisions up to which holders, and members whose turn has come, have been woken.
    woken_up_to: [i64; 2],
}

#[derive(Default)]
struct Copied {
    /// A foreign key has none.
    owner: Option<Owner>,
    /// Only a reader's.
    label: Option<Box<str>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Position {
    /// The copy is older than the key.
    Unseen,
    Waits,
    Holds,
    Gone,
    /// The watch ended with its runtime, so only the server can tell.
    Unwatched,
}

impl QueueCopy {
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn first(&self) -> Option<&Place> {
        self.entries.keys().next()
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.created.keys().map(Vec::as_slice)
    }

    /// For the key of `owner` that was created at `revision`, which was known `at` that time.
    pub(super) fn position(&self, owner: Owner, revision: i64, at: Instant) -> Position {
        let mut same_revision =
            self.entries.range((revision, Vec::new())..(revision + 1, Vec::new()));
        match same_revision.find(|(_, entry)| entry.owner == Some(owner)) {
            Some((place, _)) if self.holds(place) => Position::Holds,
            Some(_) => Position::Waits,
            // After a restore the revision may not come back, so a later read counts too.
            None if self.revision >= revision || self.read_at > Some(at) => Position::Gone,
            None => Position::Unseen,
        }
    }

    fn holds(&self, place: &Place) -> bool {
        self.first() == Some(place) || self.writers.first().is_none_or(|writer| place < writer)
    }

    /// The labels of the readers before `revision`, in order.
    pub(super) fn labels_before(&self, revision: i64) -> impl Iterator<Item = Option<&str>> {
        self.entries.range(..(revision, Vec::new())).map(|(_, entry)| entry.label.as_deref())
    }

    pub(super) fn wake_all(&self) {
        self.followers.values().for_each(|changed| changed.notify_one());
    }

    fn wake(&self, entry: &Copied) {
        entry.owner.and_then(|owner| self.followers.get(&owner)).inspect(|it| it.notify_one());
    }

    fn remove(&mut self, key: &[u8]) {
        let Some((key, created)) = self.created.remove_entry(key) else { return };
        let place = (created, key);
        self.writers.remove(&place);
        self.entries.remove(&place).inspect(|entry| self.wake(entry));
    }

    fn insert(&mut self, found: &KeyValue) {
        let place = (found.create_revision(), found.key().to_vec());
        let entry = Entry::read(found).map_or_else(Copied::default, |entry| Copied {
            owner: Some(entry.owner),
            label: (entry.mode == Mode::Reader).then(|| entry.label.into()),
        });
        if entry.label.is_none() {
            self.writers.insert(place.clone());
        }
        self.wake(&entry);
        self.created.insert(place.1.clone(), place.0);
        self.entries.insert(place, entry);
    }

    pub(super) fn replace(&mut self, queue: &[KeyValue], revision: i64, read_at: Instant) {
        (self.entries, self.writers, self.created, self.woken_up_to) = Default::default();
        queue.iter().for_each(|found| self.insert(found));
        (self.revision, self.read_at) = (revision, Some(read_at));
        self.wake_all();
    }

    pub(super) fn apply(&mut self, queue: &str, response: &WatchResponse) {
        let known = self.revision;
        let is_news = |changed: &&KeyValue| {
            changed.mod_revision() > known && changed.key().starts_with(queue.as_bytes())
        };
        for changed in response.events().iter().filter_map(|event| event.kv()).filter(is_news) {
            self.remove(changed.key());
            // Only a deleted key has no create revision. The driver's `event_type` can panic.
            if changed.create_revision() > 0 {
                self.insert(changed);
            }
            self.revision = changed.mod_revision();
        }
        self.wake_the_front();
    }

    /// Wakes each only once, so that a change costs the same in a queue of any length.
    fn wake_the_front(&mut self) {
        let last = self.entries.keys().next_back();
        let last_holder = match self.writers.first() {
            Some(writer) => {
                self.entries.range(..writer).next_back().map(|it| it.0).or(Some(writer))
            }
            None => last,
        };
        let last_member =
            self.permits.checked_sub(1).and_then(|at| self.entries.keys().nth(at).or(last));
        let fronts = [last_holder, last_member].map(|place| place.map_or(0, |place| place.0));
        for (from, to) in self.woken_up_to.into_iter().zip(fronts).filter(|(from, to)| from < to) {
            let newcomers = self.entries.range((from + 1, Vec::new())..(to + 1, Vec::new()));
            newcomers.for_each(|(_, entry)| self.wake(entry));
        }
        self.woken_up_to = fronts;
    }
}
