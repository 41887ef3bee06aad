//! The contract of a backend.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::BoxStream;

use super::finding::Finding;
use super::member::Member;
use super::status::{Holder, LockStatus};
use super::timing::Term;
use super::usage::Usage;
use crate::error::{Error, Result};
use crate::fence::{Mode, Owner, Token};
use crate::name::{Name, Namespace, check_prefix};
use crate::page::{Page, Query};

/// Grants leases.
///
/// Each name has a queue of holders and waiters in order of arrival. Every entry has a lease and a
/// token above those of all entries before it. [`Queue`](crate::adapter::Queue) has the rules.
/// An empty queue takes no space.
///
/// Each method that sends a request says what must be atomic, who may send it again, and after which
/// errors it must not have been applied, then or later. [`adapter`](crate::adapter) has the rules that
/// all share.
#[async_trait]
pub trait Backend: Debug + Send + Sync + 'static {
    /// Prepares one acquisition, without any I/O.
    fn ticket(&self, request: Request) -> Arc<dyn Ticket>;

    /// A backend for the same locks that shares no connection and no task with this one, for a client
    /// with its [own thread](crate::LocksBuilder::own_thread). It makes no request. With `None`, the
    /// default, this one is used, and connections that it has opened stay with their runtime.
    ///
    /// # Errors
    /// `Invalid` if it cannot open connections of its own.
    fn separate(&self) -> Result<Option<Arc<dyn Backend>>> {
        Ok(None)
    }

    /// Makes sure that whoever queues for `name` from now on gets a token above `floor`.
    ///
    /// - **Atomic:** the token floor never falls, whatever acquires and other raises run meanwhile.
    ///   Entries keep their tokens. Other names may share the floor.
    /// - **Resent:** by core, after `Unavailable` or `Indeterminate`. A late or lower copy must change
    ///   nothing.
    /// - **Not applied:** after `Unavailable`, `Denied` or `Invalid`.
    async fn raise_floor(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        floor: Token,
        timeout: Duration,
    ) -> Result<()>;

    /// Who holds and waits for `name`; `None` if it is free.
    ///
    /// - **Atomic:** the holders and the number of waiters are those of one moment. Expired entries do
    ///   not count.
    /// - **Resent:** freely.
    /// - **Not applied:** it changes nothing, so after any error.
    async fn status(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        timeout: Duration,
    ) -> Result<Option<LockStatus>>;

    /// The holders that [`Backend::status`] gives. A backend whose [watch](Backend::watch) tells of
    /// every expiry may leave out [`Holder::remaining`].
    ///
    /// - **Atomic:** they are those of one moment.
    /// - **Resent:** freely.
    /// - **Not applied:** it changes nothing, so after any error.
    async fn holders(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        timeout: Duration,
    ) -> Result<Vec<Holder>> {
        Ok(self.status(keyspace, name, timeout).await?.map(|lock| lock.holders).unwrap_or_default())
    }

    /// Gives an item for each [`Backend::announce`] of `name` from now on, or for each change of its
    /// holders, and ends if it may have missed one. With `None`, the default, core polls.
    ///
    /// - **Atomic:** no. An item too many costs only a look.
    /// - **Resent:** freely.
    /// - **Not applied:** it changes nothing, so after any error.
    async fn watch(
        &self,
        _keyspace: &Keyspace,
        _name: &Name,
        _timeout: Duration,
    ) -> Result<Option<BoxStream<'static, ()>>> {
        Ok(None)
    }

    /// Tells those who [watch](Backend::watch) `name` that its holders have changed. By default it does
    /// nothing, which is right if the server tells them.
    ///
    /// - **Atomic:** no.
    /// - **Resent:** freely.
    /// - **Not applied:** it changes no lock, so after any error.
    async fn announce(&self, _keyspace: &Keyspace, _name: &Name, _timeout: Duration) -> Result<()> {
        Ok(())
    }

    /// The locks that are not free, in any order, without blocking the server.
    ///
    /// - **Atomic:** no. A lock that is held throughout must be on some page; one that is taken or
    ///   freed meanwhile may be missing. A name may come twice.
    /// - **Resent:** freely.
    /// - **Not applied:** it changes nothing, so after any error.
    async fn list(
        &self,
        keyspace: &Keyspace,
        query: &Query,
        timeout: Duration,
    ) -> Result<Page<LockStatus>>;

    /// Removes the holder of `name` that has `token`, and tells whether there was one.
    ///
    /// - **Atomic:** the check of the token and the removal, so that a successor is never removed. The
    ///   next waiter is then let in as after a release.
    /// - **Resent:** by core, after `Unavailable` or `Indeterminate`. A second copy finds nothing and
    ///   answers `false`.
    /// - **Not applied:** after `Unavailable`, `Denied` or `Invalid`.
    async fn revoke(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        token: Token,
        timeout: Duration,
    ) -> Result<bool>;

    /// Flags the entry of the holder of `name` that has `token`, and tells whether there was one. Its
    /// later renewals then [tell of that](Ticket::is_asked_to_stop). The default is `Invalid`.
    ///
    /// - **Atomic:** the check of the token and the flag, so that a successor is never asked. The lease
    ///   and the queue stay as they are.
    /// - **Resent:** freely.
    /// - **Not applied:** after `Unavailable`, `Denied` or `Invalid`.
    async fn ask_to_stop(
        &self,
        _keyspace: &Keyspace,
        name: &Name,
        _token: Token,
        _timeout: Duration,
    ) -> Result<bool> {
        Err(Error::invalid(format!("this backend cannot ask the holder of {name:?} to stop")))
    }

    /// Looks for signs of the namespace, and creates nothing. By default: [`Usage::Used`].
    ///
    /// - **Atomic:** no.
    /// - **Resent:** freely.
    /// - **Not applied:** it changes nothing, so after any error.
    async fn usage(&self, _namespace: &Namespace, _timeout: Duration) -> Result<Usage> {
        Ok(Usage::Used)
    }

    /// Checks the server's settings and health, as far as the account may. By default: nothing.
    ///
    /// It is called once and must change no lock. A request that fails becomes a [`Finding`].
    async fn inspect(&self, _namespace: &Namespace, _timeout: Duration) -> Vec<Finding> {
        Vec::new()
    }

    /// Removes all that is kept for a scratch namespace that nobody uses any more. Its tokens may
    /// start again.
    ///
    /// - **Atomic:** no. A failure may leave part of it.
    /// - **Resent:** freely. Another call finishes the work.
    /// - **Not applied:** no error promises that, but the default's `Invalid`.
    async fn erase(&self, namespace: &Namespace, _timeout: Duration) -> Result<()> {
        Err(Error::invalid(format!(
            "this backend cannot erase the namespace {namespace}: remove it by hand"
        )))
    }
}

/// One acquisition at a backend. No method touches another owner's entry.
///
/// Its requests are idempotent, so the adapter may resend an acquire or a renewal as core does.
#[async_trait]
pub trait Ticket: Send + Sync + 'static {
    /// Joins the queue, or extends the entry that an earlier call made. A waiter calls this again
    /// to stay in the queue; if its entry is gone by then, it joins at the back.
    ///
    /// - **Atomic:** an entry gets its place, its token and its lease in one step, and an owner never
    ///   has two entries. The [`Term`] must end no later than that lease.
    /// - **Resent:** by core, after `Unavailable` or `Indeterminate`. A copy keeps the place and the
    ///   token. One that reaches the server after [`Ticket::release`] must be refused, or its entry
    ///   must expire within one TTL.
    /// - **Not applied:** after `Unavailable` or `Denied`, so core sends no release for it. After any
    ///   other error it does.
    async fn acquire(&self, timeout: Duration) -> Result<Attempt>;

    /// Waits until the entry that the last [`Attempt::Queued`] told of holds the lock, and gives its
    /// token. The lease must be no shorter than that attempt's term. `None` asks for another
    /// [`Ticket::acquire`], as after a gap in a push channel.
    ///
    /// It must leave the entry as it is, since core drops this future whenever the entry is due to be
    /// extended. It cannot fail: answer `None`, and the next acquire reports the trouble.
    async fn woken(&self) -> Option<Token>;

    /// The token of the entry that the last [`Attempt::Queued`] told of. With it,
    /// [`Tasks::cancel`](crate::Tasks::cancel) shuts out the waiters ahead of it. With `None`, the default,
    /// one of them can begin a step if the holder lets go during the cancel. It makes no request.
    fn queued_token(&self) -> Option<Token> {
        None
    }

    /// Extends the lease of a holder. `None` if its entry is gone, which is never recreated.
    ///
    /// - **Atomic:** a [`Term`] is given only if this very entry was there at some moment after the
    ///   call began, and its lease lasts that long. A live lease that the entry shares does not show
    ///   that.
    /// - **Resent:** by core, after any error, until the lease ends. A late copy may extend the entry,
    ///   but never make one.
    /// - **Not applied:** any error may mean either. The holder keeps its old deadline.
    async fn renew(&self, timeout: Duration) -> Result<Option<Term>>;

    /// Whether a renewal has found the flag of [`Backend::ask_to_stop`]. It makes no request.
    fn is_asked_to_stop(&self) -> bool {
        false
    }

    /// Removes the entry, holding or waiting, and tells whether it was there.
    ///
    /// - **Atomic:** the check of the owner and the removal, so that a newer acquisition is never
    ///   freed. Whoever holds the lock afterwards is woken.
    /// - **Resent:** by core alone, after `Unavailable` or `Indeterminate`, in the background too. A
    ///   second copy answers `false`, so an adapter that resent it would report a lost lease.
    /// - **Not applied:** after `Unavailable`, `Denied` or `Invalid`. Core takes a later `false` to
    ///   mean that the lease had been lost, unless an earlier try was `Indeterminate`.
    async fn release(&self, timeout: Duration) -> Result<bool>;

    /// A ticket for `request` whose first [`Ticket::acquire`] releases this one in the same request.
    /// Both are writers' for one name, and this one has been granted. With `None`, the default, the
    /// acquire follows the release a round trip later. It makes no request.
    ///
    /// If that acquire succeeds, this entry must be gone. After an error core releases it as usual.
    fn followed_by(self: Arc<Self>, _request: &Request) -> Option<Arc<dyn Ticket>> {
        None
    }

    /// This entry as a [`Member`], once it holds and if its request has [`Request::permits`]. With
    /// `None`, the default, permits are granted one at a time. It makes no request.
    fn member(self: Arc<Self>) -> Option<Arc<dyn Member>> {
        None
    }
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
    /// It waits. A backend may answer this even if [`Request::queue`] is false. If that is true, it
    /// may also answer this before it knows whose turn it is, and leave the grant to [`Ticket::woken`].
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
    /// The number of permits, if this is a reader that makes its caller a [`Member`] of a semaphore.
    pub permits: Option<u32>,
}

impl Request {
    /// A writer's request to queue for `name` under a new owner, for tests of an adapter.
    pub fn new(keyspace: Keyspace, name: Name, ttl: Duration) -> Self {
        let (mode, owner) = (Mode::Writer, Owner::random());
        Self { keyspace, name, mode, owner, ttl, label: "test".into(), queue: true, permits: None }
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

#[async_trait]
impl<B: Backend + ?Sized> Backend for Arc<B> {
    fn ticket(&self, request: Request) -> Arc<dyn Ticket> {
        (**self).ticket(request)
    }

    fn separate(&self) -> Result<Option<Arc<dyn Backend>>> {
        (**self).separate()
    }

    async fn raise_floor(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        floor: Token,
        timeout: Duration,
    ) -> Result<()> {
        (**self).raise_floor(keyspace, name, floor, timeout).await
    }

    async fn status(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        timeout: Duration,
    ) -> Result<Option<LockStatus>> {
        (**self).status(keyspace, name, timeout).await
    }

    async fn holders(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        timeout: Duration,
    ) -> Result<Vec<Holder>> {
        (**self).holders(keyspace, name, timeout).await
    }

    async fn watch(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        timeout: Duration,
    ) -> Result<Option<BoxStream<'static, ()>>> {
        (**self).watch(keyspace, name, timeout).await
    }

    async fn announce(&self, keyspace: &Keyspace, name: &Name, timeout: Duration) -> Result<()> {
        (**self).announce(keyspace, name, timeout).await
    }

    async fn list(
        &self,
        keyspace: &Keyspace,
        query: &Query,
        timeout: Duration,
    ) -> Result<Page<LockStatus>> {
        (**self).list(keyspace, query, timeout).await
    }

    async fn revoke(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        token: Token,
        timeout: Duration,
    ) -> Result<bool> {
        (**self).revoke(keyspace, name, token, timeout).await
    }

    async fn ask_to_stop(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        token: Token,
        timeout: Duration,
    ) -> Result<bool> {
        (**self).ask_to_stop(keyspace, name, token, timeout).await
    }

    async fn usage(&self, namespace: &Namespace, timeout: Duration) -> Result<Usage> {
        (**self).usage(namespace, timeout).await
    }

    async fn inspect(&self, namespace: &Namespace, timeout: Duration) -> Vec<Finding> {
        (**self).inspect(namespace, timeout).await
    }

    async fn erase(&self, namespace: &Namespace, timeout: Duration) -> Result<()> {
        (**self).erase(namespace, timeout).await
    }
}
