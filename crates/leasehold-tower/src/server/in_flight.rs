//! State that concurrent requests share, and that goes with the last of them.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;

/// Room that the table keeps when it is idle, so that light traffic does not reallocate.
const IDLE_CAPACITY: usize = 16;

/// Values by key, each with the number of its shares. Clones are the same table.
#[derive(Clone)]
pub(super) struct InFlight<K, V>(Arc<Mutex<HashMap<K, (V, usize)>>>);

/// Keeps one entry in its table.
pub(super) struct Share<K: Eq + Hash, V> {
    table: InFlight<K, V>,
    key: K,
    pub(super) value: V,
}

impl<K: Clone + Eq + Hash, V: Clone> InFlight<K, V> {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    pub(super) fn share(&self, key: K, create: impl FnOnce() -> V) -> Share<K, V> {
        let mut entries = self.0.lock();
        let (value, shares) = entries.entry(key.clone()).or_insert_with(|| (create(), 0));
        *shares += 1;
        Share { table: self.clone(), key, value: value.clone() }
    }

    pub(super) fn len(&self) -> usize {
        self.0.lock().len()
    }
}

impl<K: Eq + Hash, V> Drop for Share<K, V> {
    fn drop(&mut self) {
        let mut entries = self.table.0.lock();
        let Some((_, shares)) = entries.get_mut(&self.key) else { return };
        *shares -= 1;
        if *shares == 0 {
            entries.remove(&self.key);
            let wanted = IDLE_CAPACITY.max(entries.len() * 4);
            entries.shrink_to(wanted);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_shared_until_its_last_share_goes() {
        let table = InFlight::new();
        let (first, second) = (table.share("a", || 1), table.share("a", || 2));
        drop(first);
        assert_eq!((second.value, table.share("a", || 3).value), (1, 1));
        drop(second);
        assert_eq!(table.share("a", || 4).value, 4);
    }

    #[test]
    fn a_burst_leaves_no_memory_behind() {
        let table = InFlight::new();
        drop((0..10_000).map(|key| table.share(key, || ())).collect::<Vec<_>>());
        assert_eq!(table.len(), 0);
        assert!(table.0.lock().capacity() <= 2 * IDLE_CAPACITY);
    }
}
