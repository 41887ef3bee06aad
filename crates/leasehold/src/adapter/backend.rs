//! The contract of a backend.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::{Finding, Term};
use crate::name::check_prefix;
use crate::{Error, LockStatus, Mode, Name, Namespace, Owner, Page, Query, Result, Token};

/// Grants leases.
///
/// Each name has a queue of holders and waiters in order of arrival. Every entry has a lease and a
/// token above those of all entries before it. [`count_holders`] tells which entries hold the lock.
/// An empty queue takes no space.
#[async_trait]
pub trait Backend: Debug + Send + Sync + 'static {
    /// Prepares one acquisition, without any I/O.
    fn ticket(&self, request: Request) -> Arc<dyn Ticket>;

    /// Makes sure that whoever queues for `name` from now on gets a token above `floor`.
    async fn raise_floor(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        floor: Token,
        limit: Duration,
    ) -> Result<()>;

    /// Who holds and waits for `name`; `None` if it is free.
    async fn status(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        limit: Duration,
    ) -> Result<Option<LockStatus>>;

    /// The locks that are not free, in any order, without blocking the server.
    async fn list(
        &self,
        keyspace: &Keyspace,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<LockStatus>>;

    /// Removes the holder of `name` that has `token`, and tells whether there was one.
    async fn revoke(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        token: Token,
        limit: Duration,
    ) -> Result<bool>;

    /// Checks the server's settings and health, as far as the account may. By default: nothing.
    async fn inspect(&self, _namespace: &Namespace, _limit: Duration) -> Vec<Finding> {
        Vec::new()
    }

    /// Removes all that is kept for a scratch namespace that nobody uses any more. Its tokens may
    /// start again.
    async fn erase(&self, namespace: &Namespace, _limit: Duration) -> Result<()> {
        Err(Error::invalid(format!(
            "this backend cannot erase the namespace {namespace}: remove it by hand"
        )))
    }
}

/// One acquisition at a backend. Every method is idempotent and touches no other owner's entry.
#[async_trait]
pub trait Ticket: Send + Sync + 'static {
    /// Joins the queue, or extends the entry that an earlier call made. A waiter calls this again
    /// to stay in the queue; if its entry is gone by then, it joins at the back.
    ///
    /// A call that ended as indeterminate may reach the server after [`Ticket::release`]. It must
    /// then be refused, or its entry must expire within one TTL.
    async fn acquire(&self, limit: Duration) -> Result<Attempt>;

    /// Waits until the entry that the last [`Attempt::Queued`] told of holds the lock, and gives its
    /// token. The lease must be no shorter than that attempt's term. `None` asks for another
    /// [`Ticket::acquire`], as after a gap in a push channel.
    async fn woken(&self) -> Option<Token>;

    /// The token of the entry that the last [`Attempt::Queued`] told of. With it,
    /// [`Tasks::cancel`](crate::Tasks::cancel) shuts out the waiters ahead of it. With `None`, the default,
    /// one of them can begin a step if the holder lets go during the cancel.
    fn queued_token(&self) -> Option<Token> {
        None
    }

    /// Extends the lease of a holder. `None` if its entry is gone, which is never recreated.
    async fn renew(&self, limit: Duration) -> Result<Option<Term>>;

    /// Removes the entry, holding or waiting, and tells whether it was there.
    async fn release(&self, limit: Duration) -> Result<bool>;
}

/// Where an acquisition stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Attempt {
    /// It holds the lock.
    Held {
        /// Its token.
        token: Token,
        /// Its lease.
        term: Term,
    },
    /// It waits. A backend may answer this even if [`Request::queue`] is false.
    Queued {
        /// The lease of its place in the queue.
        term: Term,
        /// When to ask again because the lock may come free unannounced, if ever.
        recheck: Option<Duration>,
    },
    /// The lock is taken and no entry was made.
    Busy,
}

/// What an acquisition asks for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// Where the lock lives.
    pub keyspace: Keyspace,
    /// The lock.
    pub name: Name,
    /// Alone, or beside other readers.
    pub mode: Mode,
    /// Identifies this acquisition across resends.
    pub owner: Owner,
    /// The least lease to grant, in whole milliseconds.
    pub ttl: Duration,
    /// Shown to whoever asks for the status.
    pub label: Arc<str>,
    /// Whether to wait in the queue if the lock is taken.
    pub queue: bool,
}

impl Request {
    /// A writer's request to queue for `name` under a new owner, for tests of an adapter.
    pub fn new(keyspace: Keyspace, name: Name, ttl: Duration) -> Self {
        let (mode, owner) = (Mode::Writer, Owner::random());
        Self { keyspace, name, mode, owner, ttl, label: "test".into(), queue: true }
    }
}

/// A namespace and the prefix of its lock keys.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Keyspace {
    namespace: Namespace,
    lock_prefix: Arc<str>,
}

impl Keyspace {
    /// Lock keys start with `NAMESPACE/lock/`.
    pub fn new(namespace: Namespace) -> Self {
        Self { lock_prefix: format!("{}lock/", namespace.key_prefix()).into(), namespace }
    }

    /// Lock keys start with `prefix` instead, which may be empty.
    ///
    /// # Errors
    /// `Invalid` if it is too long or holds a control character.
    pub fn with_lock_prefix(self, prefix: &str) -> Result<Self> {
        check_prefix("lock prefix", prefix)?;
        Ok(Self { lock_prefix: prefix.into(), ..self })
    }

    /// Holds everything but the lock keys.
    pub fn namespace(&self) -> &Namespace {
        &self.namespace
    }

    /// What lock keys start with.
    pub fn lock_prefix(&self) -> &str {
        &self.lock_prefix
    }
}

/// How many entries at the front of a queue hold the lock: one writer, or a run of readers.
pub fn count_holders(queue: impl IntoIterator<Item = Mode>) -> usize {
    let mut queue = queue.into_iter();
    match queue.next() {
        None => 0,
        Some(Mode::Writer) => 1,
        Some(Mode::Reader) => 1 + queue.take_while(|mode| *mode == Mode::Reader).count(),
    }
}

#[async_trait]
impl<B: Backend + ?Sized> Backend for Arc<B> {
    fn ticket(&self, request: Request) -> Arc<dyn Ticket> {
        (**self).ticket(request)
    }

    async fn raise_floor(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        floor: Token,
        limit: Duration,
    ) -> Result<()> {
        (**self).raise_floor(keyspace, name, floor, limit).await
    }

    async fn status(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        limit: Duration,
    ) -> Result<Option<LockStatus>> {
        (**self).status(keyspace, name, limit).await
    }

    async fn list(
        &self,
        keyspace: &Keyspace,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<LockStatus>> {
        (**self).list(keyspace, query, limit).await
    }

    async fn revoke(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        token: Token,
        limit: Duration,
    ) -> Result<bool> {
        (**self).revoke(keyspace, name, token, limit).await
    }

    async fn inspect(&self, namespace: &Namespace, limit: Duration) -> Vec<Finding> {
        (**self).inspect(namespace, limit).await
    }

    async fn erase(&self, namespace: &Namespace, limit: Duration) -> Result<()> {
        (**self).erase(namespace, limit).await
    }
}
