//! The ready-made faults, and the hook that deals them out.

use std::collections::{HashMap, VecDeque};
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{async_trait, wait_in_line};
use leasehold::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::{Call, Hook, Op, Pause, Reply};

/// How often a [`Fault::Queued`] request gives the time that it has waited back to its caller.
const QUEUE_TICK: Duration = Duration::from_millis(10);

/// What happens to a request. Delays follow tokio's clock, and ignore the request's timeout.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Fault {
    /// Like a refused connection: it is not applied, and fails as `Unavailable`.
    Refuse,
    /// It is not applied, and fails as `Indeterminate`.
    LoseRequest,
    /// It is applied, and fails as `Indeterminate`.
    LoseReply,
    /// It fails as `Indeterminate` at once, and is applied this much later.
    LandLate(Duration),
    /// It is applied and answered, and a copy arrives this much later.
    Duplicate(Duration),
    /// It is not applied, and fails with this kind.
    Fail(ErrorKind),
    /// It is neither applied nor answered.
    Hang,
    /// It takes this long each way.
    Delay(Duration),
    /// It takes this long to arrive.
    SlowRequest(Duration),
    /// It is applied at once, and answered this much later.
    SlowReply(Duration),
    /// It waits this long behind other callers, which is [not charged](wait_in_line) to its caller.
    Queued(Duration),
    /// It waits at this point before it is applied.
    PauseRequest(Pause),
    /// It is applied, and its reply waits at this point.
    PauseReply(Pause),
}

impl Fault {
    async fn inflict(self, call: Call) -> Result<Reply> {
        let fail = |kind| Err(Error::new(kind, "injected fault"));
        match &self {
            Self::Refuse => return fail(ErrorKind::Unavailable),
            Self::LoseRequest => return fail(ErrorKind::Indeterminate),
            Self::Fail(kind) => return fail(*kind),
            Self::LandLate(delay) => {
                send_later(call, *delay);
                return fail(ErrorKind::Indeterminate);
            }
            Self::Hang => pending().await,
            Self::Delay(delay) | Self::SlowRequest(delay) => sleep(*delay).await,
            Self::Queued(wait) => _ = wait_in_line(sleep(*wait), QUEUE_TICK, || true).await,
            Self::PauseRequest(pause) => pause.pass().await,
            Self::LoseReply | Self::Duplicate(_) | Self::SlowReply(_) | Self::PauseReply(_) => {}
        }
        let reply = call.send().await;
        match self {
            Self::LoseReply => return fail(ErrorKind::Indeterminate),
            Self::Duplicate(delay) => send_later(call, delay),
            Self::Delay(delay) | Self::SlowReply(delay) => sleep(delay).await,
            Self::PauseReply(pause) => pause.pass().await,
            _ => {}
        }
        reply
    }
}

fn send_later(call: Call, delay: Duration) {
    tokio::spawn(async move {
        sleep(delay).await;
        drop(call.send().await);
    });
}

/// The faults to come, and the times of the requests so far. Clones share them, so one plan can
/// serve a backend and a store.
///
/// leasehold retries a request that fails as `Unavailable` or `Indeterminate`, so your code seldom
/// sees a fault that hits only [once](Plan::once).
#[derive(Clone, Debug, Default)]
pub struct Plan(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    once: HashMap<Op, VecDeque<Fault>>,
    always: HashMap<Op, Fault>,
    sent: Vec<(Op, Instant)>,
}

impl Plan {
    /// A plan with no faults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Hits the next request of this kind that no earlier `once` is waiting for.
    pub fn once(&self, op: Op, fault: Fault) {
        self.0.lock().once.entry(op).or_default().push_back(fault);
    }

    /// Hits every request of this kind that [`Plan::once`] does not, until [`Plan::heal`].
    pub fn always(&self, op: Op, fault: Fault) {
        self.0.lock().always.insert(op, fault);
    }

    /// Ends the faults of [`Plan::always`], for the requests to come.
    pub fn heal(&self) {
        self.0.lock().always.clear();
    }

    /// When each request of this kind was sent, whatever became of it.
    pub fn sent(&self, op: Op) -> Vec<Instant> {
        self.0.lock().sent.iter().filter(|sent| sent.0 == op).map(|sent| sent.1).collect()
    }

    /// How many requests were sent in all. An [`Op::Wake`] comes from the backend, and is none.
    pub fn requests(&self) -> usize {
        self.0.lock().sent.iter().filter(|sent| sent.0 != Op::Wake).count()
    }

    fn take(&self, op: Op) -> Option<Fault> {
        let mut state = self.0.lock();
        state.sent.push((op, Instant::now()));
        let once = state.once.get_mut(&op).and_then(VecDeque::pop_front);
        once.or_else(|| state.always.get(&op).cloned())
    }
}

#[async_trait]
impl Hook for Plan {
    async fn send(&self, call: Call) -> Result<Reply> {
        match self.take(call.op()) {
            Some(fault) => fault.inflict(call).await,
            None => call.send().await,
        }
    }
}
