//! Coalesces concurrent calls into one request, with no timer and no delay for a lone caller.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;
use tokio::task::yield_now;
use tokio::time::Instant;

use super::batch_sender::BatchSender;
use super::detach_on_drop::DetachOnDrop;
use super::fair_queue::{FairQueue, Offered};
use crate::error::{Error, ErrorKind, Result};
use crate::retry::{Progress, excuse};

/// Bounds the queue when the server is slower than the callers.
const MAX_QUEUED: usize = 1 << 20;

/// A queue of calls for a [`BatchSender`]. Its tasks run only while there are calls.
///
/// While the server keeps answering, a wait in this queue is not charged to the caller's timeout.
pub struct Batcher<S: BatchSender>(Arc<Shared<S>>);

impl<S: BatchSender> Clone for Batcher<S> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

struct Shared<S: BatchSender> {
    sender: S,
    state: Mutex<State<S>>,
    progress: Arc<Progress>,
}

struct State<S: BatchSender> {
    /// The urgent calls, and the others.
    queues: [FairQueue<Queued<S>>; 2],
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

/// With the time at which its call left the queue.
type Answer<S> = (Result<<S as BatchSender>::Reply>, Instant);
type ReplyTo<S> = oneshot::Sender<Answer<S>>;

struct Queued<S: BatchSender> {
    call: S::Call,
    timeout: Duration,
    reply_to: ReplyTo<S>,
}

impl<S: BatchSender> Batcher<S> {
    /// An empty queue.
    pub fn new(sender: S) -> Self {
        let state = Mutex::new(State {
            queues: Default::default(),
            workers: Vec::new(),
            has_lone_caller: false,
        });
        Self(Arc::new(Shared { sender, state, progress: Arc::default() }))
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
            return self.await_answer(self.enqueue(call, timeout)?).await;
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

    /// It needs no timer: the caller's deadline polls this before it ends the operation.
    fn await_answer(
        &self,
        mut answer: oneshot::Receiver<Answer<S>>,
    ) -> impl Future<Output = Result<S::Reply>> {
        let mut excused_until = Instant::now();
        poll_fn(move |context| {
            let (answer, mut moved_at) = (answer.poll_unpin(context), self.0.progress.latest());
            if let Poll::Ready(Ok((_, sent_at))) = answer {
                moved_at = moved_at.min(Some(sent_at));
            }
            if let Some(moved_at) = moved_at.filter(|moved_at| *moved_at > excused_until) {
                excuse(moved_at - std::mem::replace(&mut excused_until, moved_at));
            }
            answer.map(|answer| answer.map_or_else(|_| Err(no_reply()), |(reply, _)| reply))
        })
    }

    fn enqueue(&self, call: S::Call, timeout: Duration) -> Result<oneshot::Receiver<Answer<S>>> {
        let ((reply_to, reply), here) = (oneshot::channel(), Handle::current().id());
        let mut state = self.0.state.lock();
        let [urgent, others] = &mut state.queues;
        let queue = if S::is_urgent(&call) { urgent } else { others };
        if queue.len() >= MAX_QUEUED {
            let message = format!("{MAX_QUEUED} requests are waiting for the server already");
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        queue.push(S::subject(&call), Queued { call, timeout, reply_to });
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
            let Some(Outgoing { calls, timeout, callers }) = self.next_batch() else { return };
            let (Shared { sender, progress, .. }, sent_at) = (&*self.shared, Instant::now());
            let replies = progress.follow(sender.send(calls, timeout)).await;
            let replies = replies
                .unwrap_or_else(|error| callers.iter().map(|_| Err(error.clone())).collect());
            if replies.iter().any(|reply| !reply.as_ref().is_err_and(Error::is_transient)) {
                progress.note();
            }
            for (caller, reply) in callers.into_iter().zip(replies) {
                let _ = caller.send((reply, sent_at));
            }
        }
    }

    fn next_batch(&mut self) -> Option<Outgoing<S>> {
        let mut state = self.shared.state.lock();
        let room = state.queues.iter().map(FairQueue::len).sum::<usize>().min(S::MAX_CALLS);
        let (calls, callers) = (Vec::with_capacity(room), Vec::with_capacity(room));
        let mut batch = Outgoing { calls, timeout: Duration::MAX, callers };
        for queue in &mut state.queues {
            queue.offer(S::MAX_CALLS - batch.calls.len(), |queued| batch.take(queued));
        }
        if batch.calls.is_empty() {
            // Under the same lock as the last look, so that no call is left without a worker.
            state.forget_worker(self.counted_on.take());
            return None;
        }
        Some(batch)
    }
}

struct Outgoing<S: BatchSender> {
    calls: Vec<S::Call>,
    timeout: Duration,
    callers: Vec<ReplyTo<S>>,
}

impl<S: BatchSender> Outgoing<S> {
    fn take(&mut self, queued: Queued<S>) -> Offered<Queued<S>> {
        if queued.reply_to.is_closed() {
            return Offered::Discarded;
        }
        let shortest = self.timeout.min(queued.timeout);
        let may_join = || {
            (S::MAY_MIX_TIMEOUTS || self.timeout.max(queued.timeout) / 2 <= shortest)
                && S::fits(&self.calls, &queued.call)
        };
        if !self.calls.is_empty() && !may_join() {
            return Offered::HandedBack(queued);
        }
        self.timeout = shortest;
        self.calls.push(queued.call);
        self.callers.push(queued.reply_to);
        Offered::Taken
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
        let stranded = state.workers.is_empty().then(|| std::mem::take(&mut state.queues));
        drop(state);
        for queued in stranded.into_iter().flatten().flat_map(FairQueue::into_items) {
            let error = Error::new(ErrorKind::Unavailable, "a runtime has shut down");
            let _ = queued.reply_to.send((Err(error), Instant::now()));
        }
    }
}
