//! What a store implements.

use std::fmt::Debug;
use std::hash::Hash;
use std::ops::DerefMut;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use leasehold::adapter::{
    Finding, Head, KeyRange, Limits, Mark, MarkAge, SqlStore, View, Write, Written, async_trait,
};
use leasehold::{
    Batch, Fence, Fenced, Name, Namespace, Owner, Page, Query, Result, Store, Value, Version,
};

use crate::{exactly, send};

fn same_trait(store: impl leasehold::adapter::Store) -> impl leasehold::Store {
    store
}

async fn fenced_read<S: Store, A, T>(
    handle: &Fenced<S, A>,
    request: impl Future<Output = Result<T>>,
) -> Result<T> {
    leasehold::adapter::fenced_read::<S, A, T>(handle, request).await
}

fn fenced_read_is_send<S: Store, A, T>(
    handle: &Fenced<S, A>,
    request: impl Future<Output = Result<T>> + Send,
) {
    send(leasehold::adapter::fenced_read::<S, A, T>(handle, request));
}

async fn fenced_write<S: Store, T>(
    handle: &Fenced<S>,
    request: impl Future<Output = Result<T>>,
) -> Result<T> {
    leasehold::adapter::fenced_write::<S, T>(handle, request).await
}

fn fenced_write_is_send<S: Store, T>(
    handle: &Fenced<S>,
    request: impl Future<Output = Result<T>> + Send,
) {
    send(leasehold::adapter::fenced_write::<S, T>(handle, request));
}

mod store {
    use super::*;

    fn supertraits(this: impl Store) -> impl Debug + Send + Sync + 'static {
        this
    }

    fn as_object(this: &impl Store) -> &dyn Store {
        this
    }

    #[derive(Debug)]
    pub struct Minimal;

    #[async_trait]
    impl Store for Minimal {
        async fn claim(&self, _: &Fence, _: Duration) -> Result<Head> {
            unreachable!()
        }

        async fn head(&self, _: &Fence, _: Duration) -> Result<Head> {
            unreachable!()
        }

        async fn get(&self, _: View<'_>, _: &str, _: Duration) -> Result<Option<Value>> {
            unreachable!()
        }

        async fn keys(&self, _: View<'_>, _: &KeyRange, _: Duration) -> Result<Vec<String>> {
            unreachable!()
        }

        async fn write(&self, _: &Fence, _: Write<'_>, _: Duration) -> Result<Written> {
            unreachable!()
        }

        async fn names(
            &self,
            _: &Namespace,
            _: &str,
            _: &Query,
            _: Duration,
        ) -> Result<Page<Name>> {
            unreachable!()
        }

        async fn marks(&self, _: &Namespace, _: &Query, _: Duration) -> Result<Page<MarkAge>> {
            unreachable!()
        }

        async fn prune(&self, _: &Fence, _: Duration) -> Result<()> {
            unreachable!()
        }
    }

    #[derive(Debug)]
    struct Complete;

    #[async_trait]
    impl Store for Complete {
        fn limits(&self) -> Limits {
            unreachable!()
        }

        async fn claim(&self, _: &Fence, _: Duration) -> Result<Head> {
            unreachable!()
        }

        async fn head(&self, _: &Fence, _: Duration) -> Result<Head> {
            unreachable!()
        }

        async fn get(&self, _: View<'_>, _: &str, _: Duration) -> Result<Option<Value>> {
            unreachable!()
        }

        async fn keys(&self, _: View<'_>, _: &KeyRange, _: Duration) -> Result<Vec<String>> {
            unreachable!()
        }

        async fn write(&self, _: &Fence, _: Write<'_>, _: Duration) -> Result<Written> {
            unreachable!()
        }

        async fn names(
            &self,
            _: &Namespace,
            _: &str,
            _: &Query,
            _: Duration,
        ) -> Result<Page<Name>> {
            unreachable!()
        }

        async fn marks(&self, _: &Namespace, _: &Query, _: Duration) -> Result<Page<MarkAge>> {
            unreachable!()
        }

        async fn prune(&self, _: &Fence, _: Duration) -> Result<()> {
            unreachable!()
        }

        async fn inspect(&self, _: &Namespace, _: Duration) -> Vec<Finding> {
            unreachable!()
        }

        async fn erase(&self, _: &Namespace, _: Duration) -> Result<()> {
            unreachable!()
        }
    }

    fn limits<T: Store + ?Sized>(this: &T) -> Limits {
        T::limits(this)
    }

    async fn claim<T: Store + ?Sized>(this: &T, fence: &Fence, limit: Duration) -> Result<Head> {
        send(T::claim(this, fence, limit)).await
    }

    async fn head<T: Store + ?Sized>(this: &T, fence: &Fence, limit: Duration) -> Result<Head> {
        send(T::head(this, fence, limit)).await
    }

    async fn get<T: Store + ?Sized>(
        this: &T,
        view: View<'_>,
        key: &str,
        limit: Duration,
    ) -> Result<Option<Value>> {
        send(T::get(this, view, key, limit)).await
    }

    async fn keys<T: Store + ?Sized>(
        this: &T,
        view: View<'_>,
        range: &KeyRange,
        limit: Duration,
    ) -> Result<Vec<String>> {
        send(T::keys(this, view, range, limit)).await
    }

    async fn write<T: Store + ?Sized>(
        this: &T,
        fence: &Fence,
        write: Write<'_>,
        limit: Duration,
    ) -> Result<Written> {
        send(T::write(this, fence, write, limit)).await
    }

    async fn names<T: Store + ?Sized>(
        this: &T,
        namespace: &Namespace,
        state: &str,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<Name>> {
        send(T::names(this, namespace, state, query, limit)).await
    }

    async fn marks<T: Store + ?Sized>(
        this: &T,
        namespace: &Namespace,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<MarkAge>> {
        send(T::marks(this, namespace, query, limit)).await
    }

    async fn prune<T: Store + ?Sized>(this: &T, fence: &Fence, limit: Duration) -> Result<()> {
        send(T::prune(this, fence, limit)).await
    }

    async fn inspect<T: Store + ?Sized>(
        this: &T,
        namespace: &Namespace,
        limit: Duration,
    ) -> Vec<Finding> {
        send(T::inspect(this, namespace, limit)).await
    }

    async fn erase<T: Store + ?Sized>(
        this: &T,
        namespace: &Namespace,
        limit: Duration,
    ) -> Result<()> {
        send(T::erase(this, namespace, limit)).await
    }

    fn is_store<S: Store + ?Sized>(this: Arc<S>) -> impl Store {
        this
    }
}

mod mark {
    use super::*;

    fn fields(this: Mark) {
        let Mark { writer, owner, reader, .. } = this;
        exactly::<u64>(writer);
        exactly::<Option<Owner>>(owner);
        exactly::<u64>(reader);
    }

    fn traits(
        this: Mark,
    ) -> impl Clone
    + Copy
    + Debug
    + Default
    + PartialEq
    + Eq
    + Hash
    + Send
    + Sync
    + Unpin
    + UnwindSafe
    + RefUnwindSafe {
        this
    }

    fn new(writer: u64, owner: Option<Owner>, reader: u64) -> Mark {
        Mark::new(writer, owner, reader)
    }

    fn floor(highest_pruned: u64) -> Mark {
        Mark::floor(highest_pruned)
    }

    fn highest(this: Mark) -> u64 {
        Mark::highest(this)
    }

    fn claim(this: Mark, fence: &Fence) -> Result<Mark> {
        Mark::claim(this, fence)
    }

    fn admit(this: Mark, fence: &Fence) -> Result<()> {
        Mark::admit(this, fence)
    }

    fn admit_write(this: Mark, fence: &Fence) -> Result<()> {
        Mark::admit_write(this, fence)
    }
}

mod sql_store {
    use super::*;

    use super::store::Minimal;
    use crate::OnlySend;

    fn supertraits(this: impl SqlStore) -> impl Store {
        this
    }

    pub struct Transaction(OnlySend);

    impl std::ops::Deref for Transaction {
        type Target = OnlySend;

        fn deref(&self) -> &OnlySend {
            &self.0
        }
    }

    impl DerefMut for Transaction {
        fn deref_mut(&mut self) -> &mut OnlySend {
            &mut self.0
        }
    }

    #[async_trait]
    impl SqlStore for Minimal {
        type Transaction = Transaction;
        type Connection = OnlySend;

        async fn begin(&self, _: &Fence, _: Duration) -> Result<Self::Transaction> {
            unreachable!()
        }

        async fn enter(&self, _: &mut Self::Connection, _: &Fence, _: Duration) -> Result<()> {
            unreachable!()
        }

        async fn commit_with(&self, _: Self::Transaction, _: &Fence, _: &Batch) -> Result<()> {
            unreachable!()
        }
    }

    fn transaction_type<T: SqlStore>(
        value: T::Transaction,
    ) -> impl DerefMut<Target = T::Connection> + Send + 'static {
        value
    }

    fn connection_type<T: SqlStore>(value: T::Connection) -> impl Send {
        value
    }

    async fn begin<T: SqlStore>(
        this: &T,
        fence: &Fence,
        limit: Duration,
    ) -> Result<T::Transaction> {
        send(T::begin(this, fence, limit)).await
    }

    async fn enter<T: SqlStore>(
        this: &T,
        connection: &mut T::Connection,
        fence: &Fence,
        limit: Duration,
    ) -> Result<()> {
        send(T::enter(this, connection, fence, limit)).await
    }

    async fn commit_with<T: SqlStore>(
        this: &T,
        transaction: T::Transaction,
        fence: &Fence,
        batch: &Batch,
    ) -> Result<()> {
        send(T::commit_with(this, transaction, fence, batch)).await
    }
}

mod head {
    use super::*;

    fn fields(this: Head) {
        let Head { version, receipts, .. } = this;
        exactly::<u64>(version);
        exactly::<Vec<u8>>(receipts);
    }

    fn traits(
        this: Head,
    ) -> impl Clone + Debug + Default + PartialEq + Eq + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe
    {
        this
    }

    fn new(version: u64, receipts: Vec<u8>) -> Head {
        Head::new(version, receipts)
    }
}

mod limits {
    use super::*;

    fn fields(this: Limits) {
        let Limits { value_bytes, operations, .. } = this;
        exactly::<usize>(value_bytes);
        exactly::<usize>(operations);
    }

    fn traits(
        this: Limits,
    ) -> impl Clone
    + Copy
    + Debug
    + PartialEq
    + Eq
    + Default
    + Send
    + Sync
    + Unpin
    + UnwindSafe
    + RefUnwindSafe {
        this
    }

    fn new(value_bytes: usize, operations: usize) -> Limits {
        Limits::new(value_bytes, operations)
    }
}

mod mark_age {
    use super::*;

    fn fields(this: MarkAge) {
        let MarkAge { name, claimed_at, .. } = this;
        exactly::<Name>(name);
        exactly::<SystemTime>(claimed_at);
    }

    fn traits(
        this: MarkAge,
    ) -> impl Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {
        this
    }

    fn new(name: Name, claimed_at_ms: u64) -> MarkAge {
        MarkAge::new(name, claimed_at_ms)
    }

    fn now_ms() -> u64 {
        MarkAge::now_ms()
    }
}

mod view {
    use super::*;

    fn traits<'a>(
        this: View<'a>,
    ) -> impl Clone + Copy + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {
        this
    }

    fn fenced<'a>(fence: &'a Fence) -> View<'a> {
        View::<'a>::fenced(fence)
    }

    fn unfenced<'a>(namespace: &'a Namespace, name: &'a Name) -> View<'a> {
        View::<'a>::unfenced(namespace, name)
    }

    fn namespace<'a>(this: View<'a>) -> &'a Namespace {
        exactly::<&'a Namespace>(View::<'a>::namespace(this))
    }

    fn name<'a>(this: View<'a>) -> &'a Name {
        exactly::<&'a Name>(View::<'a>::name(this))
    }

    fn fence<'a>(this: View<'a>) -> Option<&'a Fence> {
        View::<'a>::fence(this)
    }
}

mod write {
    use super::*;

    fn fields<'a>(this: Write<'a>) {
        let Write { batch, follows, receipts, .. } = this;
        exactly::<&'a Batch>(batch);
        exactly::<u64>(follows);
        exactly::<&'a [u8]>(receipts);
    }

    fn traits<'a>(this: Write<'a>) -> impl Clone + Copy + Debug + Send + Sync + Unpin {
        this
    }

    fn new<'a>(batch: &'a Batch, follows: u64, receipts: &'a [u8]) -> Write<'a> {
        Write::<'a>::new(batch, follows, receipts)
    }
}

mod written {
    use super::*;

    fn variants(this: Written) {
        match this {
            Written::Applied(value) => {
                exactly::<Version>(value);
            }
            Written::Moved(value) => {
                exactly::<Head>(value);
            }
            Written::Conflict => {}
            _ => {}
        }
    }

    fn traits(
        this: Written,
    ) -> impl Clone + Debug + PartialEq + Eq + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe
    {
        this
    }
}

mod key_range {
    use super::*;

    fn fields(this: KeyRange) {
        let KeyRange { start, end, limit, .. } = this;
        exactly::<String>(start);
        exactly::<Option<String>>(end);
        exactly::<usize>(limit);
    }

    fn traits(
        this: KeyRange,
    ) -> impl Clone + Debug + PartialEq + Eq + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe
    {
        this
    }

    fn contains(this: &KeyRange, key: &str) -> bool {
        KeyRange::contains(this, key)
    }
}
