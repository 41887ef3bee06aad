//! Work that needs Python on the way: a step's effect, or a worker's handler.
//!
//! The host's thread never calls Python. It queues a [`Call`], which Python fetches and answers.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use leasehold::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use pyo3::prelude::*;
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;

use crate::convert::Outcome;
use crate::held::done;
use crate::host::Host;
use crate::local::Local;
use crate::op::Op;
use crate::run::Run;

/// How long an interrupted step may go on recording what is known of it.
const SETTLE_LIMIT: Duration = Duration::from_secs(2);

/// How the Python function ended, and its result or its error as text.
pub type Answer = (String, String);

#[derive(IntoPyObject)]
pub enum Argument {
    Key(String),
    Task(Run),
}

#[derive(IntoPyObject)]
enum Next {
    Call((&'static str, Argument, Call)),
    /// What the work gives, as JSON.
    End(String),
}

/// The Rust side of [`Calls`].
#[derive(Clone)]
pub struct Caller {
    host: &'static Host,
    // The work waits for each answer, so its own concurrency bounds the queue.
    queue: mpsc::UnboundedSender<Result<Next>>,
    pub stop: CancellationToken,
}

impl Caller {
    pub async fn call(&self, function: &'static str, argument: Argument) -> Answer {
        let (answer, answered) = oneshot::channel();
        let (begun, over) = (CancellationToken::new(), CancellationToken::new());
        let _ends_the_call = over.clone().drop_guard();
        let reply = Reply { answer: Mutex::new(Some(answer)), begun: begun.clone(), over };
        let call = Call(Local::new(self.host, reply));
        let _ = self.queue.send(Ok(Next::Call((function, argument, call))));
        answered.await.unwrap_or_else(|_| {
            let ending = if begun.is_cancelled() { "error" } else { "not applied" };
            (ending.to_owned(), "it was interrupted".to_owned())
        })
    }
}

type Queue = Arc<tokio::sync::Mutex<mpsc::UnboundedReceiver<Result<Next>>>>;

/// Dropping it drops the work.
#[pyclass(frozen, module = "leasehold._native")]
pub struct Calls(Local<(Queue, CancellationToken, AbortHandle)>);

impl Calls {
    pub fn start<F: Future<Output = Result<String>> + Send>(
        host: &'static Host,
        work: impl FnOnce(Caller) -> F + Send + 'static,
    ) -> Self {
        let ((queue, calls), stop) = (mpsc::unbounded_channel(), CancellationToken::new());
        let caller = Caller { host, queue: queue.clone(), stop: stop.clone() };
        let task = host.runtime.spawn(async move {
            let _ = queue.send(Box::pin(work(caller)).await.map(Next::End));
        });
        Self(Local::new(host, (Arc::new(calls.into()), stop, task.abort_handle())))
    }
}

#[pymethods]
impl Calls {
    /// The next call, or the end of the work.
    fn next(&self) -> Outcome<Op> {
        Ok(self.0.start(async |(queue, ..)| {
            let ended = || Err(Error::new(ErrorKind::Indeterminate, "the work was cut short"));
            queue.lock().await.recv().await.unwrap_or_else(ended)
        })?)
    }

    /// Asks the work to come to an end.
    fn stop(&self) {
        let _ = self.0.get().inspect(|(_, stop, _)| stop.cancel());
    }

    /// Lets the work end without making any further call. A result that it has is thus recorded, and
    /// the intent of an effect that never began is taken back.
    fn settle(&self) -> Outcome<Op> {
        Ok(self.0.start(async |(queue, _, task)| {
            let refuse_calls = async { while queue.lock().await.recv().await.is_some() {} };
            let _ = tokio::time::timeout(SETTLE_LIMIT, refuse_calls).await;
            task.abort();
            Ok(done(()))
        })?)
    }

    fn cancel(&self) {
        let _ = self.0.get().inspect(|(.., task)| task.abort());
    }
}

impl Drop for Calls {
    fn drop(&mut self) {
        self.cancel();
    }
}

struct Reply {
    answer: Mutex<Option<oneshot::Sender<Answer>>>,
    begun: CancellationToken,
    over: CancellationToken,
}

#[pyclass(frozen, module = "leasehold._native")]
pub struct Call(Local<Reply>);

#[pymethods]
impl Call {
    /// From now on, no answer means an unknown outcome.
    fn begin(&self) -> Outcome<()> {
        self.0.get()?.begun.cancel();
        Ok(())
    }

    fn answer(&self, ending: String, text: String) -> Outcome<()> {
        let _ = self.0.get()?.answer.lock().take().map(|reply| reply.send((ending, text)));
        Ok(())
    }

    /// Ends once nobody waits for the answer any more.
    fn over(&self) -> Outcome<Op> {
        let over = self.0.get()?.over.clone().cancelled_owned();
        Ok(Op::start(self.0.host(), over.map(done).map(Ok)))
    }
}
