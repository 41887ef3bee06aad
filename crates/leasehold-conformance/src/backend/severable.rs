//! A client that can be cut off. To the backend, that is the same as its death.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use leasehold::adapter::{Attempt, Keyspace, Request, Term, Ticket, async_trait};
use leasehold::{Backend, Error, ErrorKind, LockStatus, Locks, Name, Page, Query, Result, Token};

use super::{Setup, builder};

#[derive(Clone, Debug, Default)]
pub(crate) struct Line(Arc<AtomicBool>);

impl Line {
    /// From now on nothing is acquired, renewed or released.
    pub(crate) fn cut(&self) {
        self.0.store(true, SeqCst);
    }

    pub(crate) fn mend(&self) {
        self.0.store(false, SeqCst);
    }

    fn check(&self) -> Result<()> {
        if self.0.load(SeqCst) {
            return Err(Error::new(ErrorKind::Unavailable, "the line is cut"));
        }
        Ok(())
    }
}

impl Setup {
    /// No other client may use `ttl`, since those of one TTL may share a lease.
    pub(crate) fn severable(&self, ttl: Duration) -> (Locks, Line) {
        let line = Line::default();
        let backend: Arc<dyn Backend> =
            Arc::new(Severable(Arc::clone(&self.backend), line.clone()));
        (builder(&backend, &self.keyspace).ttl(ttl).build().unwrap(), line)
    }
}

#[derive(Debug)]
struct Severable<T>(T, Line);

#[async_trait]
impl Backend for Severable<Arc<dyn Backend>> {
    fn ticket(&self, request: Request) -> Arc<dyn Ticket> {
        Arc::new(Severable(self.0.ticket(request), self.1.clone()))
    }

    async fn raise_floor(
        &self,
        space: &Keyspace,
        name: &Name,
        floor: Token,
        limit: Duration,
    ) -> Result<()> {
        self.0.raise_floor(space, name, floor, limit).await
    }

    async fn status(
        &self,
        space: &Keyspace,
        name: &Name,
        limit: Duration,
    ) -> Result<Option<LockStatus>> {
        self.0.status(space, name, limit).await
    }

    async fn list(
        &self,
        space: &Keyspace,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<LockStatus>> {
        self.0.list(space, query, limit).await
    }

    async fn revoke(
        &self,
        space: &Keyspace,
        name: &Name,
        token: Token,
        limit: Duration,
    ) -> Result<bool> {
        self.0.revoke(space, name, token, limit).await
    }
}

#[async_trait]
impl Ticket for Severable<Arc<dyn Ticket>> {
    async fn acquire(&self, limit: Duration) -> Result<Attempt> {
        self.1.check()?;
        self.0.acquire(limit).await
    }

    async fn woken(&self) -> Option<Token> {
        self.0.woken().await.filter(|_| self.1.check().is_ok())
    }

    async fn renew(&self, limit: Duration) -> Result<Option<Term>> {
        self.1.check()?;
        self.0.renew(limit).await
    }

    async fn release(&self, limit: Duration) -> Result<bool> {
        self.1.check()?;
        self.0.release(limit).await
    }
}
