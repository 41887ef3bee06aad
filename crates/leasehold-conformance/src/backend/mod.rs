//! The cases of a backend, a file per topic.

mod bare_ticket;
pub mod cleanup;
pub mod election;
pub mod exclusion;
pub mod floor;
pub mod lease;
pub mod members;
pub mod model;
pub mod multi;
pub mod names;
pub mod on_call;
pub mod permits;
pub mod queue;
pub mod queue_model;
mod severable;
pub mod shared;
pub mod sharing;
pub mod status;
pub mod tickets;
mod waiter;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{Keyspace, Request};
use leasehold::{Acquire, Backend, Guard, Locks, LocksBuilder, Query, Result, Token};

pub(crate) use self::bare_ticket::BareTicket;
pub(crate) use self::waiter::Waiter;
use crate::support::{TIMEOUT, all_pages, eventually, name, random_namespace};

/// Neither expires nor comes up for renewal within `TIMEOUT`, so neither can hide a missed
/// release or wake-up.
pub(crate) const LONG_TTL: Duration = Duration::from_secs(120);
/// For live clients whose renewals a case has to see.
pub(crate) const SHORT_TTL: Duration = Duration::from_secs(3);
/// For tickets that are never renewed. No live one has it, since those of one TTL may share a lease.
pub(crate) const DEAD_TTL: Duration = Duration::from_secs(2);
/// Long enough for a lease of `SHORT_TTL` to be gone, on a server that removes it late too.
pub(crate) const PAST_SHORT_TTL: Duration = Duration::from_secs(4);

/// A backend and a namespace that nobody else uses.
pub struct Setup {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) keyspace: Keyspace,
    pub(crate) locks: Locks,
}

impl Setup {
    pub fn new(backend: impl Backend) -> Self {
        let backend: Arc<dyn Backend> = Arc::new(backend);
        let keyspace = Keyspace::new(random_namespace());
        Self { locks: builder(&backend, &keyspace).build().unwrap(), backend, keyspace }
    }

    /// The settings of `locks`, for another client.
    pub(crate) fn builder(&self) -> LocksBuilder {
        builder(&self.backend, &self.keyspace)
    }

    pub(crate) async fn hold(&self, lock: &str) -> Guard {
        try_once(&self.locks, lock).await.unwrap()
    }

    /// Starts `acquire` in a task, and returns once the queue of `lock` has grown by it.
    pub(crate) async fn enqueue<A: 'static>(&self, lock: &str, acquire: Acquire<A>) -> Waiter {
        let before = self.waiters(lock).await;
        let waiter = Waiter::spawn(acquire);
        self.await_waiters(lock, before + 1).await;
        waiter
    }

    pub(crate) async fn waiters(&self, lock: &str) -> usize {
        self.locks.status(lock).await.unwrap().map_or(0, |status| status.waiters)
    }

    pub(crate) async fn await_waiters(&self, lock: &str, count: usize) {
        let what = format!("{count} wait for {lock:?}");
        eventually(&what, async || self.waiters(lock).await == count).await;
    }

    /// The token of the only holder.
    pub(crate) async fn holder(&self, lock: &str) -> Option<Token> {
        let status = self.locks.status(lock).await.unwrap()?;
        assert!(status.holders.len() <= 1, "{status:?}");
        status.holders.first()?.token
    }

    pub(crate) async fn tokens(&self, lock: &str) -> Vec<Token> {
        let status = self.locks.status(lock).await.unwrap();
        status.iter().flat_map(|status| &status.holders).filter_map(|holder| holder.token).collect()
    }

    /// Asks the backend itself, which also lists the internal locks of a semaphore.
    pub(crate) async fn await_all_free(&self) {
        self.locks.flush().await.unwrap();
        let list = async |query: &Query| self.backend.list(&self.keyspace, query, TIMEOUT).await;
        let free = async || all_pages(Query::all(), &list).await.is_empty();
        eventually("every lock is free", free).await;
    }

    pub(crate) async fn revoke(&self, lock: &str, token: Token) -> bool {
        self.backend.revoke(&self.keyspace, &name(lock), token, TIMEOUT).await.unwrap()
    }

    pub(crate) fn ticket(&self, lock: &str, ttl: Duration) -> BareTicket {
        let request = Request::new(self.keyspace.clone(), name(lock), ttl);
        BareTicket(self.backend.ticket(request))
    }
}

fn builder(backend: &Arc<dyn Backend>, keyspace: &Keyspace) -> LocksBuilder {
    let builder = Locks::builder(Arc::clone(backend));
    builder.namespace(keyspace.namespace().as_str()).ttl(LONG_TTL).timeout(TIMEOUT)
}

pub(crate) async fn try_once(locks: &Locks, lock: &str) -> Result<Guard> {
    locks.lock(lock).wait(Duration::ZERO).await
}

pub(crate) async fn listed(locks: &Locks, query: Query) -> BTreeSet<String> {
    let statuses = all_pages(query, async |query| locks.list(query).await).await;
    statuses.iter().map(|status| status.name.as_str().to_owned()).collect()
}
