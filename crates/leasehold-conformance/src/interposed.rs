//! A store whose claims, reads, writes and prunes pass through something else first.
//!
//! It keeps the defaults of the optional methods, so it has no lanes and reads one key at a time.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{Head, KeyRange, Limits, MarkAge, View, Write, Written, async_trait};
use leasehold::{Fence, Name, Namespace, Page, Query, Result, Store, Value};

/// Each method passes its request on, unless it is overridden.
#[async_trait]
pub(crate) trait Interposer: Debug + Send + Sync + 'static {
    /// The fence that is presented in place of `fence`.
    fn rewrite(&self, fence: &Fence) -> Fence {
        fence.clone()
    }

    async fn claim(&self, store: &dyn Store, fence: &Fence, limit: Duration) -> Result<Head> {
        store.claim(fence, limit).await
    }

    async fn get(
        &self,
        store: &dyn Store,
        view: View<'_>,
        key: &str,
        limit: Duration,
    ) -> Result<Option<Value>> {
        store.get(view, key, limit).await
    }

    async fn write(
        &self,
        store: &dyn Store,
        fence: &Fence,
        write: Write<'_>,
        limit: Duration,
    ) -> Result<Written> {
        store.write(fence, write, limit).await
    }

    async fn prune(&self, store: &dyn Store, fence: &Fence, limit: Duration) -> Result<()> {
        store.prune(fence, limit).await
    }
}

#[derive(Debug)]
pub(crate) struct Interposed<I> {
    store: Arc<dyn Store>,
    interposer: I,
}

impl<I: Interposer> Interposed<I> {
    pub(crate) fn new(store: Arc<dyn Store>, interposer: I) -> Self {
        Self { store, interposer }
    }

    fn rewrite(&self, view: View<'_>) -> Option<Fence> {
        view.fence().map(|fence| self.interposer.rewrite(fence))
    }
}

#[async_trait]
impl<I: Interposer> Store for Interposed<I> {
    fn limits(&self) -> Limits {
        self.store.limits()
    }

    async fn claim(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        self.interposer.claim(&self.store, &self.interposer.rewrite(fence), limit).await
    }

    async fn head(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        self.store.head(&self.interposer.rewrite(fence), limit).await
    }

    async fn get(&self, view: View<'_>, key: &str, limit: Duration) -> Result<Option<Value>> {
        let fence = self.rewrite(view);
        let view = fence.as_ref().map_or(view, View::fenced);
        self.interposer.get(&self.store, view, key, limit).await
    }

    async fn keys(&self, view: View<'_>, range: &KeyRange, limit: Duration) -> Result<Vec<String>> {
        let fence = self.rewrite(view);
        self.store.keys(fence.as_ref().map_or(view, View::fenced), range, limit).await
    }

    async fn write(&self, fence: &Fence, write: Write<'_>, limit: Duration) -> Result<Written> {
        self.interposer.write(&self.store, &self.interposer.rewrite(fence), write, limit).await
    }

    async fn names(
        &self,
        namespace: &Namespace,
        state: &str,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<Name>> {
        self.store.names(namespace, state, query, limit).await
    }

    async fn marks(
        &self,
        namespace: &Namespace,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<MarkAge>> {
        self.store.marks(namespace, query, limit).await
    }

    async fn prune(&self, fence: &Fence, limit: Duration) -> Result<()> {
        self.interposer.prune(&self.store, &self.interposer.rewrite(fence), limit).await
    }
}
