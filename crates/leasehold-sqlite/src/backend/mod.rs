//! Leases in a SQLite file.

mod clock;
mod ops;
mod poller;
mod queues;
mod rows;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use leasehold::adapter::{
    Attempt, Batcher, Keyspace, Request, Term, Ticket, async_trait, in_own_task,
};
use leasehold::{Backend, LockStatus, Name, Namespace, Page, Query, Result, Token};

use self::ops::{Op, Ops, Outcome};
use self::poller::Poller;
use self::queues::Queues;

/// Grants leases to processes on one host. The file must be on a local disk.
#[derive(Clone)]
pub struct SqliteBackend(Arc<Shared>);

struct Shared {
    queues: Arc<Queues>,
    ops: Batcher<Ops>,
    /// Apart, so that they do not queue behind a flood of acquisitions.
    renewals: Batcher<Ops>,
    poller: Arc<Poller>,
}

impl SqliteBackend {
    /// Uses the file at `path`, which is opened, or created, on first use.
    ///
    /// # Errors
    /// `Invalid` if `path` cannot be a file, as when its folder is missing.
    pub fn new(path: impl AsRef<Path>) -> Result<Self> {
        let queues = Arc::new(Queues::at(path.as_ref())?);
        let [ops, renewals] = [(); 2].map(|()| Batcher::new(Ops(Arc::clone(&queues))));
        let poller = Poller::new(Arc::clone(&queues));
        Ok(Self(Arc::new(Shared { queues, ops, renewals, poller })))
    }

    /// For use [`in_own_task`], since every request takes a connection from the pool that renewals use.
    fn queues(&self) -> Arc<Queues> {
        Arc::clone(&self.0.queues)
    }
}

impl fmt::Debug for SqliteBackend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SqliteBackend").field(&self.0.queues).finish()
    }
}

#[async_trait]
impl Backend for SqliteBackend {
    fn ticket(&self, request: Request) -> Arc<dyn Ticket> {
        let (shared, request) = (Arc::clone(&self.0), Arc::new(request));
        Arc::new(SqliteTicket { shared, request, queued_token: AtomicU64::new(0) })
    }

    async fn raise_floor(
        &self,
        _: &Keyspace,
        _: &Name,
        floor: Token,
        timeout: Duration,
    ) -> Result<()> {
        let queues = self.queues();
        in_own_task(async move { queues.raise_floor(floor, timeout).await }).await
    }

    async fn status(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        timeout: Duration,
    ) -> Result<Option<LockStatus>> {
        let (queues, keyspace, name) = (self.queues(), keyspace.clone(), name.clone());
        let status = async move { queues.statuses(keyspace.lock_prefix(), &[name], timeout).await };
        Ok(in_own_task(status).await?.pop())
    }

    async fn list(
        &self,
        keyspace: &Keyspace,
        query: &Query,
        timeout: Duration,
    ) -> Result<Page<LockStatus>> {
        let (queues, prefix, range) =
            (self.queues(), keyspace.lock_prefix().to_owned(), query.range());
        let list = async move {
            let names = queues.names(&prefix, &range, timeout).await?;
            queues.statuses(&prefix, &names, timeout).await.map(|locks| (names, locks))
        };
        let (names, locks) = in_own_task(list).await?;
        Ok(query.sorted_page(names, Name::as_str).with_items(|_| locks))
    }

    async fn revoke(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        token: Token,
        timeout: Duration,
    ) -> Result<bool> {
        let (queues, keyspace, name) = (self.queues(), keyspace.clone(), name.clone());
        in_own_task(
            async move { queues.revoke(keyspace.lock_prefix(), &name, token, timeout).await },
        )
        .await
    }

    async fn erase(&self, namespace: &Namespace, timeout: Duration) -> Result<()> {
        let (queues, keyspace) = (self.queues(), Keyspace::new(namespace.clone()));
        in_own_task(async move { queues.erase(keyspace.lock_prefix(), timeout).await }).await
    }
}

struct SqliteTicket {
    shared: Arc<Shared>,
    request: Arc<Request>,
    queued_token: AtomicU64,
}

#[async_trait]
impl Ticket for SqliteTicket {
    async fn acquire(&self, timeout: Duration) -> Result<Attempt> {
        match self.shared.ops.call((Op::Acquire, Arc::clone(&self.request)), timeout).await? {
            Outcome::Holds(token, term) => Ok(Attempt::Held { token, term }),
            Outcome::Waits(token, term) => {
                self.queued_token.store(token.get(), Ordering::Relaxed);
                Ok(Attempt::Queued { term, recheck: None })
            }
            _ => Ok(Attempt::Busy),
        }
    }

    async fn woken(&self) -> Option<Token> {
        self.shared.poller.turn_of(self.request.owner).await;
        None
    }

    fn queued_token(&self) -> Option<Token> {
        Token::new(self.queued_token.load(Ordering::Relaxed)).ok()
    }

    async fn renew(&self, timeout: Duration) -> Result<Option<Term>> {
        match self.shared.renewals.call((Op::Renew, Arc::clone(&self.request)), timeout).await? {
            Outcome::Holds(_, term) => Ok(Some(term)),
            _ => Ok(None),
        }
    }

    async fn release(&self, timeout: Duration) -> Result<bool> {
        let outcome =
            self.shared.ops.call((Op::Release, Arc::clone(&self.request)), timeout).await?;
        self.shared.poller.poll_now();
        Ok(matches!(outcome, Outcome::Released))
    }
}
