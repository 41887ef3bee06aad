//! What the operations of one ticket have in common.

use leasehold::Name;
use leasehold::adapter::Keyspace;

use crate::slots::{slot_of, tag};

pub(super) struct Subject {
    pub(super) keys: LockKeys,
    pub(super) member: String,
    pub(super) ttl_ms: u64,
    /// If the member is a semaphore's.
    pub(super) permits: Option<u32>,
}

/// The keys of one lock, all in one slot.
pub(super) struct LockKeys {
    /// `NAMESPACE/queue/{TAG}` and then the lock key.
    queue: Box<str>,
    lock_at: usize,
    pub(super) slot: u16,
}

impl LockKeys {
    pub(super) fn new(key_prefix: &str, keyspace: &Keyspace, name: &Name) -> Self {
        let lock = [keyspace.lock_prefix(), name.as_str()].concat();
        let slot = slot_of(lock.as_bytes());
        let queue = [key_prefix, "queue/", tag(slot), &lock].concat();
        Self { lock_at: queue.len() - lock.len(), queue: queue.into(), slot }
    }

    pub(super) fn lock(&self) -> &str {
        self.queue.get(self.lock_at..).unwrap_or_default()
    }

    pub(super) fn queue(&self) -> &str {
        &self.queue
    }

    /// No name holds a control character, so this is no lock's queue.
    pub(super) fn spares(&self) -> String {
        [self.queue(), "\u{1f}spares"].concat()
    }
}
