//! The entry point: a backend with its settings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use tokio::time::{Instant, timeout};

use super::multi::AcquireAll;
use super::request::Acquire;
use super::semaphore::members;
use crate::contract::backend::{Backend, Keyspace};
use crate::contract::finding::Finding;
use crate::contract::status::LockStatus;
use crate::contract::timing::{DEFAULT_TTL, check_ttl};
use crate::error::{Error, ErrorKind, Result};
use crate::fence::Token;
use crate::lease::acquire::Leases;
use crate::lease::client::Client;
use crate::lease::grant_notes::discount_waits;
use crate::lease::hosted::Hosted;
use crate::lease::own_thread::OwnThread;
use crate::listing::Listing;
use crate::name::{Name, Namespace, check_text};
use crate::page::{Page, Query};
use crate::retry::{DEFAULT_TIMEOUT, check_timeout, retry_read};

/// Takes locks from one backend. Clones share its connections, and exclude each other.
///
/// # Cancel safety
/// Dropping a future that only looks, such as [`Locks::status`], has no effect.
#[derive(Clone)]
pub struct Locks(Arc<Leases>);

impl Locks {
    /// Locks with the default settings of [`LocksBuilder`].
    pub fn new(backend: impl Backend) -> Self {
        Self::builder(backend).assemble(Keyspace::new(Namespace::default()), None)
    }

    /// Locks with other settings.
    pub fn builder(backend: impl Backend) -> LocksBuilder {
        let host = gethostname::gethostname().to_string_lossy().replace(char::is_control, "");
        LocksBuilder {
            backend: Box::new(backend),
            namespace: Ok(Namespace::default()),
            lock_prefix: None,
            timeout: DEFAULT_TIMEOUT,
            ttl: DEFAULT_TTL,
            label: format!("{host}:{}", std::process::id()),
            has_own_thread: false,
        }
    }

    /// Asks for the lock `name`: 1 to 1,024 bytes without control characters, compared exactly.
    pub fn lock(&self, name: impl AsRef<str>) -> Acquire {
        Acquire::new(Arc::clone(&self.0), Name::new(name.as_ref()))
    }

    /// Asks for 1 to 1,000 locks at once, listed in any order. A name that comes twice counts once.
    pub fn lock_all(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> AcquireAll {
        let names = names.into_iter().map(|name| Name::new(name.as_ref()));
        AcquireAll::new(names, |first| Acquire::new(Arc::clone(&self.0), first))
    }

    /// Reaches internal names too.
    pub(crate) fn lock_name(&self, name: Name) -> Acquire {
        Acquire::new(Arc::clone(&self.0), Ok(name))
    }

    pub(crate) fn leases(&self) -> &Leases {
        &self.0
    }

    pub(crate) fn client(&self) -> &Arc<Client> {
        &self.0.client
    }

    /// The namespace of these locks and their fences.
    pub fn namespace(&self) -> &Namespace {
        self.client().keyspace.namespace()
    }

    /// How long one operation may try an unreachable server.
    pub fn timeout(&self) -> Duration {
        self.client().timeout
    }

    /// Who holds and waits for `name` just now; `None` if it is free.
    ///
    /// # Errors
    /// `Invalid` for a bad name, `Unavailable` or `Denied` from the backend.
    pub async fn status(&self, name: impl AsRef<str>) -> Result<Option<LockStatus>> {
        match self.holders(&Name::new(name.as_ref())?).await? {
            Some(lock) => discount_waits(self.client(), lock).await.map(Some),
            None => Ok(None),
        }
    }

    /// [`Locks::status`] for a caller that has no use for [`Holder::held`](crate::Holder::held).
    pub(crate) async fn holders(&self, name: &Name) -> Result<Option<LockStatus>> {
        match self.client().status(name).await? {
            Some(lock) => members::unfold(self.client(), lock).await.map(Some),
            None => Ok(None),
        }
    }

    /// One page of the locks that are not free, in no fixed order. A name may come twice.
    ///
    /// # Errors
    /// `Invalid` for a bad query, `Unavailable` or `Denied` from the backend.
    pub async fn list(&self, query: &Query) -> Result<Page<LockStatus>> {
        query.check()?;
        let Client { backend, keyspace, .. } = &**self.client();
        let Page { items, next } =
            retry_read(self.timeout(), |timeout| backend.list(keyspace, query, timeout)).await?;
        let locks = items.into_iter().filter(|lock| lock.name.part().is_none());
        let describe = |lock| async {
            discount_waits(self.client(), members::unfold(self.client(), lock).await?).await
        };
        Ok(Page { items: try_join_all(locks.map(describe)).await?, next })
    }

    /// [`Locks::list`] as a stream, from the page `query` on.
    pub fn list_stream(&self, query: &Query) -> Listing<'_, LockStatus> {
        Listing::new(query, move |query| async move { self.list(&query).await })
    }

    /// Makes sure that later acquisitions of `name` get tokens above `floor`. It may raise the tokens
    /// of other names too, so give it only a number that you trust. For a refusal that a service
    /// reports, use [`Guard::give_way`](crate::Guard::give_way), which does not follow a wild token.
    ///
    /// # Errors
    /// `Invalid` if fewer than 2^48 tokens would be left; otherwise the backend's.
    ///
    /// # Cancel safety
    /// The token floor may or may not be raised. Raising it again is safe.
    pub async fn raise_floor(&self, name: &Name, floor: Token) -> Result<()> {
        self.client().raise_floor(name, floor).await
    }

    /// Checks the settings and health of the backend's server, as far as the account may.
    pub async fn inspect(&self) -> Vec<Finding> {
        self.client().backend.inspect(self.namespace(), self.timeout() / 3).await
    }

    /// Waits for the releases that [updates](Acquire::update), dropped guards and dropped futures have
    /// left to the background. Unlike [`Locks::shutdown`], it leaves guards and waiters alone.
    ///
    /// # Errors
    /// `Unavailable` if one is still under way after the timeout, or has failed within its TTL.
    ///
    /// # Cancel safety
    /// Dropping the future has no effect.
    pub async fn flush(&self) -> Result<()> {
        self.confirmed(self.client().cleanups.wait()).await
    }

    /// Releases everything that these locks and their clones hold or wait for, and waits until the
    /// backend has confirmed it. Call it before the process exits, so that others need not wait for
    /// the leases to expire.
    ///
    /// Every guard ends with `LeaseLost`, so stop the work and any [`Worker`](crate::Worker) first.
    /// Waiters, and all later requests for a lock, fail with `Closed`.
    ///
    /// # Errors
    /// `Unavailable` as for [`Locks::flush`], and if a waiter is neither polled nor dropped meanwhile.
    ///
    /// # Cancel safety
    /// Once polled, the releases go on in the background.
    pub async fn shutdown(&self) -> Result<()> {
        self.0.shut_down();
        // An entry starts its cleanup before it goes.
        self.confirmed(self.client().entries.wait().then(|()| self.client().cleanups.wait())).await
    }

    /// Fails with `Closed` once a shutdown has begun.
    pub(crate) async fn until_closed(&self) -> Result<()> {
        self.client().closing.cancelled().await;
        self.client().check_open()
    }

    async fn confirmed(&self, releases: impl Future<Output = ()>) -> Result<()> {
        let ended = timeout(self.timeout(), releases).await.is_ok();
        if ended && *self.client().unreleased_until.lock() < Some(Instant::now()) {
            return Ok(());
        }
        let message = "the backend has not confirmed every release; those leases will expire";
        Err(Error::new(ErrorKind::Unavailable, message))
    }
}

impl fmt::Debug for Locks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Locks")
            .field("backend", &self.client().backend)
            .field("namespace", &self.namespace().as_str())
            .finish_non_exhaustive()
    }
}

/// Settings for [`Locks`].
#[derive(Debug)]
#[must_use]
pub struct LocksBuilder {
    backend: Box<dyn Backend>,
    namespace: Result<Namespace>,
    lock_prefix: Option<String>,
    timeout: Duration,
    ttl: Duration,
    label: String,
    has_own_thread: bool,
}

impl LocksBuilder {
    /// Keeps these locks and their data apart from other applications'. Default: `leasehold`.
    pub fn namespace(mut self, namespace: impl AsRef<str>) -> Self {
        self.namespace = Namespace::new(namespace.as_ref());
        self
    }

    /// What lock keys start with, to share locks with another library during a migration.
    /// It may be empty. Default: `NAMESPACE/lock/`.
    pub fn lock_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.lock_prefix = Some(prefix.into());
        self
    }

    /// How long one operation may try an unreachable backend or store, retries included.
    /// A single attempt gets a third of it. Default: 5 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// The default for [`Acquire::ttl`]. Default: 10 s.
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.ttl = ttl;
        self
    }

    /// The default for [`Acquire::label`]. Default: `HOST:PID`.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = label.into();
        self
    }

    /// Renews and releases leases on a thread of their own, over connections of their own, so that
    /// they survive a runtime that is blocked or idle. The thread ends with the last clone and guard.
    ///
    /// **A program that hangs then keeps its locks**, unless they have a
    /// [`max_hold`](Acquire::max_hold). A caller that still waits for a lock loses its place if its
    /// runtime stalls for a TTL, and queues again.
    pub fn own_thread(mut self) -> Self {
        self.has_own_thread = true;
        self
    }

    /// Checks the settings. Nothing is sent.
    ///
    /// # Errors
    /// `Invalid`, naming the setting and its limits, and for an [own thread](Self::own_thread) on a
    /// backend that cannot open connections. `Unavailable` if the system refuses the thread.
    pub fn build(mut self) -> Result<Locks> {
        check_timeout(self.timeout)?;
        check_ttl(self.ttl)?;
        check_text("label", &self.label)?;
        let mut keyspace = Keyspace::new(self.namespace.clone()?);
        if let Some(prefix) = &self.lock_prefix {
            keyspace = keyspace.with_lock_prefix(prefix)?;
        }
        let own_thread = self.has_own_thread.then(OwnThread::start).transpose()?;
        if let Some(thread) = &own_thread {
            self.backend = Box::new(Hosted::new(self.backend, thread.runtime.clone())?);
        }
        Ok(self.assemble(keyspace, own_thread))
    }

    fn assemble(self, keyspace: Keyspace, own_thread: Option<OwnThread>) -> Locks {
        let Self { backend, timeout, ttl, label, .. } = self;
        let client = Client::new(backend, keyspace, timeout, ttl, label.into(), own_thread);
        Locks(Arc::new(Leases::new(client)))
    }
}
