//! Elections, and several locks at once.

use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::time::Duration;

use leasehold::{
    Acquire, AcquireAll, Election, Error, FencedAll, Guard, Guards, Leader, LeaderChanges,
    ReadOnly, ReadWrite, Result, Store, Token,
};

use crate::{exactly, send};

mod election {
    use super::*;

    fn traits(this: Election) -> impl Clone + Debug + Send + Sync + Unpin {
        this
    }

    fn ttl(this: Election, ttl: Duration) -> Election {
        Election::ttl(this, ttl)
    }

    fn campaign(this: &Election, value: impl AsRef<str>) -> Acquire {
        Election::campaign(this, value)
    }

    async fn leader(this: &Election) -> Result<Option<Leader>> {
        send(Election::leader(this)).await
    }

    fn observe(this: &Election) -> LeaderChanges {
        Election::observe(this)
    }

    async fn lead<T, F: Future<Output = T>>(
        this: &Election,
        value: impl AsRef<str>,
        work: impl FnMut(Guard) -> F,
    ) -> Result<T> {
        Election::lead::<T, F>(this, value, work).await
    }

    fn lead_is_send<T: Send, F: Future<Output = T> + Send>(
        this: &Election,
        value: impl AsRef<str> + Send,
        work: impl FnMut(Guard) -> F + Send,
    ) {
        send(Election::lead::<T, F>(this, value, work));
    }
}

mod leader {
    use super::*;

    fn fields(this: Leader) {
        let Leader { value, token, .. } = this;
        exactly::<String>(value);
        exactly::<Token>(token);
    }

    fn traits(
        this: Leader,
    ) -> impl Clone + Debug + PartialEq + Eq + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe
    {
        this
    }
}

mod leader_changes {
    use super::*;

    fn traits(
        this: LeaderChanges,
    ) -> impl futures_core::Stream<Item = Result<Option<Leader>, Error>> + Debug + Send + Unpin
    {
        this
    }

    async fn changed(this: &mut LeaderChanges) -> Result<Option<Leader>> {
        send(LeaderChanges::changed(this)).await
    }
}

mod acquire_all {
    use super::*;

    fn default_parameter(this: AcquireAll) -> AcquireAll<ReadWrite> {
        this
    }

    fn traits<A>(this: AcquireAll<A>) -> impl Send + Sync + Unpin {
        this
    }

    fn is_clone<A: Clone>(this: AcquireAll<A>) -> impl Clone {
        this
    }

    fn is_debug<A: Debug>(this: AcquireAll<A>) -> impl Debug {
        this
    }

    fn is_into_future<A: 'static>(
        this: AcquireAll<A>,
    ) -> impl IntoFuture<
        Output = Result<Guards, Error>,
        IntoFuture = Pin<Box<dyn Future<Output = Result<Guards, Error>> + Send>>,
    > {
        this
    }

    fn shared(this: AcquireAll) -> AcquireAll<ReadOnly> {
        AcquireAll::shared(this)
    }

    fn ttl<A>(this: AcquireAll<A>, ttl: Duration) -> AcquireAll<A> {
        AcquireAll::<A>::ttl(this, ttl)
    }

    fn wait<A>(this: AcquireAll<A>, limit: Duration) -> AcquireAll<A> {
        AcquireAll::<A>::wait(this, limit)
    }

    fn max_hold<A>(this: AcquireAll<A>, limit: Duration) -> AcquireAll<A> {
        AcquireAll::<A>::max_hold(this, limit)
    }

    fn label<A>(this: AcquireAll<A>, label: impl AsRef<str>) -> AcquireAll<A> {
        AcquireAll::<A>::label(this, label)
    }

    async fn claim<A, S: Store + Clone>(this: AcquireAll<A>, store: &S) -> Result<FencedAll<S, A>> {
        send(AcquireAll::<A>::claim::<S>(this, store)).await
    }
}

mod guards {
    use super::*;

    fn traits(this: Guards) -> impl Clone + Debug + Send + Sync + Unpin {
        this
    }

    fn get<'s>(this: &'s Guards, name: &str) -> Option<&'s Guard> {
        Guards::get(this, name)
    }

    fn iter(this: &Guards) -> impl ExactSizeIterator<Item = &Guard> + Send {
        Guards::iter(this)
    }

    fn check(this: &Guards) -> Result<()> {
        Guards::check(this)
    }

    async fn lost(this: &Guards) -> Error {
        send(Guards::lost(this)).await
    }

    async fn run<T>(this: &Guards, work: impl Future<Output = T>) -> Result<T> {
        Guards::run::<T>(this, work).await
    }

    fn run_is_send<T>(this: &Guards, work: impl Future<Output = T> + Send) {
        send(Guards::run::<T>(this, work));
    }

    async fn claim<S: Store + Clone>(this: &Guards, store: &S) -> Result<FencedAll<S>> {
        send(Guards::claim::<S>(this, store)).await
    }

    async fn claim_read_only<S: Store + Clone>(
        this: &Guards,
        store: &S,
    ) -> Result<FencedAll<S, ReadOnly>> {
        send(Guards::claim_read_only::<S>(this, store)).await
    }

    async fn release(this: &Guards) -> Result<()> {
        send(Guards::release(this)).await
    }
}
