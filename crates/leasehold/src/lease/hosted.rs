//! A backend whose connections and tasks are on a client's [own thread](super::own_thread).

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use tokio::runtime::Handle;

use super::own_thread::Within;
use crate::contract::backend::{Attempt, Backend, Keyspace, Request, Ticket};
use crate::contract::finding::Finding;
use crate::contract::member::{Member, Turn};
use crate::contract::status::{Holder, LockStatus};
use crate::contract::timing::Term;
use crate::contract::usage::Usage;
use crate::error::Result;
use crate::fence::Token;
use crate::name::{Name, Namespace};
use crate::page::{Page, Query};

/// A backend, a ticket or a member, each of whose requests is made [`Within`] `runtime`.
pub(crate) struct Hosted<T: ?Sized> {
    inner: Arc<T>,
    runtime: Handle,
}

impl Hosted<dyn Backend> {
    pub(crate) fn new(backend: Box<dyn Backend>, runtime: Handle) -> Result<Self> {
        Ok(Self { inner: backend.separate()?.unwrap_or_else(|| backend.into()), runtime })
    }
}

impl<T: ?Sized> Hosted<T> {
    fn beside<U: ?Sized>(&self, inner: Arc<U>) -> Arc<Hosted<U>> {
        Arc::new(Hosted { inner, runtime: self.runtime.clone() })
    }
}

impl fmt::Debug for Hosted<dyn Backend> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

#[async_trait]
impl Backend for Hosted<dyn Backend> {
    fn ticket(&self, request: Request) -> Arc<dyn Ticket> {
        let _entered = self.runtime.enter();
        self.beside(self.inner.ticket(request))
    }

    async fn raise_floor(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        floor: Token,
        timeout: Duration,
    ) -> Result<()> {
        Within::new(&self.runtime, self.inner.raise_floor(keyspace, name, floor, timeout)).await
    }

    async fn status(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        timeout: Duration,
    ) -> Result<Option<LockStatus>> {
        Within::new(&self.runtime, self.inner.status(keyspace, name, timeout)).await
    }

    async fn holders(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        timeout: Duration,
    ) -> Result<Vec<Holder>> {
        Within::new(&self.runtime, self.inner.holders(keyspace, name, timeout)).await
    }

    async fn watch(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        timeout: Duration,
    ) -> Result<Option<BoxStream<'static, ()>>> {
        Within::new(&self.runtime, self.inner.watch(keyspace, name, timeout)).await
    }

    async fn announce(&self, keyspace: &Keyspace, name: &Name, timeout: Duration) -> Result<()> {
        Within::new(&self.runtime, self.inner.announce(keyspace, name, timeout)).await
    }

    async fn list(
        &self,
        keyspace: &Keyspace,
        query: &Query,
        timeout: Duration,
    ) -> Result<Page<LockStatus>> {
        Within::new(&self.runtime, self.inner.list(keyspace, query, timeout)).await
    }

    async fn revoke(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        token: Token,
        timeout: Duration,
    ) -> Result<bool> {
        Within::new(&self.runtime, self.inner.revoke(keyspace, name, token, timeout)).await
    }

    async fn ask_to_stop(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        token: Token,
        timeout: Duration,
    ) -> Result<bool> {
        Within::new(&self.runtime, self.inner.ask_to_stop(keyspace, name, token, timeout)).await
    }

    async fn usage(&self, namespace: &Namespace, timeout: Duration) -> Result<Usage> {
        Within::new(&self.runtime, self.inner.usage(namespace, timeout)).await
    }

    async fn inspect(&self, namespace: &Namespace, timeout: Duration) -> Vec<Finding> {
        Within::new(&self.runtime, self.inner.inspect(namespace, timeout)).await
    }

    async fn erase(&self, namespace: &Namespace, timeout: Duration) -> Result<()> {
        Within::new(&self.runtime, self.inner.erase(namespace, timeout)).await
    }
}

#[async_trait]
impl Ticket for Hosted<dyn Ticket> {
    async fn acquire(&self, timeout: Duration) -> Result<Attempt> {
        Within::new(&self.runtime, self.inner.acquire(timeout)).await
    }

    async fn woken(&self) -> Option<Token> {
        Within::new(&self.runtime, self.inner.woken()).await
    }

    fn queued_token(&self) -> Option<Token> {
        self.inner.queued_token()
    }

    async fn renew(&self, timeout: Duration) -> Result<Option<Term>> {
        Within::new(&self.runtime, self.inner.renew(timeout)).await
    }

    fn is_asked_to_stop(&self) -> bool {
        self.inner.is_asked_to_stop()
    }

    async fn release(&self, timeout: Duration) -> Result<bool> {
        Within::new(&self.runtime, self.inner.release(timeout)).await
    }

    fn followed_by(self: Arc<Self>, request: &Request) -> Option<Arc<dyn Ticket>> {
        let _entered = self.runtime.enter();
        Some(self.beside(Arc::clone(&self.inner).followed_by(request)?))
    }

    fn member(self: Arc<Self>) -> Option<Arc<dyn Member>> {
        Some(self.beside(Arc::clone(&self.inner).member()?))
    }
}

#[async_trait]
impl Member for Hosted<dyn Member> {
    async fn turn(&self, timeout: Duration) -> Result<Turn> {
        Within::new(&self.runtime, self.inner.turn(timeout)).await
    }

    async fn called(&self) {
        Within::new(&self.runtime, self.inner.called()).await;
    }

    fn took(&self, slot: u32) {
        self.inner.took(slot);
    }
}
