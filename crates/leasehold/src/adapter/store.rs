//! The contract of a store.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;

use super::{Finding, KeyRange};
use crate::{Batch, Error, Fence, Name, Namespace, Page, Query, Result, Value, Version};

/// Holds data and enforces fences.
///
/// Applications use a store through [`Fenced`](crate::Fenced) and [`Unfenced`](crate::Unfenced).
/// Each method is one atomic step that applies the rules of [`Mark`](super::Mark) to the name's
/// mark, and answers [`Fence::refused`] when they fail. An adapter never resends a write on its own.
#[async_trait]
pub trait Store: Debug + Send + Sync + 'static {
    /// The largest batch that this store takes.
    fn limits(&self) -> Limits {
        Limits::default()
    }

    /// Raises the mark to `fence`, durably, and gives the name's head.
    async fn claim(&self, fence: &Fence, limit: Duration) -> Result<Head>;

    /// Checks `fence` and gives the name's head.
    async fn head(&self, fence: &Fence, limit: Duration) -> Result<Head>;

    /// Reads one value.
    async fn get(&self, view: View<'_>, key: &str, limit: Duration) -> Result<Option<Value>>;

    /// Lists keys in byte order.
    async fn keys(&self, view: View<'_>, range: &KeyRange, limit: Duration) -> Result<Vec<String>>;

    /// Checks the fence, which must be a writer's, then the head, then the batch's conditions, and
    /// applies all of the batch or none.
    async fn write(&self, fence: &Fence, write: Write<'_>, limit: Duration) -> Result<Written>;

    /// Lists the names that batches have put in `state`, in any order. The cost must not grow with
    /// the number of names in other states.
    async fn names(
        &self,
        namespace: &Namespace,
        state: &str,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<Name>>;

    /// Lists the names that have a mark, in any order.
    async fn marks(
        &self,
        namespace: &Namespace,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<MarkAge>>;

    /// Checks the fence, which must be a writer's, and removes the name's mark, values and state.
    /// From then on a claim of that name must exceed this token, and its versions go on rising.
    async fn prune(&self, fence: &Fence, limit: Duration) -> Result<()>;

    /// Checks the server's settings and health, as far as the account may. By default: nothing.
    async fn inspect(&self, _namespace: &Namespace, _limit: Duration) -> Vec<Finding> {
        Vec::new()
    }

    /// Removes all that is kept for a scratch namespace that nobody uses any more. Old fences could
    /// be claimed again afterwards, so never erase a namespace that has held real data.
    async fn erase(&self, namespace: &Namespace, _limit: Duration) -> Result<()> {
        Err(Error::invalid(format!(
            "this store cannot erase the namespace {namespace}: remove it by hand"
        )))
    }
}

/// Whose data a read is for, and whether it checks a fence.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    namespace: &'a Namespace,
    name: &'a Name,
    fence: Option<&'a Fence>,
}

impl<'a> View<'a> {
    /// A read that passes only while `fence` does.
    pub fn fenced(fence: &'a Fence) -> Self {
        Self { namespace: fence.namespace(), name: fence.name(), fence: Some(fence) }
    }

    /// A look from outside.
    pub fn unfenced(namespace: &'a Namespace, name: &'a Name) -> Self {
        Self { namespace, name, fence: None }
    }

    /// The namespace of the lock.
    pub fn namespace(self) -> &'a Namespace {
        self.namespace
    }

    /// The lock whose keys are read.
    pub fn name(self) -> &'a Name {
        self.name
    }

    /// The fence to check, if any.
    pub fn fence(self) -> Option<&'a Fence> {
        self.fence
    }
}

/// The latest write to a name. Every write must name the head that it follows, so a second copy of
/// it finds the head moved and does nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Head {
    /// That write's version. Before the first write: any number below all versions to come.
    pub version: u64,
    /// That write's [`Write::receipts`]. Empty before the first write.
    pub receipts: Vec<u8>,
}

impl Head {
    /// A head as it was stored.
    pub fn new(version: u64, receipts: Vec<u8>) -> Self {
        Self { version, receipts }
    }
}

/// A batch, and what makes it apply at most once.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Write<'a> {
    /// The conditions and changes.
    pub batch: &'a Batch,
    /// The [`Head::version`] that must be current.
    pub follows: u64,
    /// Opaque bytes to keep in the new head. They tell a writer whether its lost write was applied.
    pub receipts: &'a [u8],
}

impl<'a> Write<'a> {
    /// Puts a write together.
    pub fn new(batch: &'a Batch, follows: u64, receipts: &'a [u8]) -> Self {
        Self { batch, follows, receipts }
    }
}

/// What became of a write that passed the fence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Written {
    /// It was applied. This is the version of the head and of every value that it put.
    Applied(Version),
    /// Nothing was changed, because this is the head now.
    Moved(Head),
    /// Nothing was changed, because a condition failed.
    Conflict,
}

/// A name with a mark.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MarkAge {
    /// The lock.
    pub name: Name,
    /// When a claim last raised the mark.
    pub claimed_at: SystemTime,
}

impl MarkAge {
    /// From milliseconds since 1970.
    pub fn new(name: Name, claimed_at_ms: u64) -> Self {
        let claimed_at = SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(claimed_at_ms));
        Self { name, claimed_at: claimed_at.unwrap_or_else(SystemTime::now) }
    }

    /// This host's time in milliseconds since 1970, for stores that have no clock.
    pub fn now_ms() -> u64 {
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        u64::try_from(since_1970.as_millis()).unwrap_or(u64::MAX)
    }
}

/// The largest batch that a store takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The bytes of all its values together.
    pub value_bytes: usize,
    /// Its conditions and changes together.
    pub operations: usize,
}

impl Limits {
    /// Limits other than the default of 64 MiB and 1,000 operations.
    pub fn new(value_bytes: usize, operations: usize) -> Self {
        Self { value_bytes, operations }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::new(64 << 20, 1000)
    }
}

#[async_trait]
impl<S: Store + ?Sized> Store for Arc<S> {
    fn limits(&self) -> Limits {
        (**self).limits()
    }

    async fn claim(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        (**self).claim(fence, limit).await
    }

    async fn head(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        (**self).head(fence, limit).await
    }

    async fn get(&self, view: View<'_>, key: &str, limit: Duration) -> Result<Option<Value>> {
        (**self).get(view, key, limit).await
    }

    async fn keys(&self, view: View<'_>, range: &KeyRange, limit: Duration) -> Result<Vec<String>> {
        (**self).keys(view, range, limit).await
    }

    async fn write(&self, fence: &Fence, write: Write<'_>, limit: Duration) -> Result<Written> {
        (**self).write(fence, write, limit).await
    }

    async fn names(
        &self,
        namespace: &Namespace,
        state: &str,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<Name>> {
        (**self).names(namespace, state, query, limit).await
    }

    async fn marks(
        &self,
        namespace: &Namespace,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<MarkAge>> {
        (**self).marks(namespace, query, limit).await
    }

    async fn prune(&self, fence: &Fence, limit: Duration) -> Result<()> {
        (**self).prune(fence, limit).await
    }

    async fn inspect(&self, namespace: &Namespace, limit: Duration) -> Vec<Finding> {
        (**self).inspect(namespace, limit).await
    }

    async fn erase(&self, namespace: &Namespace, limit: Duration) -> Result<()> {
        (**self).erase(namespace, limit).await
    }
}
