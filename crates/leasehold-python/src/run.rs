//! One run of a task: its steps, its messages and its end.

use std::sync::Arc;
use std::time::SystemTime;

use futures_util::FutureExt;
use leasehold::{
    Backoff, IdempotencyKey, Json, Receiving, Result, Step, StepError, Store, Task as Running,
};
use pyo3::prelude::*;

use crate::calls::{Answer, Argument, Caller, Calls};
use crate::convert::{Outcome, duration, json, set, text};
use crate::held::{Handle, Held, done};
use crate::host::Host;
use crate::local::Local;
use crate::op::Op;

pub type Task = Running<Arc<dyn Store>>;

/// What a step does after an attempt without a result.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Policy {
    rerun_within: Option<f64>,
    asks: bool,
    retries: u32,
}

#[pyclass(frozen, module = "leasehold._native")]
pub struct Run(Local<Task>);

impl Run {
    pub fn new(host: &'static Host, task: Task) -> Self {
        Self(Local::new(host, task))
    }

    /// A run's end goes on if its op is cancelled, since the task would otherwise stay held.
    fn end<F: Future<Output = Result<()>> + Send>(
        &self,
        end: impl FnOnce(Task) -> F + Send + 'static,
    ) -> Outcome<Op> {
        let task = self.0.get()?.clone();
        Ok(Op::start_to_end(self.0.host(), async move { end(task).await.map(done) }))
    }
}

#[pymethods]
impl Run {
    fn held(&self) -> Outcome<Held> {
        Ok(Held::new(self.0.host(), Handle::Writer(self.0.get()?.data().clone()).into()))
    }

    /// Another handle of this run, in which every step's name is unused.
    fn rejoin(&self) -> Outcome<Op> {
        let host = self.0.host();
        let attach = async move |task: Task| Task::attach(task.data().clone()).await;
        Ok(self.0.start(async move |task| Ok(Self::new(host, attach(task).await?)))?)
    }

    fn input(&self) -> Outcome<String> {
        Ok(text(self.0.get()?.input()?))
    }

    fn state(&self) -> Outcome<Option<String>> {
        Ok(self.0.get()?.state()?.map(text))
    }

    fn version(&self) -> Outcome<Option<&str>> {
        Ok(self.0.get()?.version())
    }

    fn was_woken(&self) -> Outcome<bool> {
        Ok(self.0.get()?.was_woken())
    }

    fn is_stopping(&self) -> Outcome<bool> {
        Ok(self.0.get()?.stopping().now_or_never().is_some())
    }

    fn checkpoint(&self, state: String) -> Outcome<Op> {
        Ok(self.0.start(async move |task| task.checkpoint(&json(&state)?).await.map(done))?)
    }

    fn step(&self, name: String, input: &str, policy: Policy) -> Outcome<Calls> {
        let (task, input) = (self.0.get()?.clone(), json(input)?);
        Ok(Calls::start(self.0.host(), async move |caller| {
            let step = task.step(name, &input);
            let step = set(step, policy.rerun_within.map(duration), Step::rerun_within);
            let step = step.retry(Backoff::new(policy.retries));
            let effect = |key| effect(&caller, key);
            match policy.asks {
                true => step.run_or_ask(effect, |key| ask(&caller, key)).await.map(text),
                false => step.run(effect).await.map(text),
            }
        }))
    }

    fn receive(
        &self,
        step: String,
        topic: String,
        timeout: Option<f64>,
        suspends: bool,
    ) -> Outcome<Op> {
        Ok(self.0.start(async move |task| {
            let message = set(task.receive(step, topic), timeout.map(duration), Receiving::timeout);
            if suspends { message.suspend() } else { message }.await.map(text)
        })?)
    }

    fn finish(&self, result: &str) -> Outcome<Op> {
        let result = json(result)?;
        self.end(async move |task| task.finish(&result).await)
    }

    fn fail(&self, reason: String) -> Outcome<Op> {
        self.end(async move |task| task.fail(reason).await)
    }

    /// `until` is in seconds since the epoch.
    fn suspend(&self, state: &str, until: Option<f64>) -> Outcome<Op> {
        let state = json(state)?;
        let until = until.and_then(|until| SystemTime::UNIX_EPOCH.checked_add(duration(until)));
        self.end(async move |task| match until {
            Some(until) => task.suspend_until(&state, until).await,
            None => task.suspend(&state).await,
        })
    }

    /// The lock is let go even if the store cannot record the end.
    fn leave(&self, error: Option<String>) -> Outcome<Op> {
        self.end(async move |task| {
            let left = match error {
                Some(error) => task.abandon_with(error).await,
                None => task.release().await,
            };
            if left.is_err() {
                let _ = task.data().release().await;
            }
            left
        })
    }
}

async fn effect(caller: &Caller, key: IdempotencyKey) -> Result<Json, StepError> {
    result_of(caller.call("effect", Argument::Key(key.to_string())).await)
}

async fn ask(caller: &Caller, key: IdempotencyKey) -> Result<Option<Json>, StepError> {
    let found = result_of(caller.call("ask", Argument::Key(key.to_string())).await)?;
    Ok(Some(found).filter(|found| found.as_str() != "null"))
}

fn result_of((ending, text): Answer) -> Result<Json, StepError> {
    match ending.as_str() {
        "returned" => Ok(json(&text)?),
        "failed" => Err(StepError::failed(text)),
        "not applied" => Err(StepError::not_applied(text)),
        _ => Err(StepError::from(text.clone()).with_output(text)),
    }
}
