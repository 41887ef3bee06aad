//! A running task and its steps.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::{Duration, SystemTime};

use leasehold::adapter::SqlStore;
use leasehold::{Fenced, IdempotencyKey, Json, Name, Result, Step, StepError, Store, Task};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{exactly, send};

mod idempotency_key {
    use super::*;

    fn traits(
        this: IdempotencyKey,
    ) -> impl Clone
    + Copy
    + Debug
    + PartialEq
    + Eq
    + Hash
    + Serialize
    + Display
    + Send
    + Sync
    + Unpin
    + UnwindSafe
    + RefUnwindSafe {
        this
    }
}

mod json {
    use super::*;

    fn traits(
        this: Json,
    ) -> impl Clone
    + Serialize
    + for<'de> Deserialize<'de>
    + Debug
    + Send
    + Sync
    + Unpin
    + UnwindSafe
    + RefUnwindSafe {
        this
    }

    fn as_str(this: &Json) -> &str {
        exactly::<&str>(Json::as_str(this))
    }

    fn parse<T: DeserializeOwned>(this: &Json) -> Result<T> {
        Json::parse::<T>(this)
    }
}

mod step {
    use super::*;

    fn traits<'a, S: Sync + Send>(this: Step<'a, S>) -> impl Send + Sync {
        this
    }

    fn more_traits<'a, S>(this: Step<'a, S>) -> impl Debug + Unpin {
        this
    }

    fn rerun<'a, S: Store>(this: Step<'a, S>) -> Step<'a, S> {
        Step::<'a, S>::rerun(this)
    }

    fn rerun_within<'a, S: Store>(this: Step<'a, S>, limit: Duration) -> Step<'a, S> {
        Step::<'a, S>::rerun_within(this, limit)
    }

    async fn run<'a, S, T, E, F>(
        this: Step<'a, S>,
        effect: impl FnOnce(IdempotencyKey) -> F,
    ) -> Result<T>
    where
        S: Store,
        T: Serialize + DeserializeOwned,
        E: Into<StepError>,
        F: Future<Output = Result<T, E>>,
    {
        Step::<'a, S>::run::<T, E, F>(this, effect).await
    }

    fn run_is_send<'a, S, T, E, F>(
        this: Step<'a, S>,
        effect: impl FnOnce(IdempotencyKey) -> F + Send,
    ) where
        S: Store,
        T: Serialize + DeserializeOwned + Send,
        E: Into<StepError>,
        F: Future<Output = Result<T, E>> + Send,
    {
        send(Step::<'a, S>::run::<T, E, F>(this, effect));
    }

    async fn run_or_ask<'a, S, T, E, F, AskError, Asking>(
        this: Step<'a, S>,
        effect: impl FnOnce(IdempotencyKey) -> F,
        ask: impl FnOnce(IdempotencyKey) -> Asking,
    ) -> Result<T>
    where
        S: Store,
        T: Serialize + DeserializeOwned,
        E: Into<StepError>,
        F: Future<Output = Result<T, E>>,
        AskError: Into<StepError>,
        Asking: Future<Output = Result<Option<T>, AskError>>,
    {
        Step::<'a, S>::run_or_ask::<T, E, F, AskError, Asking>(this, effect, ask).await
    }

    fn run_or_ask_is_send<'a, S, T, E, F, AskError, Asking>(
        this: Step<'a, S>,
        effect: impl FnOnce(IdempotencyKey) -> F + Send,
        ask: impl FnOnce(IdempotencyKey) -> Asking + Send,
    ) where
        S: Store,
        T: Serialize + DeserializeOwned + Send,
        E: Into<StepError>,
        F: Future<Output = Result<T, E>> + Send,
        AskError: Into<StepError>,
        Asking: Future<Output = Result<Option<T>, AskError>> + Send,
    {
        send(Step::<'a, S>::run_or_ask::<T, E, F, AskError, Asking>(this, effect, ask));
    }

    async fn transact<S, T, E>(
        this: Step<'_, S>,
        work: impl AsyncFnOnce(&mut S::Connection) -> Result<T, E>,
    ) -> Result<T>
    where
        S: SqlStore,
        T: Serialize + DeserializeOwned,
        E: Into<StepError>,
    {
        Step::<'_, S>::transact::<T, E>(this, work).await
    }

    /// No bound can say that an async closure's future is `Send`, so this one is concrete.
    fn transact_is_send<S: SqlStore>(this: Step<'_, S>) {
        send(this.transact(async |_| Ok::<u8, StepError>(0)));
    }
}

mod step_error {
    use super::*;

    fn traits(this: StepError) -> impl Debug + Send + Sync + Unpin {
        this
    }

    fn is_from<E>(this: StepError) -> impl From<E>
    where
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        this
    }

    fn failed(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> StepError {
        StepError::failed(cause)
    }

    fn not_applied(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> StepError {
        StepError::not_applied(cause)
    }
}

mod task {
    use super::*;

    fn traits<S: Sync + Send>(this: Task<S>) -> impl Send + Sync {
        this
    }

    fn more_traits<S>(this: Task<S>) -> impl Clone + Unpin {
        this
    }

    fn is_debug<S: Store>(this: Task<S>) -> impl Debug {
        this
    }

    async fn attach<S: Store>(data: Fenced<S>) -> Result<Task<S>> {
        send(Task::<S>::attach(data)).await
    }

    fn name<S: Store>(this: &Task<S>) -> &Name {
        exactly::<&Name>(Task::<S>::name(this))
    }

    fn data<S: Store>(this: &Task<S>) -> &Fenced<S> {
        exactly::<&Fenced<S>>(Task::<S>::data(this))
    }

    fn input<S: Store, T: DeserializeOwned>(this: &Task<S>) -> Result<T> {
        Task::<S>::input::<T>(this)
    }

    fn state<S: Store, T: DeserializeOwned>(this: &Task<S>) -> Result<Option<T>> {
        Task::<S>::state::<T>(this)
    }

    fn was_woken<S: Store>(this: &Task<S>) -> bool {
        Task::<S>::was_woken(this)
    }

    fn step<'s, S: Store, I: Serialize + ?Sized>(
        this: &'s Task<S>,
        name: impl Into<String>,
        input: &I,
    ) -> Step<'s, S> {
        Task::<S>::step::<I>(this, name, input)
    }

    async fn checkpoint<S: Store, T: Serialize + ?Sized>(this: &Task<S>, state: &T) -> Result<()> {
        Task::<S>::checkpoint::<T>(this, state).await
    }

    fn checkpoint_is_send<S: Store, T: Serialize + ?Sized + Sync>(this: &Task<S>, state: &T) {
        send(Task::<S>::checkpoint::<T>(this, state));
    }

    async fn finish<S: Store, T: Serialize + ?Sized>(this: &Task<S>, result: &T) -> Result<()> {
        Task::<S>::finish::<T>(this, result).await
    }

    fn finish_is_send<S: Store, T: Serialize + ?Sized + Sync>(this: &Task<S>, result: &T) {
        send(Task::<S>::finish::<T>(this, result));
    }

    async fn fail<S: Store>(this: &Task<S>, reason: impl Display) -> Result<()> {
        Task::<S>::fail(this, reason).await
    }

    fn fail_is_send<S: Store>(this: &Task<S>, reason: impl Display + Send) {
        send(Task::<S>::fail(this, reason));
    }

    async fn suspend<S: Store, T: Serialize + ?Sized>(this: &Task<S>, state: &T) -> Result<()> {
        Task::<S>::suspend::<T>(this, state).await
    }

    fn suspend_is_send<S: Store, T: Serialize + ?Sized + Sync>(this: &Task<S>, state: &T) {
        send(Task::<S>::suspend::<T>(this, state));
    }

    async fn suspend_until<S: Store, T: Serialize + ?Sized>(
        this: &Task<S>,
        state: &T,
        time: SystemTime,
    ) -> Result<()> {
        Task::<S>::suspend_until::<T>(this, state, time).await
    }

    fn suspend_until_is_send<S: Store, T: Serialize + ?Sized + Sync>(
        this: &Task<S>,
        state: &T,
        time: SystemTime,
    ) {
        send(Task::<S>::suspend_until::<T>(this, state, time));
    }

    async fn release<S: Store>(this: &Task<S>) -> Result<()> {
        send(Task::<S>::release(this)).await
    }

    async fn abandon<S: Store>(this: &Task<S>) -> Result<()> {
        send(Task::<S>::abandon(this)).await
    }

    async fn run<S: Store, T>(this: &Task<S>, work: impl Future<Output = T>) -> Result<T> {
        Task::<S>::run::<T>(this, work).await
    }

    fn run_is_send<S: Store, T: Send>(this: &Task<S>, work: impl Future<Output = T> + Send) {
        send(Task::<S>::run::<T>(this, work));
    }

    async fn stopping<S: Store>(this: &Task<S>) {
        send(Task::<S>::stopping(this)).await
    }
}
