//! The in-memory store.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;

use crate::adapter::listeners::Listeners;
use crate::contract::agenda::Move;
use crate::contract::batch::{Batch, Value, Version};
use crate::contract::mark::Mark;
use crate::contract::news::{Interest, Listener, News};
use crate::contract::store::Store;
use crate::contract::store_types::{
    Claimed, Floors, Head, Lane, MarkAge, Removal, Values, View, Write, Written,
};
use crate::error::Result;
use crate::fence::Fence;
use crate::name::{Name, Namespace};
use crate::page::{KeyRange, Page, Query};

/// A store for tests. Clones share their data.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<HashMap<Namespace, Space>>>, Arc<Listeners>);

#[derive(Default)]
struct Space {
    records: BTreeMap<Name, Record>,
    index: HashMap<String, BTreeSet<Name>>,
    agenda: BTreeSet<String>,
    highest_pruned: u64,
    last_version: u64,
}

#[derive(Default)]
struct Record {
    mark: Mark,
    claimed_at_ms: u64,
    head: Head,
    values: BTreeMap<String, Value>,
}

impl Space {
    fn mark(&self, name: &Name) -> Mark {
        self.records.get(name).map_or(Mark::floor(self.highest_pruned), |record| record.mark)
    }

    fn record(&mut self, name: &Name) -> &mut Record {
        self.records.entry(name.clone()).or_default()
    }

    fn unindex(&mut self, name: &Name) {
        for names in self.index.values_mut() {
            names.remove(name);
        }
    }

    fn write(&mut self, fence: &Fence, lane: Option<Lane>, write: Write<'_>) -> Result<Written> {
        self.mark(fence.name()).admit_write(fence)?;
        let record = self.record(fence.name());
        let head = match lane {
            Some(lane) => Head::of_lane(record.values.get(&lane.key()).cloned()),
            None => record.head.clone(),
        };
        if head.version != write.follows {
            return Ok(Written::Moved(head));
        }
        let Some(version) = self.apply(fence.name(), write.batch) else {
            return Ok(Written::Conflict);
        };
        let record = self.record(fence.name());
        match lane {
            Some(lane) => {
                record.values.insert(lane.key(), Value::new(write.receipts.into(), version));
            }
            None => record.head = Head::new(version.get(), write.receipts.into()),
        }
        Ok(Written::Applied(version))
    }

    /// Applies `batch` and gives its version, unless one of its conditions fails.
    fn apply(&mut self, name: &Name, batch: &Batch) -> Option<Version> {
        let (version, record) = (Version::new(self.last_version + 1), self.record(name));
        let current = |key: &str| record.values.get(key).map(|value| value.version);
        if batch.conditions().any(|(key, required)| current(key) != required) {
            return None;
        }
        for (key, bytes) in batch.changes() {
            match bytes {
                Some(bytes) => record.values.insert(key.into(), Value::new(bytes.into(), version)),
                None => record.values.remove(key),
            };
        }
        self.last_version = version.get();
        if let Some(state) = batch.state() {
            self.unindex(name);
            self.index.entry(state.into()).or_default().insert(name.clone());
        }
        for (entry, is_added) in batch.agenda() {
            match is_added {
                true => self.agenda.insert(entry.into()),
                false => self.agenda.remove(entry),
            };
        }
        Some(version)
    }

    fn remove(&mut self, name: &Name) {
        self.highest_pruned = self.highest_pruned.max(self.mark(name).highest());
        self.records.remove(name);
        self.unindex(name);
    }
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    fn with_space<T>(&self, namespace: &Namespace, change: impl FnOnce(&mut Space) -> T) -> T {
        change(self.0.lock().entry(namespace.clone()).or_default())
    }

    fn read<T: Default>(&self, view: View<'_>, read: impl FnOnce(&Record) -> T) -> Result<T> {
        self.with_space(view.namespace(), |space| {
            view.fence().map_or(Ok(()), |fence| space.mark(view.name()).admit(fence))?;
            Ok(space.records.get(view.name()).map(read).unwrap_or_default())
        })
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MemoryStore")
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn claim(&self, fence: &Fence, _: Duration) -> Result<Head> {
        self.with_space(fence.namespace(), |space| {
            let mark = space.mark(fence.name()).claim(fence)?;
            let record = space.record(fence.name());
            if record.mark != mark {
                (record.mark, record.claimed_at_ms) = (mark, MarkAge::now_ms());
            }
            Ok(record.head.clone())
        })
    }

    async fn claim_and_get(&self, fence: &Fence, key: &str, timeout: Duration) -> Result<Claimed> {
        let head = self.claim(fence, timeout).await?;
        Ok(Claimed::new(head, self.get(View::fenced(fence), key, timeout).await?))
    }

    async fn head(&self, fence: &Fence, _: Duration) -> Result<Head> {
        self.read(View::fenced(fence), |record| record.head.clone())
    }

    async fn get(&self, view: View<'_>, key: &str, _: Duration) -> Result<Option<Value>> {
        self.read(view, |record| record.values.get(key).cloned())
    }

    async fn get_many(&self, view: View<'_>, keys: &[&str], _: Duration) -> Result<Values> {
        let found = self.read(view, |record| {
            let values = keys.iter().map(|key| record.values.get(*key).cloned()).collect();
            Some(Values::new(values, Some(record.head.version)))
        })?;
        Ok(found.unwrap_or_else(|| Values::new(vec![None; keys.len()], None)))
    }

    async fn keys(&self, view: View<'_>, range: &KeyRange, _: Duration) -> Result<Vec<String>> {
        self.read(view, |record| {
            let keys = record.values.range(range.start.clone()..).map(|(key, _)| key);
            keys.take_while(|key| range.contains(key)).take(range.limit).cloned().collect()
        })
    }

    async fn write(&self, fence: &Fence, write: Write<'_>, _: Duration) -> Result<Written> {
        self.with_space(fence.namespace(), |space| space.write(fence, None, write))
    }

    async fn write_in_lane(
        &self,
        fence: &Fence,
        lane: Lane,
        write: Write<'_>,
        _: Duration,
    ) -> Result<Option<Written>> {
        self.with_space(fence.namespace(), |space| space.write(fence, Some(lane), write)).map(Some)
    }

    async fn post(
        &self,
        namespace: &Namespace,
        name: &Name,
        batch: &Batch,
        _: Duration,
    ) -> Result<bool> {
        Ok(self.with_space(namespace, |space| {
            space.records.contains_key(name) && space.apply(name, batch).is_some()
        }))
    }

    async fn agenda(
        &self,
        namespace: &Namespace,
        range: &KeyRange,
        _: Duration,
    ) -> Result<Vec<String>> {
        Ok(self.with_space(namespace, |space| {
            let entries = space.agenda.range(range.start.clone()..);
            entries.take_while(|entry| range.contains(entry)).take(range.limit).cloned().collect()
        }))
    }

    async fn reschedule(
        &self,
        namespace: &Namespace,
        moves: &[Move],
        _: Duration,
    ) -> Result<Vec<bool>> {
        Ok(self.with_space(namespace, |space| {
            let make = |Move { from, to }: &Move| {
                let is_made = from.as_ref().is_none_or(|entry| space.agenda.remove(entry));
                space.agenda.extend(to.clone().filter(|_| is_made));
                is_made
            };
            moves.iter().map(make).collect()
        }))
    }

    fn has_atomic_agenda(&self) -> bool {
        true
    }

    async fn announce(
        &self,
        namespace: &Namespace,
        news: News,
        name: &Name,
        _: Duration,
    ) -> Result<()> {
        self.1.tell(namespace, news, name.as_str());
        Ok(())
    }

    fn listen(&self, interest: Interest<'_>) -> Listener {
        self.1.add(interest, || async { Ok(stream::pending().boxed()) })
    }

    async fn names(
        &self,
        namespace: &Namespace,
        state: &str,
        query: &Query,
        _: Duration,
    ) -> Result<Page<Name>> {
        let range = query.range();
        let names = self.with_space(namespace, |space| {
            let names = space.index.get(state).into_iter().flatten();
            names.filter(|name| range.contains(name.as_str())).take(range.limit).cloned().collect()
        });
        Ok(query.sorted_page(names, Name::as_str))
    }

    async fn marks(
        &self,
        namespace: &Namespace,
        query: &Query,
        _: Duration,
    ) -> Result<Page<MarkAge>> {
        let range = query.range();
        let marks = self.with_space(namespace, |space| {
            let records = space.records.iter().filter(|(name, _)| range.contains(name.as_str()));
            let marks =
                records.map(|(name, record)| MarkAge::new(name.clone(), record.claimed_at_ms));
            marks.take(range.limit).collect()
        });
        Ok(query.sorted_page(marks, |mark: &MarkAge| mark.name.as_str()))
    }

    async fn prune(&self, fence: &Fence, _: Duration) -> Result<()> {
        self.with_space(fence.namespace(), |space| {
            space.mark(fence.name()).admit_write(fence)?;
            space.remove(fence.name());
            Ok(())
        })
    }

    async fn mark(&self, namespace: &Namespace, name: &Name, _: Duration) -> Result<Option<Mark>> {
        Ok(self.with_space(namespace, |space| space.records.get(name).map(|record| record.mark)))
    }

    async fn remove(&self, removal: Removal<'_>, _: Duration) -> Result<bool> {
        Ok(self.with_space(removal.namespace, |space| {
            let is_due = space.records.get(removal.name).is_some_and(|record| {
                let has_keys = record.values.range(Lane::KEYS_END.to_owned()..).next().is_some();
                record.mark == removal.mark && !(removal.only_if_empty && has_keys)
            });
            if is_due {
                space.remove(removal.name);
            }
            is_due
        }))
    }

    async fn floors(&self, namespace: &Namespace, _: Duration) -> Result<Floors> {
        Ok(self.with_space(namespace, |space| match space.highest_pruned {
            0 => Floors::default(),
            token => Floors::new(token, space.last_version),
        }))
    }

    async fn raise_floors(
        &self,
        namespace: &Namespace,
        _: Option<&[Name]>,
        floors: Floors,
        _: Duration,
    ) -> Result<bool> {
        self.with_space(namespace, |space| {
            space.highest_pruned = space.highest_pruned.max(floors.token);
            space.last_version = space.last_version.max(floors.version);
        });
        Ok(true)
    }

    async fn erase(&self, namespace: &Namespace, _: Duration) -> Result<()> {
        self.0.lock().remove(namespace);
        Ok(())
    }
}
