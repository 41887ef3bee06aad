//! The in-memory backend.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::contract::backend::{Attempt, Backend, Keyspace, Request, Ticket};
use crate::contract::member::{Member, Turn};
use crate::contract::queue::{Queue, Standing};
use crate::contract::status::LockStatus;
use crate::contract::timing::Term;
use crate::error::Result;
use crate::fence::{Owner, Token};
use crate::name::{Name, Namespace};
use crate::page::{Page, Query};

/// Dead holders of names that nobody uses again go after this many acquisitions.
const SWEEP_EVERY: u64 = 1024;

/// A backend for tests. Clones share their locks. It follows tokio's clock, paused or not.
///
/// ```
/// use leasehold::{ErrorKind, Locks, MemoryBackend, MemoryStore};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> leasehold::Result<()> {
/// let (backend, store) = (MemoryBackend::new(), MemoryStore::new());
/// let locks = Locks::new(backend.clone());
///
/// let stalled = locks.lock("job").claim(&store).await?;
/// backend.expire("job");
/// let _successor = locks.lock("job").claim(&store).await?;
/// assert_eq!(stalled.put("result", "stale").await.unwrap_err().kind(), ErrorKind::Fenced);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Default)]
pub struct MemoryBackend(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    last_token: u64,
    queues: BTreeMap<(Keyspace, Name), Queue>,
    /// The tickets that have been told to wait, and not woken since. Each waits to be among this many
    /// of the first holders.
    waiters: BTreeMap<Owner, (usize, Arc<Notify>)>,
    /// Slots are suggested in a ring, so that members whose turns come together try different ones.
    last_suggestion: u32,
    asked_to_stop: BTreeSet<Owner>,
}

impl State {
    /// Runs `change` on a queue, the last token and the time, and then wakes that queue's new holders.
    fn change<T>(
        &mut self,
        keyspace: &Keyspace,
        name: &Name,
        change: impl FnOnce(&mut Queue, &mut u64, Instant) -> T,
    ) -> T {
        let (key, now) = ((keyspace.clone(), name.clone()), Instant::now());
        if self.last_token.is_multiple_of(SWEEP_EVERY) {
            self.queues.retain(|_, queue| !queue.is_free(now));
        }
        let mut queue = self.queues.remove(&key).unwrap_or_default();
        let result = change(&mut queue, &mut self.last_token, now);
        for (ahead, holder) in queue.holders(now).enumerate() {
            if let Entry::Occupied(waiter) = self.waiters.entry(holder.owner)
                && ahead < waiter.get().0
            {
                waiter.remove().1.notify_one();
            }
        }
        if !queue.is_free(now) {
            self.queues.insert(key, queue);
        }
        result
    }

    fn status(&mut self, keyspace: &Keyspace, name: &Name) -> Option<LockStatus> {
        self.change(keyspace, name, |queue, _, now| queue.status(name, now))
    }
}

impl MemoryBackend {
    /// A backend with no locks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends the leases of those who hold `name`, in any namespace, as if they had stalled, and
    /// tells whether there were any. Like a stalled holder, they learn it at their next renewal.
    pub fn expire(&self, name: &str) -> bool {
        let mut state = self.0.lock();
        let keys = Vec::from_iter(state.queues.keys().filter(|key| key.1.base() == name).cloned());
        let expire = |(keyspace, name): &(Keyspace, Name)| {
            state.change(keyspace, name, |queue, _, now| {
                let holders = Vec::from_iter(queue.holders(now).map(|holder| holder.owner));
                holders.into_iter().filter(|holder| queue.release(*holder, now)).count()
            })
        };
        keys.iter().map(expire).sum::<usize>() > 0
    }
}

impl fmt::Debug for MemoryBackend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MemoryBackend")
    }
}

#[async_trait]
impl Backend for MemoryBackend {
    fn ticket(&self, request: Request) -> Arc<dyn Ticket> {
        Arc::new(MemoryTicket { state: Arc::clone(&self.0), request, granted: Arc::default() })
    }

    async fn raise_floor(&self, _: &Keyspace, _: &Name, floor: Token, _: Duration) -> Result<()> {
        let mut state = self.0.lock();
        state.last_token = state.last_token.max(floor.get());
        Ok(())
    }

    async fn status(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        _: Duration,
    ) -> Result<Option<LockStatus>> {
        Ok(self.0.lock().status(keyspace, name))
    }

    async fn list(
        &self,
        keyspace: &Keyspace,
        query: &Query,
        _: Duration,
    ) -> Result<Page<LockStatus>> {
        let (range, mut state) = (query.range(), self.0.lock());
        let wanted = |key: &&(Keyspace, Name)| key.0 == *keyspace && range.contains(key.1.as_str());
        let names = state.queues.keys().filter(wanted).take(range.limit).map(|key| key.1.clone());
        Ok(query.sorted_page(names.collect(), Name::as_str).with_items(|names| {
            names.iter().filter_map(|name| state.status(keyspace, name)).collect()
        }))
    }

    async fn revoke(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        token: Token,
        _: Duration,
    ) -> Result<bool> {
        Ok(self.0.lock().change(keyspace, name, |queue, _, now| queue.revoke(token, now)))
    }

    async fn ask_to_stop(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        token: Token,
        _: Duration,
    ) -> Result<bool> {
        let mut state = self.0.lock();
        let holder = state.change(keyspace, name, |queue, _, now| {
            queue.holders(now).find(|holder| holder.token == token).map(|holder| holder.owner)
        });
        state.asked_to_stop.extend(holder);
        Ok(holder.is_some())
    }

    async fn erase(&self, namespace: &Namespace, _: Duration) -> Result<()> {
        self.0.lock().queues.retain(|(keyspace, _), _| keyspace.namespace() != namespace);
        Ok(())
    }
}

struct MemoryTicket {
    state: Arc<Mutex<State>>,
    request: Request,
    granted: Arc<Notify>,
}

impl MemoryTicket {
    fn change<T>(&self, change: impl FnOnce(&mut Queue, Owner, Instant) -> T) -> T {
        let Request { keyspace, name, owner, .. } = &self.request;
        self.state.lock().change(keyspace, name, |queue, _, now| change(queue, *owner, now))
    }
}

#[async_trait]
impl Ticket for MemoryTicket {
    async fn acquire(&self, _: Duration) -> Result<Attempt> {
        let (request, mut state) = (&self.request, self.state.lock());
        let attempt =
            state.change(&request.keyspace, &request.name, |queue, last_token, now| {
                let term = Term::new(now, request.ttl);
                queue.acquire(request, last_token, now).map(|standing| match standing {
                    Standing::Holds(token) => Attempt::Held { token, term },
                    Standing::Waits(_) => Attempt::Queued {
                        term,
                        recheck: queue.next_expiry_ahead(request.owner, now),
                    },
                    Standing::Busy => Attempt::Busy,
                })
            })?;
        if matches!(attempt, Attempt::Queued { .. }) {
            state.waiters.insert(request.owner, (usize::MAX, Arc::clone(&self.granted)));
        }
        Ok(attempt)
    }

    async fn woken(&self) -> Option<Token> {
        self.granted.notified().await;
        None
    }

    fn queued_token(&self) -> Option<Token> {
        self.change(|queue, owner, now| {
            queue.entry(owner).filter(|entry| entry.expires > now).map(|entry| entry.token)
        })
    }

    async fn renew(&self, _: Duration) -> Result<Option<Term>> {
        let ttl = self.request.ttl;
        Ok(self
            .change(|queue, owner, now| queue.renew(owner, ttl, now).map(|_| Term::new(now, ttl))))
    }

    fn is_asked_to_stop(&self) -> bool {
        self.state.lock().asked_to_stop.contains(&self.request.owner)
    }

    async fn release(&self, _: Duration) -> Result<bool> {
        self.state.lock().asked_to_stop.remove(&self.request.owner);
        Ok(self.change(Queue::release))
    }

    fn member(self: Arc<Self>) -> Option<Arc<dyn Member>> {
        Some(self)
    }
}

#[async_trait]
impl Member for MemoryTicket {
    async fn turn(&self, _: Duration) -> Result<Turn> {
        let (Request { keyspace, name, owner, permits, .. }, mut state) =
            (&self.request, self.state.lock());
        let (ahead, recheck) = state.change(keyspace, name, |queue, _, now| {
            (queue.members_ahead(*owner, now), queue.next_expiry_ahead(*owner, now))
        });
        let Some((ahead, permits)) = ahead.zip(*permits) else { return Ok(Turn::Unknown) };
        if ahead >= permits as usize {
            state.waiters.insert(*owner, (permits as usize, Arc::clone(&self.granted)));
            return Ok(Turn::Wait { recheck });
        }
        let first = state.last_suggestion + 1;
        let is_free = |number: &u32| state.status(keyspace, &name.slot(*number)).is_none();
        let slot = (0..permits).map(|step| (first + step) % permits).find(is_free);
        state.last_suggestion = slot.unwrap_or(0);
        Ok(Turn::Come(slot))
    }

    async fn called(&self) {
        self.granted.notified().await;
    }
}

impl Drop for MemoryTicket {
    fn drop(&mut self) {
        if Arc::strong_count(&self.granted) > 1 {
            self.state.lock().waiters.remove(&self.request.owner);
        }
    }
}
