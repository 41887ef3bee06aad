//! An acquisition that waits while the case goes on.

use leasehold::{Acquire, Guard, Result};
use tokio::task::JoinHandle;

use crate::support::soon;

/// An acquisition in a task of its own.
pub(crate) struct Waiter(pub(super) JoinHandle<Result<Guard>>);

impl Waiter {
    pub(crate) fn spawn<A: 'static>(acquire: Acquire<A>) -> Self {
        Self(tokio::spawn(acquire.into_future()))
    }

    pub(crate) fn is_waiting(&self) -> bool {
        !self.0.is_finished()
    }

    pub(crate) async fn granted(self) -> Guard {
        soon("the waiter acquires", self.0).await.unwrap().unwrap()
    }

    pub(crate) async fn cancel(self) {
        self.0.abort();
        assert!(self.0.await.expect_err("the waiter still waits").is_cancelled());
    }
}
