//! Stops a holder at a chosen point.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use leasehold::Result;
use leasehold::adapter::async_trait;

use crate::fault::{Call, Hook, Pause, Reply};

/// Counts a point before and a point after each write and each effect, from 0. Clones share the count.
#[derive(Clone, Debug, Default)]
pub(super) struct Breakpoint(Arc<State>);

#[derive(Debug, Default)]
struct State {
    stops_at: Option<usize>,
    passed: AtomicUsize,
    pause: Pause,
}

impl Breakpoint {
    pub(super) fn at(point: usize) -> Self {
        Self(Arc::new(State { stops_at: Some(point), ..State::default() }))
    }

    pub(super) async fn around<T>(&self, action: impl Future<Output = T>) -> T {
        self.pass().await;
        let outcome = action.await;
        self.pass().await;
        outcome
    }

    async fn pass(&self) {
        if Some(self.0.passed.fetch_add(1, SeqCst)) == self.0.stops_at {
            self.0.pause.pass().await;
        }
    }

    /// Drives `holder` until it stands at the breakpoint, or gives its outcome if it ends before that.
    pub(super) async fn drive<T>(&self, holder: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            outcome = holder => Some(outcome),
            () = self.0.pause.reached() => None,
        }
    }

    pub(super) fn resume(&self) {
        self.0.pause.resume();
    }

    pub(super) fn points_passed(&self) -> usize {
        self.0.passed.load(SeqCst)
    }
}

#[async_trait]
impl Hook for Breakpoint {
    async fn send(&self, call: Call) -> Result<Reply> {
        if call.write().is_some() { self.around(call.send()).await } else { call.send().await }
    }
}
