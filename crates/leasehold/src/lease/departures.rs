//! The releases that a client has left to the background, by name.
//!
//! Its next request for such a name must not be turned away by its own old entry.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::fence::Mode;
use crate::name::Name;

type Key = (Name, u64);

/// `T` is a release that has not begun. Whoever takes it from its place answers for it.
pub(super) struct Departures<T> {
    by_name: Arc<Mutex<BTreeMap<Key, Departure<T>>>>,
    last_number: AtomicU64,
}

pub(super) struct Departure<T> {
    mode: Mode,
    pub(super) unsent: Weak<Mutex<Option<T>>>,
    pub(super) over: CancellationToken,
}

/// Keeps a departure listed.
pub(super) struct Listing<T> {
    by_name: Arc<Mutex<BTreeMap<Key, Departure<T>>>>,
    key: Key,
}

impl<T> Default for Departures<T> {
    fn default() -> Self {
        Self { by_name: Arc::default(), last_number: AtomicU64::new(0) }
    }
}

impl<T> Departures<T> {
    pub(super) fn list(
        &self,
        name: Name,
        mode: Mode,
        unsent: Weak<Mutex<Option<T>>>,
    ) -> Listing<T> {
        let key = (name, self.last_number.fetch_add(1, Ordering::Relaxed));
        let departure = Departure { mode, unsent, over: CancellationToken::new() };
        self.by_name.lock().insert(key.clone(), departure);
        Listing { by_name: Arc::clone(&self.by_name), key }
    }

    /// Those that would keep out a request for `name` in `mode`.
    pub(super) fn in_the_way(&self, name: &Name, mode: Mode) -> Vec<Departure<T>> {
        let excludes = |other: &Departure<T>| mode == Mode::Writer || other.mode == Mode::Writer;
        self.select(name, |other| other == name, excludes)
    }

    /// Those of `name` and of its internal parts, which sort right after it.
    pub(super) fn of_name_and_parts(&self, name: &Name) -> Vec<Departure<T>> {
        self.select(name, |other| other.base() == name.base(), |_| true)
    }

    pub(super) fn of_parts(&self, name: &Name) -> Vec<Departure<T>> {
        self.select(&name.with_part(""), |other| other.base() == name.base(), |_| true)
    }

    fn select(
        &self,
        from: &Name,
        is_within: impl Fn(&Name) -> bool,
        is_wanted: impl Fn(&Departure<T>) -> bool,
    ) -> Vec<Departure<T>> {
        let by_name = self.by_name.lock();
        let later = by_name.range((Bound::Included((from.clone(), 0)), Bound::Unbounded));
        let within = later.take_while(|((name, _), _)| is_within(name)).map(|(_, it)| it);
        let copy = |Departure { mode, unsent, over }: &Departure<T>| Departure {
            mode: *mode,
            unsent: Weak::clone(unsent),
            over: over.clone(),
        };
        within.filter(|departure| is_wanted(departure)).map(copy).collect()
    }
}

impl<T> Departure<T> {
    pub(super) fn is_writer(&self) -> bool {
        self.mode == Mode::Writer
    }
}

/// Waits until each has been confirmed or given up.
pub(super) async fn all_over<T>(departures: &[Departure<T>]) {
    for departure in departures {
        departure.over.cancelled().await;
    }
}

impl<T> Drop for Listing<T> {
    fn drop(&mut self) {
        let departure = self.by_name.lock().remove(&self.key);
        departure.inspect(|departure| departure.over.cancel());
    }
}
