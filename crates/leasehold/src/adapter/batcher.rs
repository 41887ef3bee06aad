//! Coalesces concurrent calls into one request, with no timer and no delay for a lone caller.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;
use tokio::task::yield_now;

use super::detach_on_drop::DetachOnDrop;
use crate::error::{Error, ErrorKind, Result};

/// Bounds the queue when the server is slower than the callers.
const MAX_QUEUED: usize = 1 << 20;

/// Sends many calls as one request.
pub trait BatchSender: Send + Sync + 'static {
    /// What one caller asks.
    type Call: Send + 'static;
    /// What one caller gets.
    type Reply: Send + 'static;

    /// The most calls in one request.
    const MAX_CALLS: usize;
    /// The most requests under way at once for each runtime, besides one from a caller that found none.
    const MAX_IN_FLIGHT: usize;
    /// Whether a lone call may be sent from its caller's future, which saves two task switches. The
    /// caller can stop polling that at any await, so a request must keep no lock at the server meanwhile.
    const MAY_SEND_INLINE: bool = false;

    /// Whether `call` may share a request with `batch`, which is not empty.
    fn fits(_batch: &[Self::Call], _call: &Self::Call) -> bool {
        true
    }

    /// Sends one request and gives a reply for each call, in order. The outer error goes to all.
    fn send(
        &self,
        batch: Vec<Self::Call>,
        timeout: Duration,
    ) -> impl Future<Output = Result<Vec<Result<Self::Reply>>>> + Send;
}

/// A queue of calls for a [`BatchSender`]. Its tasks run only while there are calls.
pub struct Batcher<S: BatchSender>(Arc<Shared<S>>);

struct Shared<S: BatchSender> {
    sender: S,
    state: Mutex<State<S>>,
}

struct State<S: BatchSender> {
    queue: VecDeque<Queued<S>>,
    /// The runtime of each. They are counted apart, since a runtime can idle with its workers unfinished.
    workers: Vec<runtime::Id>,
    /// A caller that found nothing under way is sending its own call.
    has_lone_caller: bool,
}

impl<S: BatchSender> State<S> {
    fn forget_worker(&mut self, on: Option<runtime::Id>) {
        if let Some(at) = self.workers.iter().position(|runtime| Some(*runtime) == on) {
            self.workers.swap_remove(at);
        }
    }
}

type ReplyTo<S> = oneshot::Sender<Result<<S as BatchSender>::Reply>>;

struct Queued<S: BatchSender> {
    call: S::Call,
    timeout: Duration,
    reply_to: ReplyTo<S>,
}

impl<S: BatchSender> Batcher<S> {
    /// An empty queue.
    pub fn new(sender: S) -> Self {
        let state = Mutex::new(State {
            queue: VecDeque::new(),
            workers: Vec::new(),
            has_lone_caller: false,
        });
        Self(Arc::new(Shared { sender, state }))
    }

    /// What the calls go to.
    pub fn sender(&self) -> &S {
        &self.0.sender
    }

    /// Sends `call` with whatever else is queued, under the shortest `timeout` among them.
    ///
    /// # Errors
    /// The sender's, or `Unavailable` if too many calls are queued.
    ///
    /// # Cancel safety
    /// A call whose future is dropped is not sent, unless it is under way already.
    pub async fn call(&self, call: S::Call, timeout: Duration) -> Result<S::Reply> {
        let Some(turn) = LoneTurn::take(&self.0) else {
            return self.enqueue(call, timeout)?.await.unwrap_or_else(|_| Err(no_reply()));
        };
        DetachOnDrop::new(turn.send(call, timeout)).await
    }

    /// Sends `call` at once, in a request of its own.
    ///
    /// # Errors
    /// The sender's.
    ///
    /// # Cancel safety
    /// Once polled, the request goes on in the background.
    pub async fn call_alone(&self, call: S::Call, timeout: Duration) -> Result<S::Reply> {
        let shared = Arc::clone(&self.0);
        DetachOnDrop::new(async move { shared.send_alone(call, timeout).await }).await
    }

    fn enqueue(
        &self,
        call: S::Call,
        timeout: Duration,
    ) -> Result<oneshot::Receiver<Result<S::Reply>>> {
        let ((reply_to, reply), here) = (oneshot::channel(), Handle::current().id());
        let mut state = self.0.state.lock();
        if state.queue.len() >= MAX_QUEUED {
            let message = format!("{MAX_QUEUED} requests are waiting for the server already");
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        state.queue.push_back(Queued { call, timeout, reply_to });
        if state.workers.iter().filter(|runtime| **runtime == here).count() < S::MAX_IN_FLIGHT {
            state.workers.push(here);
            drop(state);
            tokio::spawn(Worker { shared: Arc::clone(&self.0), counted_on: Some(here) }.drain());
        }
        Ok(reply)
    }
}

impl<S: BatchSender> Shared<S> {
    async fn send_alone(&self, call: S::Call, timeout: Duration) -> Result<S::Reply> {
        self.sender.send(vec![call], timeout).await?.pop().ok_or_else(no_reply)?
    }
}

fn no_reply() -> Error {
    Error::new(ErrorKind::Indeterminate, "the request got no reply")
}

/// The right to send without a worker, which would cost two task switches and often a thread's.
struct LoneTurn<S: BatchSender>(Arc<Shared<S>>);

impl<S: BatchSender> LoneTurn<S> {
    fn take(shared: &Arc<Shared<S>>) -> Option<Self> {
        let mut state = shared.state.lock();
        let is_idle = S::MAY_SEND_INLINE
            && state.workers.is_empty()
            && !std::mem::replace(&mut state.has_lone_caller, true);
        is_idle.then(|| Self(Arc::clone(shared)))
    }

    async fn send(self, call: S::Call, timeout: Duration) -> Result<S::Reply> {
        self.0.send_alone(call, timeout).await
    }
}

impl<S: BatchSender> Drop for LoneTurn<S> {
    fn drop(&mut self) {
        self.0.state.lock().has_lone_caller = false;
    }
}

struct Worker<S: BatchSender> {
    shared: Arc<Shared<S>>,
    counted_on: Option<runtime::Id>,
}

impl<S: BatchSender> Worker<S> {
    async fn drain(mut self) {
        loop {
            // Callers that are ready to run, as those just answered are, get into this batch.
            yield_now().await;
            let Some((batch, timeout, callers)) = self.next_batch() else { return };
            match self.shared.sender.send(batch, timeout).await {
                Ok(replies) => callers.into_iter().zip(replies).for_each(|(caller, reply)| {
                    let _ = caller.send(reply);
                }),
                Err(error) => callers.into_iter().for_each(|caller| {
                    let _ = caller.send(Err(error.clone()));
                }),
            }
        }
    }

    #[allow(clippy::type_complexity)]
    fn next_batch(&mut self) -> Option<(Vec<S::Call>, Duration, Vec<ReplyTo<S>>)> {
        let mut state = self.shared.state.lock();
        let room = state.queue.len().min(S::MAX_CALLS);
        let (mut batch, mut callers) = (Vec::with_capacity(room), Vec::with_capacity(room));
        let (mut timeout, mut passed_over) = (Duration::MAX, Vec::new());
        while batch.len() < S::MAX_CALLS && passed_over.len() < S::MAX_CALLS {
            let Some(queued) = state.queue.pop_front() else { break };
            if queued.reply_to.is_closed() {
                continue;
            }
            if batch.is_empty() || S::fits(&batch, &queued.call) {
                timeout = timeout.min(queued.timeout);
                batch.push(queued.call);
                callers.push(queued.reply_to);
            } else {
                passed_over.push(queued);
            }
        }
        passed_over.into_iter().rev().for_each(|queued| state.queue.push_front(queued));
        if batch.is_empty() {
            // Under the same lock as the last look, so that no call is left without a worker.
            state.forget_worker(self.counted_on.take());
            return None;
        }
        Some((batch, timeout, callers))
    }
}

impl<S: BatchSender> Drop for Worker<S> {
    /// The last worker to end with its runtime sends the queued calls back, so that their retries
    /// start one on another.
    fn drop(&mut self) {
        if self.counted_on.is_none() {
            return;
        }
        let mut state = self.shared.state.lock();
        state.forget_worker(self.counted_on);
        let stranded = if state.workers.is_empty() {
            std::mem::take(&mut state.queue)
        } else {
            VecDeque::new()
        };
        drop(state);
        for queued in stranded {
            let _ = queued
                .reply_to
                .send(Err(Error::new(ErrorKind::Unavailable, "a runtime has shut down")));
        }
    }
}
