//! Creating, inspecting and working on tasks.

use std::fmt::{Debug, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::{Duration, SystemTime};

use leasehold::{
    Acquire, IdempotencyKey, Json, Locks, Name, Page, Prune, Pruned, Query, Result, Resume,
    StepInfo, StepState, Store, Task, TaskInfo, TaskStatus, Tasks, Worker,
};
use serde::Serialize;

use crate::{exactly, send};

mod prune {
    use super::*;

    fn traits(
        this: Prune,
    ) -> impl Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {
        this
    }

    fn older_than(age: Duration) -> Prune {
        Prune::older_than(age)
    }

    fn prefix(this: Prune, prefix: impl Into<String>) -> Prune {
        Prune::prefix(this, prefix)
    }

    fn marks(this: Prune, marks: bool) -> Prune {
        Prune::marks(this, marks)
    }
}

mod pruned {
    use super::*;

    fn fields(this: Pruned) {
        let Pruned { tasks, marks, .. } = this;
        exactly::<u64>(tasks);
        exactly::<u64>(marks);
    }

    fn traits(
        this: Pruned,
    ) -> impl Clone
    + Copy
    + Debug
    + Default
    + PartialEq
    + Eq
    + Send
    + Sync
    + Unpin
    + UnwindSafe
    + RefUnwindSafe {
        this
    }
}

mod resume {
    use super::*;

    fn variants<S>(this: Resume<S>) {
        match this {
            Resume::Running(value) => {
                exactly::<Task<S>>(value);
            }
            Resume::Finished(value) => {
                exactly::<Json>(value);
            }
            Resume::Failed(value) => {
                exactly::<String>(value);
            }
            Resume::Cancelled => {}
            Resume::Suspended(value) => {
                exactly::<Option<SystemTime>>(value);
            }
            Resume::Parked => {}
            _ => {}
        }
    }

    fn traits<S: Sync + Send>(this: Resume<S>) -> impl Send + Sync {
        this
    }

    fn is_unpin<S>(this: Resume<S>) -> impl Unpin {
        this
    }

    fn is_debug<S: Store>(this: Resume<S>) -> impl Debug {
        this
    }
}

mod step_info {
    use super::*;

    fn fields(this: StepInfo) {
        let StepInfo { name, state, key, attempted_at, .. } = this;
        exactly::<String>(name);
        exactly::<StepState>(state);
        exactly::<IdempotencyKey>(key);
        exactly::<SystemTime>(attempted_at);
    }

    fn traits(
        this: StepInfo,
    ) -> impl Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {
        this
    }
}

mod step_state {
    use super::*;

    fn variants(this: StepState) {
        match this {
            StepState::Running => {}
            StepState::Unknown => {}
            StepState::Applied(value) => {
                exactly::<Json>(value);
            }
            StepState::Failed(value) => {
                exactly::<String>(value);
            }
            _ => {}
        }
    }

    fn traits(
        this: StepState,
    ) -> impl Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {
        this
    }
}

mod task_info {
    use super::*;

    fn fields(this: TaskInfo) {
        let TaskInfo { name, status, unclean_ends, updated_at, unknown, .. } = this;
        exactly::<Name>(name);
        exactly::<TaskStatus>(status);
        exactly::<u32>(unclean_ends);
        exactly::<SystemTime>(updated_at);
        exactly::<Vec<StepInfo>>(unknown);
    }

    fn traits(
        this: TaskInfo,
    ) -> impl Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {
        this
    }
}

mod task_status {
    use super::*;

    fn variants(this: TaskStatus) {
        match this {
            TaskStatus::Runnable => {}
            TaskStatus::Running => {}
            TaskStatus::Suspended(value) => {
                exactly::<Option<SystemTime>>(value);
            }
            TaskStatus::Parked => {}
            TaskStatus::Finished => {}
            TaskStatus::Failed(value) => {
                exactly::<String>(value);
            }
            TaskStatus::Cancelled => {}
            _ => {}
        }
    }

    fn traits(
        this: TaskStatus,
    ) -> impl Clone + Debug + PartialEq + Eq + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe
    {
        this
    }
}

mod tasks {
    use super::*;

    fn is_send<S: Send>(this: Tasks<S>) -> impl Send {
        this
    }

    fn is_sync<S: Sync>(this: Tasks<S>) -> impl Sync {
        this
    }

    fn is_unpin<S: Unpin>(this: Tasks<S>) -> impl Unpin {
        this
    }

    fn is_clone<S: Clone>(this: Tasks<S>) -> impl Clone {
        this
    }

    fn is_debug<S: Debug>(this: Tasks<S>) -> impl Debug {
        this
    }

    async fn info<S: Store + Clone>(
        this: &Tasks<S>,
        name: impl AsRef<str>,
    ) -> Result<Option<TaskInfo>> {
        Tasks::<S>::info(this, name).await
    }

    fn info_is_send<S: Store + Clone>(this: &Tasks<S>, name: impl AsRef<str> + Send) {
        send(Tasks::<S>::info(this, name));
    }

    async fn result<S: Store + Clone>(
        this: &Tasks<S>,
        name: impl AsRef<str>,
    ) -> Result<Option<Json>> {
        Tasks::<S>::result(this, name).await
    }

    fn result_is_send<S: Store + Clone>(this: &Tasks<S>, name: impl AsRef<str> + Send) {
        send(Tasks::<S>::result(this, name));
    }

    async fn steps<S: Store + Clone>(
        this: &Tasks<S>,
        name: impl AsRef<str>,
        query: &Query,
    ) -> Result<Page<StepInfo>> {
        Tasks::<S>::steps(this, name, query).await
    }

    fn steps_is_send<S: Store + Clone>(
        this: &Tasks<S>,
        name: impl AsRef<str> + Send,
        query: &Query,
    ) {
        send(Tasks::<S>::steps(this, name, query));
    }

    async fn unfinished<S: Store + Clone>(
        this: &Tasks<S>,
        query: &Query,
    ) -> Result<Page<TaskInfo>> {
        send(Tasks::<S>::unfinished(this, query)).await
    }

    async fn all<S: Store + Clone>(this: &Tasks<S>, query: &Query) -> Result<Page<TaskInfo>> {
        send(Tasks::<S>::all(this, query)).await
    }

    async fn with_unknown_outcomes<S: Store + Clone>(
        this: &Tasks<S>,
        query: &Query,
    ) -> Result<Page<TaskInfo>> {
        send(Tasks::<S>::with_unknown_outcomes(this, query)).await
    }

    async fn cancel<S: Store + Clone>(this: &Tasks<S>, name: impl AsRef<str>) -> Result<bool> {
        Tasks::<S>::cancel(this, name).await
    }

    fn cancel_is_send<S: Store + Clone>(this: &Tasks<S>, name: impl AsRef<str> + Send) {
        send(Tasks::<S>::cancel(this, name));
    }

    async fn wake<S: Store + Clone>(this: &Tasks<S>, name: impl AsRef<str>) -> Result<bool> {
        Tasks::<S>::wake(this, name).await
    }

    fn wake_is_send<S: Store + Clone>(this: &Tasks<S>, name: impl AsRef<str> + Send) {
        send(Tasks::<S>::wake(this, name));
    }

    async fn retry<S: Store + Clone>(this: &Tasks<S>, name: impl AsRef<str>) -> Result<bool> {
        Tasks::<S>::retry(this, name).await
    }

    fn retry_is_send<S: Store + Clone>(this: &Tasks<S>, name: impl AsRef<str> + Send) {
        send(Tasks::<S>::retry(this, name));
    }

    async fn resolve_applied<S: Store + Clone, T: Serialize + ?Sized>(
        this: &Tasks<S>,
        name: impl AsRef<str>,
        step: &str,
        result: &T,
    ) -> Result<()> {
        Tasks::<S>::resolve_applied::<T>(this, name, step, result).await
    }

    fn resolve_applied_is_send<S, T>(
        this: &Tasks<S>,
        name: impl AsRef<str> + Send,
        step: &str,
        result: &T,
    ) where
        S: Store + Clone,
        T: Serialize + ?Sized + Sync,
    {
        send(Tasks::<S>::resolve_applied::<T>(this, name, step, result));
    }

    async fn resolve_not_applied<S: Store + Clone>(
        this: &Tasks<S>,
        name: impl AsRef<str>,
        step: &str,
    ) -> Result<()> {
        Tasks::<S>::resolve_not_applied(this, name, step).await
    }

    fn resolve_not_applied_is_send<S: Store + Clone>(
        this: &Tasks<S>,
        name: impl AsRef<str> + Send,
        step: &str,
    ) {
        send(Tasks::<S>::resolve_not_applied(this, name, step));
    }

    async fn prune<S: Store + Clone>(this: &Tasks<S>, what: &Prune) -> Result<Pruned> {
        send(Tasks::<S>::prune(this, what)).await
    }

    fn new<S: Store + Clone>(locks: Locks, store: S) -> Tasks<S> {
        Tasks::<S>::new(locks, store)
    }

    fn park_after<S: Store + Clone>(this: Tasks<S>, unclean_ends: u32) -> Tasks<S> {
        Tasks::<S>::park_after(this, unclean_ends)
    }

    async fn create<S: Store + Clone, I: Serialize + ?Sized>(
        this: &Tasks<S>,
        name: impl AsRef<str>,
        input: &I,
    ) -> Result<bool> {
        Tasks::<S>::create::<I>(this, name, input).await
    }

    fn create_is_send<S, I>(this: &Tasks<S>, name: impl AsRef<str> + Send, input: &I)
    where
        S: Store + Clone,
        I: Serialize + ?Sized + Sync,
    {
        send(Tasks::<S>::create::<I>(this, name, input));
    }

    async fn resume<S: Store + Clone>(this: &Tasks<S>, name: impl AsRef<str>) -> Result<Resume<S>> {
        Tasks::<S>::resume(this, name).await
    }

    fn resume_is_send<S: Store + Clone>(this: &Tasks<S>, name: impl AsRef<str> + Send) {
        send(Tasks::<S>::resume(this, name));
    }

    async fn resume_with<S: Store + Clone>(this: &Tasks<S>, lock: Acquire) -> Result<Resume<S>> {
        send(Tasks::<S>::resume_with(this, lock)).await
    }

    fn worker<S: Store + Clone>(this: &Tasks<S>, prefix: impl Into<String>) -> Worker<S> {
        Tasks::<S>::worker(this, prefix)
    }
}

mod worker {
    use super::*;

    fn is_send<S: Send>(this: Worker<S>) -> impl Send {
        this
    }

    fn is_sync<S: Sync>(this: Worker<S>) -> impl Sync {
        this
    }

    fn is_unpin<S: Unpin>(this: Worker<S>) -> impl Unpin {
        this
    }

    fn is_clone<S: Clone>(this: Worker<S>) -> impl Clone {
        this
    }

    fn is_debug<S: Debug>(this: Worker<S>) -> impl Debug {
        this
    }

    fn concurrency<S: Store + Clone>(this: Worker<S>, most: usize) -> Worker<S> {
        Worker::<S>::concurrency(this, most)
    }

    fn sweep_every<S: Store + Clone>(this: Worker<S>, pause: Duration) -> Worker<S> {
        Worker::<S>::sweep_every(this, pause)
    }

    fn grace<S: Store + Clone>(this: Worker<S>, grace: Duration) -> Worker<S> {
        Worker::<S>::grace(this, grace)
    }

    async fn run<S, H, F, E>(
        this: Worker<S>,
        shutdown: impl Future<Output = ()>,
        handler: H,
    ) -> Result<()>
    where
        S: Store + Clone,
        H: Fn(Task<S>) -> F + Send + Sync + 'static,
        F: Future<Output = Result<(), E>> + Send,
        E: Display,
    {
        Worker::<S>::run::<H, F, E>(this, shutdown, handler).await
    }

    fn run_is_send<S, H, F, E>(
        this: Worker<S>,
        shutdown: impl Future<Output = ()> + Send,
        handler: H,
    ) where
        S: Store + Clone,
        H: Fn(Task<S>) -> F + Send + Sync + 'static,
        F: Future<Output = Result<(), E>> + Send,
        E: Display,
    {
        send(Worker::<S>::run::<H, F, E>(this, shutdown, handler));
    }
}
