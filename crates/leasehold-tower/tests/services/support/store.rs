//! A store, and steps in handlers, at which a test can stop one request.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{Head, KeyRange, MarkAge, View, Write, Written, async_trait};
use leasehold::{Error, ErrorKind, Fence, MemoryStore, Name, Namespace};
use leasehold::{Page, Query, Result, Store, Value};
use parking_lot::Mutex;
use tokio::sync::Barrier;

use super::soon;

pub const ADDRESS: &str = "db.invalid:5432";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    BeforeClaim,
    AfterClaim,
    AfterRead,
    AfterCheck,
    BeforeCommit,
}

pub struct Stop(Arc<Barrier>);

impl Stop {
    pub async fn reached(&self) {
        soon(self.0.wait()).await;
    }

    pub async fn resume(self) {
        soon(self.0.wait()).await;
    }
}

#[derive(Clone, Debug, Default)]
pub struct TestStore {
    pub memory: MemoryStore,
    stops: Arc<Mutex<HashMap<Step, Arc<Barrier>>>>,
    failure: Arc<Mutex<Option<ErrorKind>>>,
    writes: Arc<Mutex<usize>>,
}

impl TestStore {
    /// Stops the next request that comes to `step`.
    pub fn stop_at(&self, step: Step) -> Stop {
        let barrier = Arc::new(Barrier::new(2));
        self.stops.lock().insert(step, Arc::clone(&barrier));
        Stop(barrier)
    }

    pub async fn pass(&self, step: Step) {
        let Some(barrier) = self.stops.lock().remove(&step) else { return };
        barrier.wait().await;
        barrier.wait().await;
    }

    pub fn fail_with(&self, kind: ErrorKind) {
        *self.failure.lock() = Some(kind);
    }

    pub fn writes_sent(&self) -> usize {
        *self.writes.lock()
    }

    fn reach(&self) -> Result<&MemoryStore> {
        self.failure.lock().map_or(Ok(&self.memory), |kind| Err(Error::new(kind, ADDRESS)))
    }
}

#[async_trait]
impl Store for TestStore {
    async fn claim(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        self.pass(Step::BeforeClaim).await;
        let head = self.reach()?.claim(fence, limit).await?;
        self.pass(Step::AfterClaim).await;
        Ok(head)
    }

    async fn head(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        let head = self.reach()?.head(fence, limit).await?;
        self.pass(Step::AfterCheck).await;
        Ok(head)
    }

    async fn get(&self, view: View<'_>, key: &str, limit: Duration) -> Result<Option<Value>> {
        self.reach()?.get(view, key, limit).await
    }

    async fn keys(&self, view: View<'_>, range: &KeyRange, limit: Duration) -> Result<Vec<String>> {
        self.reach()?.keys(view, range, limit).await
    }

    async fn write(&self, fence: &Fence, write: Write<'_>, limit: Duration) -> Result<Written> {
        *self.writes.lock() += 1;
        self.pass(Step::BeforeCommit).await;
        self.reach()?.write(fence, write, limit).await
    }

    async fn names(
        &self,
        of: &Namespace,
        state: &str,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<Name>> {
        self.reach()?.names(of, state, query, limit).await
    }

    async fn marks(&self, of: &Namespace, query: &Query, limit: Duration) -> Result<Page<MarkAge>> {
        self.reach()?.marks(of, query, limit).await
    }

    async fn prune(&self, fence: &Fence, limit: Duration) -> Result<()> {
        self.reach()?.prune(fence, limit).await
    }
}
