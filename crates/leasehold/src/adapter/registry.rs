//! State that an adapter keeps per namespace, server or TTL.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

const IDLE_ENTRIES_KEPT: usize = 256;

/// Shared values by key, made on first use. Those that nobody holds go when there are many.
#[derive(Debug)]
pub struct Registry<K, V>(Mutex<BTreeMap<K, Arc<V>>>);

impl<K: Ord + Clone, V> Registry<K, V> {
    /// The value for `key`, from `make` if there is none. `make` must not use this registry.
    pub fn get_or(&self, key: &K, make: impl FnOnce() -> V) -> Arc<V> {
        let mut entries = self.0.lock();
        if let Some(value) = entries.get(key) {
            return Arc::clone(value);
        }
        if entries.len().is_multiple_of(IDLE_ENTRIES_KEPT) {
            entries.retain(|_, value| Arc::strong_count(value) > 1);
        }
        Arc::clone(entries.entry(key.clone()).or_insert(Arc::new(make())))
    }
}

impl<K, V> Default for Registry<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
