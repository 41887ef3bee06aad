//! Reads and writes, with a fence and without.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

use leasehold::adapter::SqlStore;
use leasehold::{
    Batch, Fence, Fenced, FencedAll, Guard, Guards, Name, Namespace, Page, Query, ReadOnly,
    ReadWrite, Result, Store, Token, Unfenced, Value, Version,
};

use crate::{exactly, send};

mod batch {
    use super::*;

    fn traits(this: Batch) -> impl Clone + Default + Debug + Send + Sync + Unpin {
        this
    }

    fn new() -> Batch {
        Batch::new()
    }

    fn put(this: Batch, key: &str, value: impl Into<Vec<u8>>) -> Batch {
        Batch::put(this, key, value)
    }

    fn delete(this: Batch, key: &str) -> Batch {
        Batch::delete(this, key)
    }

    fn require(this: Batch, key: &str, version: Option<Version>) -> Batch {
        Batch::require(this, key, version)
    }

    fn conditions(this: &Batch) -> impl ExactSizeIterator<Item = (&str, Option<Version>)> + Send {
        Batch::conditions(this)
    }

    fn changes(this: &Batch) -> impl ExactSizeIterator<Item = (&str, Option<&[u8]>)> + Send {
        Batch::changes(this)
    }

    fn state(this: &Batch) -> Option<&str> {
        Batch::state(this)
    }
}

mod value {
    use super::*;

    fn fields(this: Value) {
        let Value { bytes, version, .. } = this;
        exactly::<Vec<u8>>(bytes);
        exactly::<Version>(version);
    }

    fn traits(
        this: Value,
    ) -> impl Clone + Debug + PartialEq + Eq + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe
    {
        this
    }

    fn new(bytes: Vec<u8>, version: Version) -> Value {
        Value::new(bytes, version)
    }
}

mod version {
    use super::*;

    fn traits(
        this: Version,
    ) -> impl Clone
    + Copy
    + Debug
    + PartialEq
    + Eq
    + Hash
    + PartialOrd
    + Ord
    + Display
    + Send
    + Sync
    + Unpin
    + UnwindSafe
    + RefUnwindSafe {
        this
    }

    fn new(version: u64) -> Version {
        Version::new(version)
    }

    fn get(this: Version) -> u64 {
        Version::get(this)
    }
}

mod fenced {
    use super::*;

    fn default_parameter<S>(this: Fenced<S>) -> Fenced<S, ReadWrite> {
        this
    }

    fn traits<S: Sync + Send, A>(this: Fenced<S, A>) -> impl Send + Sync {
        this
    }

    fn more_traits<S, A>(this: Fenced<S, A>) -> impl Clone + Unpin {
        this
    }

    fn is_debug<S: Store, A>(this: Fenced<S, A>) -> impl Debug {
        this
    }

    fn with_timeout<S: Store, A>(this: Fenced<S, A>, timeout: Duration) -> Fenced<S, A> {
        Fenced::<S, A>::with_timeout(this, timeout)
    }

    fn fence<S: Store, A>(this: &Fenced<S, A>) -> &Fence {
        exactly::<&Fence>(Fenced::<S, A>::fence(this))
    }

    fn token<S: Store, A>(this: &Fenced<S, A>) -> Token {
        Fenced::<S, A>::token(this)
    }

    fn store<S: Store, A>(this: &Fenced<S, A>) -> &S {
        exactly::<&S>(Fenced::<S, A>::store(this))
    }

    fn guard<S: Store, A>(this: &Fenced<S, A>) -> Option<&Guard> {
        Fenced::<S, A>::guard(this)
    }

    async fn run<S: Store, A, T>(this: &Fenced<S, A>, work: impl Future<Output = T>) -> Result<T> {
        Fenced::<S, A>::run::<T>(this, work).await
    }

    fn run_is_send<S: Store, A, T>(this: &Fenced<S, A>, work: impl Future<Output = T> + Send) {
        send(Fenced::<S, A>::run::<T>(this, work));
    }

    async fn release<S: Store, A>(this: &Fenced<S, A>) -> Result<()> {
        send(Fenced::<S, A>::release(this)).await
    }

    async fn get<S: Store, A>(this: &Fenced<S, A>, key: &str) -> Result<Option<Vec<u8>>> {
        send(Fenced::<S, A>::get(this, key)).await
    }

    async fn get_versioned<S: Store, A>(this: &Fenced<S, A>, key: &str) -> Result<Option<Value>> {
        send(Fenced::<S, A>::get_versioned(this, key)).await
    }

    async fn keys<S: Store, A>(this: &Fenced<S, A>, query: &Query) -> Result<Page<String>> {
        send(Fenced::<S, A>::keys(this, query)).await
    }

    async fn check<S: Store, A>(this: &Fenced<S, A>) -> Result<()> {
        send(Fenced::<S, A>::check(this)).await
    }

    fn timeout<S: Store, A>(this: &Fenced<S, A>) -> Duration {
        Fenced::<S, A>::timeout(this)
    }

    fn attach<S: Store>(store: S, fence: Fence) -> Fenced<S> {
        Fenced::<S>::attach(store, fence)
    }

    async fn claim<S: Store>(this: Fenced<S>) -> Result<Fenced<S>> {
        send(Fenced::<S>::claim(this)).await
    }

    async fn put<S: Store>(
        this: &Fenced<S>,
        key: &str,
        value: impl Into<Vec<u8>>,
    ) -> Result<Version> {
        Fenced::<S>::put(this, key, value).await
    }

    fn put_is_send<S: Store>(this: &Fenced<S>, key: &str, value: impl Into<Vec<u8>> + Send) {
        send(Fenced::<S>::put(this, key, value));
    }

    async fn delete<S: Store>(this: &Fenced<S>, key: &str) -> Result<()> {
        send(Fenced::<S>::delete(this, key)).await
    }

    async fn write<S: Store>(this: &Fenced<S>, batch: Batch) -> Result<Version> {
        send(Fenced::<S>::write(this, batch)).await
    }

    async fn begin<S: SqlStore, A>(this: &Fenced<S, A>) -> Result<S::Transaction> {
        send(Fenced::<S, A>::begin(this)).await
    }

    async fn enter<S: SqlStore, A>(
        this: &Fenced<S, A>,
        transaction: &mut S::Connection,
    ) -> Result<()> {
        send(Fenced::<S, A>::enter(this, transaction)).await
    }
}

mod read_only {
    use super::*;

    fn fields(this: ReadOnly) {
        let ReadOnly { .. } = this;
    }

    fn traits(
        this: ReadOnly,
    ) -> impl Clone + Copy + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {
        this
    }
}

mod read_write {
    use super::*;

    fn fields(this: ReadWrite) {
        let ReadWrite { .. } = this;
    }

    fn traits(
        this: ReadWrite,
    ) -> impl Clone + Copy + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {
        this
    }
}

mod fenced_all {
    use super::*;

    fn default_parameter<S>(this: FencedAll<S>) -> FencedAll<S, ReadWrite> {
        this
    }

    fn traits<S: Sync + Send, A>(this: FencedAll<S, A>) -> impl Send + Sync {
        this
    }

    fn more_traits<S, A>(this: FencedAll<S, A>) -> impl Clone + Unpin {
        this
    }

    fn is_debug<S: Store, A>(this: FencedAll<S, A>) -> impl Debug {
        this
    }

    fn of<'s, S: Store, A>(this: &'s FencedAll<S, A>, name: &str) -> Result<&'s Fenced<S, A>> {
        FencedAll::<S, A>::of(this, name)
    }

    fn iter<S: Store, A>(this: &FencedAll<S, A>) -> impl ExactSizeIterator<Item = &Fenced<S, A>> {
        FencedAll::<S, A>::iter(this)
    }

    fn guards<S: Store, A>(this: &FencedAll<S, A>) -> &Guards {
        exactly::<&Guards>(FencedAll::<S, A>::guards(this))
    }

    async fn release<S: Store, A>(this: &FencedAll<S, A>) -> Result<()> {
        send(FencedAll::<S, A>::release(this)).await
    }

    async fn begin<S: SqlStore, A>(this: &FencedAll<S, A>) -> Result<S::Transaction> {
        send(FencedAll::<S, A>::begin(this)).await
    }

    async fn enter<S: SqlStore, A>(
        this: &FencedAll<S, A>,
        transaction: &mut S::Connection,
    ) -> Result<()> {
        send(FencedAll::<S, A>::enter(this, transaction)).await
    }
}

mod unfenced {
    use super::*;

    fn is_send<S: Send>(this: Unfenced<S>) -> impl Send {
        this
    }

    fn is_sync<S: Sync>(this: Unfenced<S>) -> impl Sync {
        this
    }

    fn is_unpin<S: Unpin>(this: Unfenced<S>) -> impl Unpin {
        this
    }

    fn is_unwind_safe<S: UnwindSafe>(this: Unfenced<S>) -> impl UnwindSafe {
        this
    }

    fn is_ref_unwind_safe<S: RefUnwindSafe>(this: Unfenced<S>) -> impl RefUnwindSafe {
        this
    }

    fn is_clone<S: Clone>(this: Unfenced<S>) -> impl Clone {
        this
    }

    fn is_debug<S: Debug>(this: Unfenced<S>) -> impl Debug {
        this
    }

    fn new<S: Store>(store: S, namespace: Namespace, name: Name) -> Unfenced<S> {
        Unfenced::<S>::new(store, namespace, name)
    }

    fn with_timeout<S: Store>(this: Unfenced<S>, timeout: Duration) -> Unfenced<S> {
        Unfenced::<S>::with_timeout(this, timeout)
    }

    async fn get<S: Store>(this: &Unfenced<S>, key: &str) -> Result<Option<Vec<u8>>> {
        send(Unfenced::<S>::get(this, key)).await
    }

    async fn get_versioned<S: Store>(this: &Unfenced<S>, key: &str) -> Result<Option<Value>> {
        send(Unfenced::<S>::get_versioned(this, key)).await
    }

    async fn keys<S: Store>(this: &Unfenced<S>, query: &Query) -> Result<Page<String>> {
        send(Unfenced::<S>::keys(this, query)).await
    }
}
