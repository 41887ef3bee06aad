//! The in-memory backend.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::adapter::{Attempt, Backend, Keyspace, Request, Term, Ticket, count_holders};
use crate::{Holder, LockStatus, Name, Namespace, Page, Query, Result, Token};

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
    generation: u64,
    queues: BTreeMap<(Keyspace, Name), Vec<Entry>>,
}

struct Entry {
    place: Arc<Place>,
    token: Token,
    expires: Instant,
}

struct Place {
    request: Request,
    at_front: Notify,
}

fn holders(queue: &[Entry]) -> usize {
    count_holders(queue.iter().map(|entry| entry.place.request.mode))
}

impl MemoryBackend {
    /// A backend with no locks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends the leases of those who hold `name`, in any namespace, as if they had stalled, and
    /// tells whether there were any. Like a stalled holder, they learn it at their next renewal.
    pub fn expire(&self, name: &str) -> bool {
        let keys: Vec<_> =
            self.0.lock().queues.keys().filter(|key| key.1.base() == name).cloned().collect();
        let expire = |(keyspace, name): &(Keyspace, Name)| {
            self.with_queue(keyspace, name, |queue, _| queue.drain(..holders(queue)).count())
        };
        keys.iter().map(expire).sum::<usize>() > 0
    }

    /// Runs `change` on the live entries of a queue and the generation, then wakes its holders.
    fn with_queue<T>(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        change: impl FnOnce(&mut Vec<Entry>, &mut u64) -> T,
    ) -> T {
        let mut state = self.0.lock();
        let (key, now) = ((keyspace.clone(), name.clone()), Instant::now());
        if state.generation.is_multiple_of(SWEEP_EVERY) {
            state.queues.retain(|_, queue| queue.iter().any(|entry| entry.expires > now));
        }
        let mut queue = state.queues.remove(&key).unwrap_or_default();
        queue.retain(|entry| entry.expires > now);
        let result = change(&mut queue, &mut state.generation);
        queue.iter().take(holders(&queue)).for_each(|entry| entry.place.at_front.notify_one());
        if !queue.is_empty() {
            state.queues.insert(key, queue);
        }
        result
    }

    fn status_now(&self, keyspace: &Keyspace, name: &Name) -> Option<LockStatus> {
        self.with_queue(keyspace, name, |queue, _| {
            let describe = |Entry { place, token, expires }: &Entry| {
                Holder::new(
                    place.request.mode,
                    *token,
                    &*place.request.label,
                    *expires - Instant::now(),
                )
            };
            let holders: Vec<Holder> = queue.iter().take(holders(queue)).map(describe).collect();
            let waiters = queue.len() - holders.len();
            (!queue.is_empty()).then(|| LockStatus::new(name.clone(), holders, waiters))
        })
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
        let place = Arc::new(Place { request, at_front: Notify::new() });
        Arc::new(MemoryTicket { backend: self.clone(), place })
    }

    async fn raise_floor(&self, _: &Keyspace, _: &Name, floor: Token, _: Duration) -> Result<()> {
        let mut state = self.0.lock();
        state.generation = state.generation.max(floor.get());
        Ok(())
    }

    async fn status(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        _: Duration,
    ) -> Result<Option<LockStatus>> {
        Ok(self.status_now(keyspace, name))
    }

    async fn list(
        &self,
        keyspace: &Keyspace,
        query: &Query,
        _: Duration,
    ) -> Result<Page<LockStatus>> {
        let range = query.range();
        let wanted = |key: &&(Keyspace, Name)| key.0 == *keyspace && range.contains(key.1.as_str());
        let names = self
            .0
            .lock()
            .queues
            .keys()
            .filter(wanted)
            .take(range.limit)
            .map(|key| key.1.clone())
            .collect();
        Ok(query.sorted_page(names, Name::as_str).with_items(|names| {
            names.iter().filter_map(|name| self.status_now(keyspace, name)).collect()
        }))
    }

    async fn revoke(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        token: Token,
        _: Duration,
    ) -> Result<bool> {
        Ok(self.with_queue(keyspace, name, |queue, _| {
            let at = queue.iter().take(holders(queue)).position(|entry| entry.token == token);
            at.map(|at| queue.remove(at)).is_some()
        }))
    }

    async fn erase(&self, namespace: &Namespace, _: Duration) -> Result<()> {
        self.0.lock().queues.retain(|(keyspace, _), _| keyspace.namespace() != namespace);
        Ok(())
    }
}

struct MemoryTicket {
    backend: MemoryBackend,
    place: Arc<Place>,
}

impl MemoryTicket {
    /// Like [`MemoryBackend::with_queue`], with the position of this ticket's entry.
    fn with_queue<T>(
        &self,
        change: impl FnOnce(&mut Vec<Entry>, Option<usize>, &mut u64) -> T,
    ) -> T {
        let request = &self.place.request;
        self.backend.with_queue(&request.keyspace, &request.name, |queue, generation| {
            let at = queue.iter().position(|entry| entry.place.request.owner == request.owner);
            change(queue, at, generation)
        })
    }

    fn extend(&self, entry: &mut Entry) -> Term {
        let (now, ttl) = (Instant::now(), self.place.request.ttl);
        entry.expires = now + ttl;
        Term::new(now, ttl)
    }
}

#[async_trait]
impl Ticket for MemoryTicket {
    async fn acquire(&self, _: Duration) -> Result<Attempt> {
        self.with_queue(|queue, at, generation| {
            let at = at.unwrap_or(queue.len());
            if at == queue.len() {
                *generation += 1;
                let (place, token) = (Arc::clone(&self.place), Token::new(*generation)?);
                queue.push(Entry { place, token, expires: Instant::now() });
            }
            let holds = at < holders(queue);
            let recheck = queue.iter().take(at).map(|entry| entry.expires - Instant::now()).min();
            Ok(match queue.get_mut(at) {
                Some(entry) if holds => {
                    Attempt::Held { token: entry.token, term: self.extend(entry) }
                }
                Some(entry) if self.place.request.queue => {
                    Attempt::Queued { term: self.extend(entry), recheck }
                }
                _ => {
                    queue.remove(at);
                    Attempt::Busy
                }
            })
        })
    }

    async fn woken(&self) -> Option<Token> {
        self.place.at_front.notified().await;
        None
    }

    fn queued_token(&self) -> Option<Token> {
        self.with_queue(|queue, at, _| Some(queue.get(at?)?.token))
    }

    async fn renew(&self, _: Duration) -> Result<Option<Term>> {
        Ok(self.with_queue(|queue, at, _| Some(self.extend(queue.get_mut(at?)?))))
    }

    async fn release(&self, _: Duration) -> Result<bool> {
        Ok(self.with_queue(|queue, at, _| at.map(|at| queue.remove(at)).is_some()))
    }
}
