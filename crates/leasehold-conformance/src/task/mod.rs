//! The cases of tasks on a store, a file per topic. Leases come from the memory backend.

mod breakpoint;
pub mod interruptions;
pub mod life;
pub mod messages;
pub mod outcomes;
mod remote;
pub mod removal;

use std::sync::Arc;
use std::time::Duration;

use leasehold::{
    ErrorKind, Locks, MemoryBackend, Result, Resume, Store, Task, TaskInfo, TaskStatus, Tasks,
};

use self::breakpoint::Breakpoint;
use self::remote::Remote;
use crate::fault::Faulty;
use crate::support::{fails_with, random_namespace};

/// No case lasts until a renewal, so an old holder learns nothing and only the store can stop it.
const TTL: Duration = Duration::from_secs(3600);
/// A write that is held back must not time out meanwhile.
const HELD_BACK_TIMEOUT: Duration = Duration::from_secs(100);

pub(crate) type AnyStore = Arc<dyn Store>;

/// Tasks in a namespace that nobody else uses.
pub struct Setup {
    backend: MemoryBackend,
    locks: Locks,
    store: AnyStore,
    tasks: Tasks<AnyStore>,
}

impl Setup {
    pub fn new(store: impl Store) -> Self {
        let (backend, store): (_, AnyStore) = (MemoryBackend::new(), Arc::new(store));
        let builder = Locks::builder(backend.clone()).namespace(random_namespace().as_str());
        let locks = builder.ttl(TTL).timeout(HELD_BACK_TIMEOUT).build().unwrap();
        Self { tasks: Tasks::new(locks.clone(), Arc::clone(&store)), backend, locks, store }
    }

    /// The same tasks, for a holder whose writes pass through `breakpoint`.
    fn behind(&self, breakpoint: &Breakpoint) -> Tasks<AnyStore> {
        let store = Faulty::new(Arc::clone(&self.store), breakpoint.clone());
        Tasks::new(self.locks.clone(), Arc::new(store.without_optional_methods()))
    }

    async fn start(&self, name: &str) -> Task<AnyStore> {
        running(self.tasks.resume(name).await)
    }

    async fn info(&self, name: &str) -> TaskInfo {
        self.tasks.info(name).await.unwrap().unwrap()
    }

    async fn status(&self, name: &str) -> TaskStatus {
        self.info(name).await.status
    }

    async fn unknown_steps(&self, name: &str) -> Vec<String> {
        self.info(name).await.unknown.into_iter().map(|step| step.name).collect()
    }

    async fn is_held(&self, name: &str) -> bool {
        self.locks.status(name).await.unwrap().is_some()
    }

    fn kill(&self, task: Task<AnyStore>) {
        assert!(self.backend.expire(task.name().as_str()));
    }
}

#[track_caller]
fn running(resumed: Result<Resume<AnyStore>>) -> Task<AnyStore> {
    match resumed {
        Ok(Resume::Running(task)) => task,
        other => panic!("expected a running task, got {other:?}"),
    }
}

async fn pay(task: &Task<AnyStore>, step: &str, remote: &Remote) -> Result<String> {
    task.step(step, &()).run(|key| remote.call(step, key)).await
}

/// Runs a step whose effect applies and whose reply is lost.
async fn pay_unanswered(task: &Task<AnyStore>, step: &str, remote: &Remote) {
    let effect = async |key| remote.call(step, key).await.and(Err::<String, _>("timed out".into()));
    fails_with(ErrorKind::UnknownOutcome, task.step(step, &()).run(effect).await);
}
