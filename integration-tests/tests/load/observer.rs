//! Reads what a case has left in the store, through connections of its own.

use std::sync::Arc;

use integration_tests::{Target, all_pages};
use leasehold::{Json, Name, Namespace, Query, StepState, Store, Tasks, Unfenced};

pub type AnyStore = Arc<dyn Store>;

pub struct Observer {
    namespace: Namespace,
    store: AnyStore,
    pub tasks: Tasks<AnyStore>,
}

impl Observer {
    pub fn of(target: &Target) -> Self {
        let store = target.store();
        let tasks = Tasks::new(target.default_client(), store.clone());
        Self { namespace: target.namespace.clone(), store, tasks }
    }

    pub fn data(&self, name: &str) -> Unfenced<AnyStore> {
        Unfenced::new(self.store.clone(), self.namespace.clone(), Name::new(name).unwrap())
    }

    pub async fn text(&self, name: &str, key: &str) -> Option<String> {
        self.data(name).get(key).await.unwrap().map(|bytes| String::from_utf8(bytes).unwrap())
    }

    /// The name and result of each step of `task`. All must have one.
    pub async fn results(&self, task: &str) -> Vec<(String, Json)> {
        let page = async |query: &Query| self.tasks.steps(task, query).await;
        let steps = all_pages(Query::all().size(1000), page).await.into_iter();
        Vec::from_iter(steps.map(|step| match step.state {
            StepState::Applied(result) => (step.name, result),
            other => panic!("{} of {task} is {other:?}", step.name),
        }))
    }
}
