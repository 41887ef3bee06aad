//! The numbers that tell a lease's keys in one queue apart.

use std::collections::{BTreeSet, HashMap};

use leasehold::Name;

/// Key names are reused, since each deleted one slows the reads of its queue until etcd compacts.
#[derive(Default)]
pub(super) struct Numbers(HashMap<Name, InUse>);

/// All below `end` that are not `free`.
#[derive(Default)]
struct InUse {
    end: u32,
    free: BTreeSet<u32>,
}

impl Numbers {
    /// The lowest number that is not in use under `name`, and how many others are.
    pub(super) fn take(&mut self, name: &Name) -> (u32, usize) {
        let InUse { end, free } = self.0.entry(name.clone()).or_default();
        let others = *end as usize - free.len();
        (free.pop_first().unwrap_or_else(|| std::mem::replace(end, end.saturating_add(1))), others)
    }

    pub(super) fn free(&mut self, name: &Name, number: u32) {
        let Some(InUse { end, free }) = self.0.get_mut(name) else { return };
        free.extend(Some(number).filter(|number| number < end));
        if free.len() == *end as usize {
            self.0.remove(name);
        }
    }
}
