//! A future that runs on the host's thread, for Python to wait for.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use leasehold::{Error, ErrorKind, Result};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use tokio::task::AbortHandle;

use crate::bell::{Bell, Rope};
use crate::convert::{Outcome, Raise};
use crate::host::Host;
use crate::local::Local;

/// What an op can give. It becomes a Python object only when Python takes it.
pub trait Output: Send + 'static {
    fn into_python(self: Box<Self>, py: Python<'_>) -> PyResult<Py<PyAny>>;
}

impl<T: for<'py> IntoPyObject<'py> + Send + 'static> Output for T {
    fn into_python(self: Box<Self>, py: Python<'_>) -> PyResult<Py<PyAny>> {
        (*self).into_py_any(py)
    }
}

/// Not parking_lot's types. Those list waiting threads in a global table, where a forked child would
/// find its parent's threads and write to their memory.
#[derive(Default)]
struct Slot {
    state: Mutex<State>,
    filled: Condvar,
}

#[derive(Default)]
struct State {
    result: Option<Result<Box<dyn Output>>>,
    is_cancelled: bool,
    listener: Option<(Arc<Rope>, u64)>,
}

impl Slot {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn fill(&self, result: Result<Box<dyn Output>>) {
        let mut state = self.lock();
        if state.is_cancelled {
            return;
        }
        state.result = Some(result);
        let listener = state.listener.take();
        drop(state);
        self.filled.notify_all();
        if let Some((rope, number)) = listener {
            rope.ring(number);
        }
    }
}

/// Dropping it cancels it.
#[pyclass(frozen, module = "leasehold._native")]
pub struct Op(Local<(Arc<Slot>, Option<AbortHandle>)>);

impl Op {
    pub fn start<T: Output>(
        host: &'static Host,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Self {
        let (slot, task) = Self::spawn(host, work);
        Self(Local::new(host, (slot, Some(task))))
    }

    /// Like [`Op::start`], but `work` goes on if the op is cancelled.
    pub fn start_to_end<T: Output>(
        host: &'static Host,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Self {
        Self(Local::new(host, (Self::spawn(host, work).0, None)))
    }

    fn spawn<T: Output>(
        host: &'static Host,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> (Arc<Slot>, AbortHandle) {
        let slot = Arc::<Slot>::default();
        let to_fill = Arc::clone(&slot);
        // Boxed, since the futures are large and would be copied several times.
        let work = AssertUnwindSafe(Box::pin(work)).catch_unwind();
        let task = host.runtime.spawn(async move {
            let panicked = |_| Err(Error::new(ErrorKind::Indeterminate, "leasehold has panicked"));
            let result = work.await.unwrap_or_else(panicked);
            to_fill.fill(result.map(|value| Box::new(value) as Box<dyn Output>));
        });
        (slot, task.abort_handle())
    }
}

#[pymethods]
impl Op {
    /// Waits without the GIL, and tells whether there is a result.
    fn wait(&self, py: Python<'_>, seconds: f64) -> Outcome<bool> {
        let (slot, _) = self.0.get()?;
        let limit = Duration::try_from_secs_f64(seconds).unwrap_or_default();
        Ok(py.detach(|| {
            let waited =
                slot.filled.wait_timeout_while(slot.lock(), limit, |it| it.result.is_none());
            waited.is_ok_and(|(state, _)| state.result.is_some())
        }))
    }

    /// Has `bell` report `number` once there is a result. False if there is one already.
    fn ring_when_done(&self, bell: &Bell, number: u64) -> Outcome<bool> {
        let mut state = self.0.get()?.0.lock();
        state.listener = Some((bell.rope(), number));
        Ok(state.result.is_none())
    }

    fn take(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let result = self.0.get().and_then(|(slot, _)| {
            let result = slot.lock().result.take();
            result.unwrap_or_else(|| Err(Error::invalid("the operation has no result yet")))
        });
        result.map_err(Raise)?.into_python(py)
    }

    /// Drops the future, or a result that was not taken. Either releases a lock in the background.
    fn cancel(&self) {
        let Ok((slot, task)) = self.0.get() else { return };
        let mut state = slot.lock();
        state.is_cancelled = true;
        let untaken = state.result.take();
        drop(state);
        drop(untaken);
        if let Some(task) = task {
            task.abort();
        }
    }
}

impl Drop for Op {
    fn drop(&mut self) {
        self.cancel();
    }
}
