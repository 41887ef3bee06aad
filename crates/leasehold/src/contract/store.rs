//! The contract of a store.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use futures_util::future::try_join_all;

use super::agenda::Move;
use super::batch::{Batch, Limits, Value};
use super::finding::Finding;
use super::mark::Mark;
use super::news::{Interest, Listener, News};
use super::store_types::{
    Claimed, Floors, Head, Lane, MarkAge, Removal, Values, View, Write, Written,
};
use super::usage::Usage;
use crate::error::{Error, Result};
use crate::fence::Fence;
use crate::name::{Name, Namespace};
use crate::page::{KeyRange, Page, Query};

/// How many single reads [`Store::get_many`] makes at once by default.
const SINGLE_READS: usize = 32;

/// Holds data and enforces fences.
///
/// Applications use a store through [`Fenced`](crate::Fenced) and [`Unfenced`](crate::Unfenced).
/// A method that is given a fence applies the rules of [`Mark`] to the name's mark, and answers
/// [`Fence::refused`] when they fail.
///
/// Each method that sends a request says what must be atomic, who may send it again, and after which
/// errors it must not have been applied, then or later. [`adapter`](crate::adapter) has the rules that
/// all share.
#[async_trait]
pub trait Store: Debug + Send + Sync + 'static {
    /// The largest batch that this store takes. It makes no request.
    fn limits(&self) -> Limits {
        Limits::default()
    }

    /// Raises the mark to `fence`, durably, and gives the name's head.
    ///
    /// - **Atomic:** [`Mark::claim`] and the saving of its result. No write under an older fence may
    ///   commit afterwards. A name with no mark has the [prune floor](Mark::floor).
    /// - **Resent:** by core, after `Unavailable` or `Indeterminate`, or by the adapter. A copy passes
    ///   until a later claim shuts it out.
    /// - **Not applied:** after any error but `Indeterminate` and `Incompatible`.
    async fn claim(&self, fence: &Fence, timeout: Duration) -> Result<Head>;

    /// Like [`Store::claim`], and reads `key` in the same request. The store may leave the value
    /// unread, as the default does, and should if it is large. The caller then reads it.
    ///
    /// - **Atomic:** as [`Store::claim`]. The read sees every write that was committed before the claim
    ///   took effect, also while the claim waited for it. The claim is durable before the answer.
    /// - **Resent:** as [`Store::claim`], which core may send in its place.
    /// - **Not applied:** as [`Store::claim`].
    async fn claim_and_get(&self, fence: &Fence, _key: &str, timeout: Duration) -> Result<Claimed> {
        self.claim(fence, timeout).await.map(Claimed::unread)
    }

    /// Checks `fence` and gives the name's head.
    ///
    /// - **Atomic:** the check and the read see one moment, after every claim and write that has been
    ///   acknowledged.
    /// - **Resent:** freely.
    /// - **Not applied:** it changes nothing, so after any error.
    async fn head(&self, fence: &Fence, timeout: Duration) -> Result<Head>;

    /// Reads one value. If the view [is durable](View::is_durable), so must be the value.
    ///
    /// - **Atomic:** the check of the view's fence, if it has one, and the read, as in [`Store::head`].
    /// - **Resent:** freely.
    /// - **Not applied:** it changes nothing, so after any error.
    async fn get(&self, view: View<'_>, key: &str, timeout: Duration) -> Result<Option<Value>>;

    /// Reads the values of the first of `keys`: at least one, and as many as suit one reply. The
    /// caller asks again for the rest. By default each is read with [`Store::get`].
    ///
    /// - **Atomic:** each value is read with a check of the fence, as in [`Store::get`]. A
    ///   [`Values::head`] must be no older than the start of the call.
    /// - **Resent:** freely.
    /// - **Not applied:** it changes nothing, so after any error.
    async fn get_many(&self, view: View<'_>, keys: &[&str], timeout: Duration) -> Result<Values> {
        let reads = keys.iter().take(SINGLE_READS).map(|key| self.get(view, key, timeout));
        Ok(Values::new(try_join_all(reads).await?, None))
    }

    /// Lists keys in byte order.
    ///
    /// - **Atomic:** the check of the fence and the listing, as in [`Store::get`].
    /// - **Resent:** freely.
    /// - **Not applied:** it changes nothing, so after any error.
    async fn keys(
        &self,
        view: View<'_>,
        range: &KeyRange,
        timeout: Duration,
    ) -> Result<Vec<String>>;

    /// Checks the fence, which must be a writer's, then the head, then the batch's conditions, and
    /// applies all of the batch or none.
    ///
    /// - **Atomic:** the three checks, the changes, those to the index and the
    ///   [agenda](Store::agenda), and the new head. All are
    ///   durable before the answer, and so is the head in [`Written::Moved`].
    /// - **Resent:** by core alone, with the same [`Write::follows`], so that one copy applies. An
    ///   adapter must never resend it: core takes a first answer of [`Written::Moved`] to mean "not
    ///   applied".
    /// - **Not applied:** after any error but `Indeterminate` and `Incompatible`. A lost connection or
    ///   a timeout is `Indeterminate` once any of the request may have been sent.
    async fn write(&self, fence: &Fence, write: Write<'_>, timeout: Duration) -> Result<Written>;

    /// Like [`Store::write`], but follows and replaces the head of `lane`. The name's own head may
    /// move too, if its receipts still tell the same.
    ///
    /// `None`, the default, means that this store has no lanes. Its handles then compete for the one
    /// head, and a distant one can lose every time.
    ///
    /// - **Atomic:** as [`Store::write`], also against writes in the name's other lanes.
    /// - **Resent:** by core alone, as [`Store::write`].
    /// - **Not applied:** after `None`, and as for [`Store::write`].
    async fn write_in_lane(
        &self,
        _fence: &Fence,
        _lane: Lane,
        _write: Write<'_>,
        _timeout: Duration,
    ) -> Result<Option<Written>> {
        Ok(None)
    }

    /// Applies a batch without a fence if its conditions hold, and tells whether they did. It is how
    /// a message reaches a task. The name's mark, head and state stay as they are.
    ///
    /// The batch only puts keys, and requires the version of one that is there. Its values get one
    /// version, above the head and any that those keys have now. The default is `Invalid`.
    ///
    /// - **Atomic:** the conditions, the changes and those to the [agenda](Store::agenda), also against
    ///   writes and pruning. All are durable before the answer.
    /// - **Resent:** by core or by the adapter. A condition keeps a second copy from applying.
    /// - **Not applied:** after `false`, and after any error but `Indeterminate` and `Incompatible`.
    async fn post(
        &self,
        _namespace: &Namespace,
        name: &Name,
        _batch: &Batch,
        _timeout: Duration,
    ) -> Result<bool> {
        Err(Error::invalid(format!("this store cannot take a message for {name:?}")))
    }

    /// Lists entries of the namespace's agenda in byte order. The agenda is a set of texts, which
    /// [batches](Batch::agenda) and [`Store::reschedule`] change. Pruning leaves it alone.
    ///
    /// The default is `Invalid`, and workers then sweep the [index](Store::names) instead.
    ///
    /// - **Atomic:** no. The cost must not grow with the entries outside `range`.
    /// - **Resent:** freely.
    /// - **Not applied:** it changes nothing, so after any error.
    async fn agenda(
        &self,
        _namespace: &Namespace,
        _range: &KeyRange,
        _timeout: Duration,
    ) -> Result<Vec<String>> {
        Err(Error::invalid("this store has no agenda"))
    }

    /// Makes up to 64 moves in the agenda, and tells for each whether it was made. No entry is in two
    /// of them. A store may also leave out one whose entry another request is changing.
    ///
    /// - **Atomic:** each move, so of two that remove one entry only one is made. A read after it sees
    ///   every batch that had added the entry. It need not be durable.
    /// - **Resent:** freely.
    /// - **Not applied:** after any error but `Indeterminate` and `Incompatible`.
    async fn reschedule(
        &self,
        _namespace: &Namespace,
        _moves: &[Move],
        _timeout: Duration,
    ) -> Result<Vec<bool>> {
        Err(Error::invalid("this store has no agenda"))
    }

    /// Whether a batch changes the agenda atomically with its keys. If not, the store uses the batch's
    /// [reminder](Batch::reminder), and workers' sweeps cover all tasks. It makes no request.
    fn has_atomic_agenda(&self) -> bool {
        false
    }

    /// Tells [listeners](Store::listen) of a write that has been applied. A store that has no push, or
    /// whose writes announce themselves, keeps the default, which does nothing.
    ///
    /// It is called once, and its error is ignored.
    async fn announce(
        &self,
        _namespace: &Namespace,
        _news: News,
        _name: &Name,
        _timeout: Duration,
    ) -> Result<()> {
        Ok(())
    }

    /// Begins to listen for news, in the background: see [`Listeners`](crate::adapter::Listeners).
    /// By default none comes, and callers poll more often.
    fn listen(&self, _interest: Interest<'_>) -> Listener {
        Listener::default()
    }

    /// Lists the names that batches have put in `state`, in any order. The cost must not grow with
    /// the number of names in other states.
    ///
    /// - **Atomic:** no. A name that stays in `state` throughout must be on some page, and may come
    ///   twice.
    /// - **Resent:** freely.
    /// - **Not applied:** it changes nothing, so after any error.
    async fn names(
        &self,
        namespace: &Namespace,
        state: &str,
        query: &Query,
        timeout: Duration,
    ) -> Result<Page<Name>>;

    /// Lists the names that have a mark, in any order.
    ///
    /// - **Atomic:** no. A name that keeps its mark throughout must be on some page, and may come
    ///   twice.
    /// - **Resent:** freely.
    /// - **Not applied:** it changes nothing, so after any error.
    async fn marks(
        &self,
        namespace: &Namespace,
        query: &Query,
        timeout: Duration,
    ) -> Result<Page<MarkAge>>;

    /// Checks the fence, which must be a writer's, and removes the name's mark, values and state.
    /// From then on a claim of that name must exceed this token, and its versions go on rising.
    ///
    /// - **Atomic:** the check, the removal and the raising of the prune floor. No claim may find
    ///   neither the mark nor the raised floor.
    /// - **Resent:** by core, after `Unavailable` or `Indeterminate`. A second copy finds no mark, and
    ///   is refused as `Fenced`.
    /// - **Not applied:** after any error but `Indeterminate` and `Incompatible`.
    async fn prune(&self, fence: &Fence, timeout: Duration) -> Result<()>;

    /// The name's mark, if it has one, for [`Store::remove`].
    ///
    /// The default is `Invalid`. Names are then claimed and [pruned](Store::prune), which raises the
    /// prune floor to the newest token and so refuses first claims of other names that are under way.
    ///
    /// - **Atomic:** its tokens and its owner are those of one moment.
    /// - **Resent:** freely.
    /// - **Not applied:** it changes nothing, so after any error.
    async fn mark(
        &self,
        _namespace: &Namespace,
        name: &Name,
        _timeout: Duration,
    ) -> Result<Option<Mark>> {
        Err(Error::invalid(format!("this store cannot show the mark of {name:?}")))
    }

    /// Like [`Store::prune`] without a claim: removes the name if it is as `removal` requires, and
    /// tells whether it was. From then on a claim of that name must exceed the mark's tokens.
    ///
    /// - **Atomic:** the comparison, the removal and the raising of the prune floor, as in
    ///   [`Store::prune`]. All that the store has shown is durable before the answer, `false` included.
    /// - **Resent:** by core, after `Unavailable` or `Indeterminate`. A second copy answers `false`.
    /// - **Not applied:** after `false`, and after any error but `Indeterminate` and `Incompatible`.
    ///   After `Invalid` or `Denied`, core claims and prunes instead.
    async fn remove(&self, removal: Removal<'_>, _timeout: Duration) -> Result<bool> {
        Err(Error::invalid(format!("this store cannot remove {:?} unclaimed", removal.name)))
    }

    /// What pruning has left of the namespace, for an export. The default is `Invalid`.
    ///
    /// - **Atomic:** no. It covers every prune that was acknowledged before the call.
    /// - **Resent:** freely.
    /// - **Not applied:** it changes nothing, so after any error.
    async fn floors(&self, _namespace: &Namespace, _timeout: Duration) -> Result<Floors> {
        Err(Error::invalid("this store cannot be exported"))
    }

    /// For an import: from now on a name without a mark needs a token above `floors`, and then gets
    /// versions above them. That must hold for `names`, or for all if there is no list. It tells whether
    /// it has got there, and is called again if not. The default is `Invalid`.
    ///
    /// - **Atomic:** no floor ever falls. They are durable before the answer.
    /// - **Resent:** freely.
    /// - **Not applied:** no error promises that, but `Invalid`.
    async fn raise_floors(
        &self,
        _namespace: &Namespace,
        _names: Option<&[Name]>,
        _floors: Floors,
        _timeout: Duration,
    ) -> Result<bool> {
        Err(Error::invalid("this store cannot be imported into"))
    }

    /// The time at the server that keeps `name`. The default, for a store without a clock, is this host's.
    ///
    /// - **Atomic:** the clock is read after the call has begun.
    /// - **Resent:** freely.
    /// - **Not applied:** it changes nothing, so after any error.
    async fn time(
        &self,
        _namespace: &Namespace,
        _name: &Name,
        _timeout: Duration,
    ) -> Result<SystemTime> {
        Ok(SystemTime::now())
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
    /// It is called once and must change no name's data. A request that fails becomes a [`Finding`].
    async fn inspect(&self, _namespace: &Namespace, _timeout: Duration) -> Vec<Finding> {
        Vec::new()
    }

    /// Removes all that is kept for a scratch namespace that nobody uses any more. Old fences could
    /// be claimed again afterwards, so never erase a namespace that has held real data.
    ///
    /// - **Atomic:** no. A failure may leave part of it.
    /// - **Resent:** freely. Another call finishes the work.
    /// - **Not applied:** no error promises that, but the default's `Invalid`.
    async fn erase(&self, namespace: &Namespace, _timeout: Duration) -> Result<()> {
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

    async fn claim(&self, fence: &Fence, timeout: Duration) -> Result<Head> {
        (**self).claim(fence, timeout).await
    }

    async fn claim_and_get(&self, fence: &Fence, key: &str, timeout: Duration) -> Result<Claimed> {
        (**self).claim_and_get(fence, key, timeout).await
    }

    async fn head(&self, fence: &Fence, timeout: Duration) -> Result<Head> {
        (**self).head(fence, timeout).await
    }

    async fn get(&self, view: View<'_>, key: &str, timeout: Duration) -> Result<Option<Value>> {
        (**self).get(view, key, timeout).await
    }

    async fn get_many(&self, view: View<'_>, keys: &[&str], timeout: Duration) -> Result<Values> {
        (**self).get_many(view, keys, timeout).await
    }

    async fn keys(
        &self,
        view: View<'_>,
        range: &KeyRange,
        timeout: Duration,
    ) -> Result<Vec<String>> {
        (**self).keys(view, range, timeout).await
    }

    async fn write(&self, fence: &Fence, write: Write<'_>, timeout: Duration) -> Result<Written> {
        (**self).write(fence, write, timeout).await
    }

    async fn write_in_lane(
        &self,
        fence: &Fence,
        lane: Lane,
        write: Write<'_>,
        timeout: Duration,
    ) -> Result<Option<Written>> {
        (**self).write_in_lane(fence, lane, write, timeout).await
    }

    async fn post(
        &self,
        namespace: &Namespace,
        name: &Name,
        batch: &Batch,
        timeout: Duration,
    ) -> Result<bool> {
        (**self).post(namespace, name, batch, timeout).await
    }

    async fn agenda(
        &self,
        namespace: &Namespace,
        range: &KeyRange,
        timeout: Duration,
    ) -> Result<Vec<String>> {
        (**self).agenda(namespace, range, timeout).await
    }

    async fn reschedule(
        &self,
        namespace: &Namespace,
        moves: &[Move],
        timeout: Duration,
    ) -> Result<Vec<bool>> {
        (**self).reschedule(namespace, moves, timeout).await
    }

    fn has_atomic_agenda(&self) -> bool {
        (**self).has_atomic_agenda()
    }

    async fn announce(
        &self,
        namespace: &Namespace,
        news: News,
        name: &Name,
        timeout: Duration,
    ) -> Result<()> {
        (**self).announce(namespace, news, name, timeout).await
    }

    fn listen(&self, interest: Interest<'_>) -> Listener {
        (**self).listen(interest)
    }

    async fn names(
        &self,
        namespace: &Namespace,
        state: &str,
        query: &Query,
        timeout: Duration,
    ) -> Result<Page<Name>> {
        (**self).names(namespace, state, query, timeout).await
    }

    async fn marks(
        &self,
        namespace: &Namespace,
        query: &Query,
        timeout: Duration,
    ) -> Result<Page<MarkAge>> {
        (**self).marks(namespace, query, timeout).await
    }

    async fn prune(&self, fence: &Fence, timeout: Duration) -> Result<()> {
        (**self).prune(fence, timeout).await
    }

    async fn mark(
        &self,
        namespace: &Namespace,
        name: &Name,
        timeout: Duration,
    ) -> Result<Option<Mark>> {
        (**self).mark(namespace, name, timeout).await
    }

    async fn remove(&self, removal: Removal<'_>, timeout: Duration) -> Result<bool> {
        (**self).remove(removal, timeout).await
    }

    async fn floors(&self, namespace: &Namespace, timeout: Duration) -> Result<Floors> {
        (**self).floors(namespace, timeout).await
    }

    async fn raise_floors(
        &self,
        namespace: &Namespace,
        names: Option<&[Name]>,
        floors: Floors,
        timeout: Duration,
    ) -> Result<bool> {
        (**self).raise_floors(namespace, names, floors, timeout).await
    }

    async fn time(
        &self,
        namespace: &Namespace,
        name: &Name,
        timeout: Duration,
    ) -> Result<SystemTime> {
        (**self).time(namespace, name, timeout).await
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
