//! Stops a holder at a chosen point.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use leasehold::adapter::{Write, Written, async_trait};
use leasehold::{Fence, Result, Store};
use tokio::sync::Notify;

use crate::interposed::Interposer;

/// Counts a point before and a point after each write and each effect, from 0. Clones share the count.
#[derive(Clone, Debug, Default)]
pub(super) struct Gate(Arc<State>);

#[derive(Debug, Default)]
struct State {
    closed_at: Option<usize>,
    passed: AtomicUsize,
    reached: Notify,
    opened: Notify,
}

impl Gate {
    pub(super) fn closed_at(point: usize) -> Self {
        Self(Arc::new(State { closed_at: Some(point), ..State::default() }))
    }

    pub(super) async fn around<T>(&self, action: impl Future<Output = T>) -> T {
        self.pass().await;
        let outcome = action.await;
        self.pass().await;
        outcome
    }

    async fn pass(&self) {
        if Some(self.0.passed.fetch_add(1, SeqCst)) == self.0.closed_at {
            self.0.reached.notify_one();
            self.0.opened.notified().await;
        }
    }

    /// Drives `holder` until it stands at the gate, or gives its outcome if it ends before that.
    pub(super) async fn drive<T>(&self, holder: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            outcome = holder => Some(outcome),
            () = self.0.reached.notified() => None,
        }
    }

    pub(super) fn open(&self) {
        self.0.opened.notify_one();
    }

    pub(super) fn points_passed(&self) -> usize {
        self.0.passed.load(SeqCst)
    }
}

#[async_trait]
impl Interposer for Gate {
    async fn write(
        &self,
        store: &dyn Store,
        fence: &Fence,
        write: Write<'_>,
        limit: Duration,
    ) -> Result<Written> {
        self.around(store.write(fence, write, limit)).await
    }
}
