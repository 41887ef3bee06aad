//! Waits for a future on the calling thread, while the client's own thread does its I/O.

use std::cell::Cell;
use std::future::{Ready, ready};
use std::pin::pin;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use tokio::runtime::{EnterGuard, Handle};
use tokio::task::coop::unconstrained;

use crate::error::{Error, Result};
use crate::lock::locks::Locks;

/// A runtime's worker keeps some wake-ups until its task yields, which a blocking call never does.
const POLL_INSIDE_A_RUNTIME: Duration = Duration::from_millis(5);

#[derive(Clone, Debug)]
pub(super) struct Driver {
    /// Keeps the thread alive.
    pub(super) locks: Locks,
    runtime: Handle,
}

impl Driver {
    pub(super) fn of(locks: Locks) -> Result<Self> {
        let thread = locks.client().own_thread.as_ref();
        let runtime = thread.map(|thread| thread.runtime.clone()).ok_or_else(|| {
            Error::invalid("blocking locks need a thread for renewals: build them with own_thread")
        })?;
        Ok(Self { locks, runtime })
    }

    pub(super) fn run<T>(&self, work: impl IntoFuture<Output = T>) -> T {
        self.enter().run(work)
    }

    pub(super) fn enter(&self) -> Entered<'_> {
        let is_inside_a_runtime = Handle::try_current().is_ok();
        let guard = Cell::new(Some(self.runtime.enter()));
        Entered { runtime: &self.runtime, guard, is_inside_a_runtime }
    }
}

/// While it lasts, the tasks, timers and sockets that this thread makes belong to the own thread.
pub(super) struct Entered<'a> {
    runtime: &'a Handle,
    guard: Cell<Option<EnterGuard<'a>>>,
    is_inside_a_runtime: bool,
}

impl Entered<'_> {
    /// For the caller's own code, whose tasks must not land among the renewals.
    pub(super) fn outside<T>(&self, code: impl FnOnce() -> T) -> Ready<T> {
        self.guard.take();
        let output = code();
        self.guard.set(Some(self.runtime.enter()));
        ready(output)
    }

    /// tokio's own `block_on` would panic inside a runtime.
    pub(super) fn run<T>(&self, work: impl IntoFuture<Output = T>) -> T {
        let mut work = pin!(unconstrained(work.into_future()));
        let (ring, bell) = sync_channel(1);
        let waker = Waker::from(Arc::new(Ring(ring)));
        let longest = if self.is_inside_a_runtime { POLL_INSIDE_A_RUNTIME } else { Duration::MAX };
        loop {
            match work.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(output) => break output,
                Poll::Pending => drop(bell.recv_timeout(longest)),
            }
        }
    }
}

struct Ring(SyncSender<()>);

impl Wake for Ring {
    fn wake(self: Arc<Self>) {
        let _ = self.0.try_send(());
    }
}
