//! Coalesces concurrent calls into one request, with no timer and no delay for a lone caller.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{Error, ErrorKind, Result};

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
    /// The most requests under way at once.
    const MAX_IN_FLIGHT: usize;

    /// Whether `call` may share a request with `batch`, which is not empty.
    fn fits(_batch: &[Self::Call], _call: &Self::Call) -> bool {
        true
    }

    /// Sends one request and gives a reply for each call, in order. The outer error goes to all.
    fn send(
        &self,
        batch: Vec<Self::Call>,
        limit: Duration,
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
    workers: usize,
}

type ReplyTo<S> = oneshot::Sender<Result<<S as BatchSender>::Reply>>;

struct Queued<S: BatchSender> {
    call: S::Call,
    limit: Duration,
    reply_to: ReplyTo<S>,
}

impl<S: BatchSender> Batcher<S> {
    /// An empty queue.
    pub fn new(sender: S) -> Self {
        let state = Mutex::new(State { queue: VecDeque::new(), workers: 0 });
        Self(Arc::new(Shared { sender, state }))
    }

    /// What the calls go to.
    pub fn sender(&self) -> &S {
        &self.0.sender
    }

    /// Sends `call` with whatever else is queued, under the shortest `limit` among them.
    ///
    /// # Cancel safety
    /// A call whose future is dropped is not sent, unless it is under way already.
    pub async fn call(&self, call: S::Call, limit: Duration) -> Result<S::Reply> {
        let (reply_to, reply) = oneshot::channel();
        let needs_worker = {
            let mut state = self.0.state.lock();
            if state.queue.len() >= MAX_QUEUED {
                let message = format!("{MAX_QUEUED} requests are waiting for the server already");
                return Err(Error::new(ErrorKind::Unavailable, message));
            }
            state.queue.push_back(Queued { call, limit, reply_to });
            let needs_worker = state.workers < S::MAX_IN_FLIGHT;
            state.workers += usize::from(needs_worker);
            needs_worker
        };
        if needs_worker {
            tokio::spawn(Worker { shared: Arc::clone(&self.0), counted: true }.drain());
        }
        reply.await.unwrap_or_else(|_| {
            Err(Error::new(ErrorKind::Indeterminate, "the request got no reply"))
        })
    }
}

struct Worker<S: BatchSender> {
    shared: Arc<Shared<S>>,
    counted: bool,
}

impl<S: BatchSender> Worker<S> {
    async fn drain(mut self) {
        while let Some((batch, limit, callers)) = self.next_batch() {
            match self.shared.sender.send(batch, limit).await {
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
        let (mut limit, mut passed_over) = (Duration::MAX, Vec::new());
        while batch.len() < S::MAX_CALLS && passed_over.len() < S::MAX_CALLS {
            let Some(queued) = state.queue.pop_front() else { break };
            if queued.reply_to.is_closed() {
                continue;
            }
            if batch.is_empty() || S::fits(&batch, &queued.call) {
                limit = limit.min(queued.limit);
                batch.push(queued.call);
                callers.push(queued.reply_to);
            } else {
                passed_over.push(queued);
            }
        }
        passed_over.into_iter().rev().for_each(|queued| state.queue.push_front(queued));
        if batch.is_empty() {
            // Under the same lock as the last look, so that no call is left without a worker.
            state.workers -= 1;
            self.counted = false;
            return None;
        }
        Some((batch, limit, callers))
    }
}

impl<S: BatchSender> Drop for Worker<S> {
    /// A worker that ends with its runtime makes room for one on another. The last one sends the
    /// queued calls back, so that their retries start it.
    fn drop(&mut self) {
        if !self.counted {
            return;
        }
        let mut state = self.shared.state.lock();
        state.workers -= 1;
        let stranded =
            if state.workers == 0 { std::mem::take(&mut state.queue) } else { VecDeque::new() };
        drop(state);
        for queued in stranded {
            let _ = queued
                .reply_to
                .send(Err(Error::new(ErrorKind::Unavailable, "a runtime has shut down")));
        }
    }
}
