//! The contract of a store.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::try_join_all;

use super::{
    Finding, Head, KeyRange, Lane, Limits, Mark, MarkAge, Removal, Values, View, Write, Written,
};
use crate::{Error, Fence, Name, Namespace, Page, Query, Result, Value};

/// How many single reads [`Store::get_many`] makes at once by default.
const SINGLE_READS: usize = 32;

/// Holds data and enforces fences.
///
/// Applications use a store through [`Fenced`](crate::Fenced) and [`Unfenced`](crate::Unfenced).
/// Each method is one atomic step that applies the rules of [`Mark`] to the name's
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

    /// Reads the values of the first of `keys`: at least one, and as many as suit one reply. The
    /// caller asks again for the rest. By default each is read with [`Store::get`].
    async fn get_many(&self, view: View<'_>, keys: &[&str], limit: Duration) -> Result<Values> {
        let reads = keys.iter().take(SINGLE_READS).map(|key| self.get(view, key, limit));
        Ok(Values::new(try_join_all(reads).await?, None))
    }

    /// Lists keys in byte order.
    async fn keys(&self, view: View<'_>, range: &KeyRange, limit: Duration) -> Result<Vec<String>>;

    /// Checks the fence, which must be a writer's, then the head, then the batch's conditions, and
    /// applies all of the batch or none.
    async fn write(&self, fence: &Fence, write: Write<'_>, limit: Duration) -> Result<Written>;

    /// Like [`Store::write`], but follows and replaces the head of `lane`. The name's own head may
    /// move too, if its receipts still tell the same.
    ///
    /// `None`, the default, means that this store has no lanes. Its handles then compete for the one
    /// head, and a distant one can lose every time.
    async fn write_in_lane(
        &self,
        _fence: &Fence,
        _lane: Lane,
        _write: Write<'_>,
        _limit: Duration,
    ) -> Result<Option<Written>> {
        Ok(None)
    }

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

    /// The name's mark, if it has one, for [`Store::remove`].
    ///
    /// The default is `Invalid`. Names are then claimed and [pruned](Store::prune), which raises the
    /// floor to the newest token and so refuses first claims of other names that are under way.
    async fn mark(
        &self,
        _namespace: &Namespace,
        name: &Name,
        _limit: Duration,
    ) -> Result<Option<Mark>> {
        Err(Error::invalid(format!("this store cannot show the mark of {name:?}")))
    }

    /// Like [`Store::prune`] without a claim: removes the name if it is as `removal` requires, and
    /// tells whether it was. From then on a claim of that name must exceed the mark's tokens.
    async fn remove(&self, removal: Removal<'_>, _limit: Duration) -> Result<bool> {
        Err(Error::invalid(format!("this store cannot remove {:?} unclaimed", removal.name)))
    }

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

    async fn get_many(&self, view: View<'_>, keys: &[&str], limit: Duration) -> Result<Values> {
        (**self).get_many(view, keys, limit).await
    }

    async fn keys(&self, view: View<'_>, range: &KeyRange, limit: Duration) -> Result<Vec<String>> {
        (**self).keys(view, range, limit).await
    }

    async fn write(&self, fence: &Fence, write: Write<'_>, limit: Duration) -> Result<Written> {
        (**self).write(fence, write, limit).await
    }

    async fn write_in_lane(
        &self,
        fence: &Fence,
        lane: Lane,
        write: Write<'_>,
        limit: Duration,
    ) -> Result<Option<Written>> {
        (**self).write_in_lane(fence, lane, write, limit).await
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

    async fn mark(
        &self,
        namespace: &Namespace,
        name: &Name,
        limit: Duration,
    ) -> Result<Option<Mark>> {
        (**self).mark(namespace, name, limit).await
    }

    async fn remove(&self, removal: Removal<'_>, limit: Duration) -> Result<bool> {
        (**self).remove(removal, limit).await
    }

    async fn inspect(&self, namespace: &Namespace, limit: Duration) -> Vec<Finding> {
        (**self).inspect(namespace, limit).await
    }

    async fn erase(&self, namespace: &Namespace, limit: Duration) -> Result<()> {
        (**self).erase(namespace, limit).await
    }
}
