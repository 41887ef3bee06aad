//! What the tests of tasks share.

use std::future::{Ready, ready};

use leasehold::{IdempotencyKey, Resume, StepError, Task, TaskInfo, Tasks};

use crate::rig::{Rig, TestStore};

pub type TestTask = Task<TestStore>;

impl Rig {
    pub fn tasks(&self) -> Tasks<TestStore> {
        Tasks::new(self.locks.clone(), self.store.clone())
    }

    pub async fn start(&self, name: &str) -> TestTask {
        match self.tasks().resume(name).await.unwrap() {
            Resume::Running(task) => task,
            other => panic!("expected a running task, got {other:?}"),
        }
    }

    pub async fn info(&self, name: &str) -> TaskInfo {
        self.tasks().info(name).await.unwrap().unwrap()
    }
}

/// An effect that succeeds with `value`.
pub fn gives<T>(value: T) -> impl FnOnce(IdempotencyKey) -> Ready<Result<T, StepError>> {
    |_| ready(Ok(value))
}

/// An effect whose outcome is unknown.
pub async fn times_out(_: IdempotencyKey) -> Result<u32, &'static str> {
    Err("timed out")
}
