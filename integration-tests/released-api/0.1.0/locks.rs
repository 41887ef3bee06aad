//! The client, its requests and its guards.

use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::time::Duration;

use leasehold::adapter::Finding;
use leasehold::{
    Acquire, AcquireAll, Backend, Election, Error, Fence, Fenced, Guard, Holder, LockStatus, Locks,
    LocksBuilder, Mode, Name, Namespace, Page, Query, ReadOnly, ReadWrite, Result, Revoked, Store,
    Token, Unfenced,
};

use crate::{exactly, send};

mod acquire {
    use super::*;

    fn default_parameter(this: Acquire) -> Acquire<ReadWrite> {
        this
    }

    fn traits<A>(this: Acquire<A>) -> impl Debug + Send + Sync + Unpin {
        this
    }

    fn is_clone<A: Clone>(this: Acquire<A>) -> impl Clone {
        this
    }

    fn is_into_future<A: 'static>(
        this: Acquire<A>,
    ) -> impl IntoFuture<
        Output = Result<Guard, Error>,
        IntoFuture = Pin<Box<dyn Future<Output = Result<Guard, Error>> + Send>>,
    > {
        this
    }

    fn shared(this: Acquire) -> Acquire<ReadOnly> {
        Acquire::shared(this)
    }

    fn permits(this: Acquire, permits: u32) -> Acquire {
        Acquire::permits(this, permits)
    }

    fn ttl<A>(this: Acquire<A>, ttl: Duration) -> Acquire<A> {
        Acquire::<A>::ttl(this, ttl)
    }

    fn wait<A>(this: Acquire<A>, limit: Duration) -> Acquire<A> {
        Acquire::<A>::wait(this, limit)
    }

    fn max_hold<A>(this: Acquire<A>, limit: Duration) -> Acquire<A> {
        Acquire::<A>::max_hold(this, limit)
    }

    fn label<A>(this: Acquire<A>, label: impl AsRef<str>) -> Acquire<A> {
        Acquire::<A>::label(this, label)
    }

    async fn claim<A, S: Store + Clone>(this: Acquire<A>, store: &S) -> Result<Fenced<S, A>> {
        send(Acquire::<A>::claim::<S>(this, store)).await
    }
}

mod guard {
    use super::*;

    fn traits(this: Guard) -> impl Clone + Debug + Send + Sync + Unpin {
        this
    }

    fn name(this: &Guard) -> &Name {
        exactly::<&Name>(Guard::name(this))
    }

    fn permit(this: &Guard) -> Option<u32> {
        Guard::permit(this)
    }

    fn token(this: &Guard) -> Token {
        Guard::token(this)
    }

    fn fence(this: &Guard) -> &Fence {
        exactly::<&Fence>(Guard::fence(this))
    }

    fn ttl(this: &Guard) -> Duration {
        Guard::ttl(this)
    }

    fn remaining(this: &Guard) -> Duration {
        Guard::remaining(this)
    }

    fn is_held(this: &Guard) -> bool {
        Guard::is_held(this)
    }

    fn check(this: &Guard) -> Result<()> {
        Guard::check(this)
    }

    async fn lost(this: &Guard) -> Error {
        send(Guard::lost(this)).await
    }

    async fn run<T>(this: &Guard, work: impl Future<Output = T>) -> Result<T> {
        Guard::run::<T>(this, work).await
    }

    fn run_is_send<T>(this: &Guard, work: impl Future<Output = T> + Send) {
        send(Guard::run::<T>(this, work));
    }

    async fn claim<S: Store + Clone>(this: &Guard, store: &S) -> Result<Fenced<S>> {
        send(Guard::claim::<S>(this, store)).await
    }

    async fn claim_read_only<S: Store + Clone>(
        this: &Guard,
        store: &S,
    ) -> Result<Fenced<S, ReadOnly>> {
        send(Guard::claim_read_only::<S>(this, store)).await
    }

    async fn give_way(this: &Guard, refusal: Error) -> Result<()> {
        send(Guard::give_way(this, refusal)).await
    }

    async fn release(this: &Guard) -> Result<()> {
        send(Guard::release(this)).await
    }
}

mod locks {
    use super::*;

    fn traits(this: Locks) -> impl Clone + Debug + Send + Sync + Unpin {
        this
    }

    fn new(backend: impl Backend) -> Locks {
        Locks::new(backend)
    }

    fn builder(backend: impl Backend) -> LocksBuilder {
        Locks::builder(backend)
    }

    fn lock(this: &Locks, name: impl AsRef<str>) -> Acquire {
        Locks::lock(this, name)
    }

    fn lock_all(this: &Locks, names: impl IntoIterator<Item = impl AsRef<str>>) -> AcquireAll {
        Locks::lock_all(this, names)
    }

    fn election(this: &Locks, name: impl Into<String>) -> Election {
        Locks::election(this, name)
    }

    fn unfenced<S: Store + Clone>(
        this: &Locks,
        name: impl AsRef<str>,
        store: &S,
    ) -> Result<Unfenced<S>> {
        Locks::unfenced::<S>(this, name, store)
    }

    fn namespace(this: &Locks) -> &Namespace {
        exactly::<&Namespace>(Locks::namespace(this))
    }

    fn timeout(this: &Locks) -> Duration {
        Locks::timeout(this)
    }

    async fn status(this: &Locks, name: impl AsRef<str>) -> Result<Option<LockStatus>> {
        Locks::status(this, name).await
    }

    fn status_is_send(this: &Locks, name: impl AsRef<str> + Send) {
        send(Locks::status(this, name));
    }

    async fn list(this: &Locks, query: &Query) -> Result<Page<LockStatus>> {
        send(Locks::list(this, query)).await
    }

    async fn raise_floor(this: &Locks, name: &Name, floor: Token) -> Result<()> {
        send(Locks::raise_floor(this, name, floor)).await
    }

    async fn inspect(this: &Locks) -> Vec<Finding> {
        send(Locks::inspect(this)).await
    }

    async fn flush(this: &Locks) -> Result<()> {
        send(Locks::flush(this)).await
    }

    async fn shutdown(this: &Locks) -> Result<()> {
        send(Locks::shutdown(this)).await
    }

    async fn revoke(this: &Locks, name: impl AsRef<str>, token: Token) -> Result<bool> {
        Locks::revoke(this, name, token).await
    }

    fn revoke_is_send(this: &Locks, name: impl AsRef<str> + Send, token: Token) {
        send(Locks::revoke(this, name, token));
    }

    async fn revoke_and_fence<S: Store + Clone>(
        this: &Locks,
        name: impl AsRef<str>,
        token: Token,
        store: &S,
    ) -> Result<Revoked> {
        Locks::revoke_and_fence::<S>(this, name, token, store).await
    }

    fn revoke_and_fence_is_send<S: Store + Clone>(
        this: &Locks,
        name: impl AsRef<str> + Send,
        token: Token,
        store: &S,
    ) {
        send(Locks::revoke_and_fence::<S>(this, name, token, store));
    }
}

mod locks_builder {
    use super::*;

    fn traits(this: LocksBuilder) -> impl Debug + Send + Sync + Unpin {
        this
    }

    fn namespace(this: LocksBuilder, namespace: impl AsRef<str>) -> LocksBuilder {
        LocksBuilder::namespace(this, namespace)
    }

    fn lock_prefix(this: LocksBuilder, prefix: impl Into<String>) -> LocksBuilder {
        LocksBuilder::lock_prefix(this, prefix)
    }

    fn timeout(this: LocksBuilder, timeout: Duration) -> LocksBuilder {
        LocksBuilder::timeout(this, timeout)
    }

    fn ttl(this: LocksBuilder, ttl: Duration) -> LocksBuilder {
        LocksBuilder::ttl(this, ttl)
    }

    fn label(this: LocksBuilder, label: impl Into<String>) -> LocksBuilder {
        LocksBuilder::label(this, label)
    }

    fn build(this: LocksBuilder) -> Result<Locks> {
        LocksBuilder::build(this)
    }
}

mod revoked {
    use super::*;

    fn variants(this: Revoked) {
        match this {
            Revoked::NotHeld => {}
            Revoked::Fenced => {}
            Revoked::LeaseOnly => {}
            _ => {}
        }
    }

    fn traits(
        this: Revoked,
    ) -> impl Clone + Copy + Debug + PartialEq + Eq + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe
    {
        this
    }
}

mod holder {
    use super::*;

    fn fields(this: Holder) {
        let Holder { mode, token, label, remaining, permit, .. } = this;
        exactly::<Mode>(mode);
        exactly::<Option<Token>>(token);
        exactly::<Option<String>>(label);
        exactly::<Option<Duration>>(remaining);
        exactly::<Option<u32>>(permit);
    }

    fn traits(
        this: Holder,
    ) -> impl Clone + Debug + PartialEq + Eq + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe
    {
        this
    }

    fn new(mode: Mode, token: Token, label: impl Into<String>, remaining: Duration) -> Holder {
        Holder::new(mode, token, label, remaining)
    }

    fn foreign(remaining: Option<Duration>) -> Holder {
        Holder::foreign(remaining)
    }
}

mod lock_status {
    use super::*;

    fn fields(this: LockStatus) {
        let LockStatus { name, holders, waiters, .. } = this;
        exactly::<Name>(name);
        exactly::<Vec<Holder>>(holders);
        exactly::<usize>(waiters);
    }

    fn traits(
        this: LockStatus,
    ) -> impl Clone + Debug + PartialEq + Eq + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe
    {
        this
    }

    fn new(name: Name, holders: Vec<Holder>, waiters: usize) -> LockStatus {
        LockStatus::new(name, holders, waiters)
    }
}
