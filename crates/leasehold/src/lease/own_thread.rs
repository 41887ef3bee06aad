//! A runtime on a thread of its own, which no stall of the caller's can hold up.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use tokio::runtime::{Builder, Handle};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::error::{Error, ErrorKind, Result};

/// Dropping it ends the thread, without waiting for that.
pub(crate) struct OwnThread {
    pub(crate) runtime: Handle,
    _running: DropGuard,
}

impl OwnThread {
    pub(crate) fn start() -> Result<Self> {
        let ((started, handle), stop) = (std::sync::mpsc::channel(), CancellationToken::new());
        let _running = stop.clone().drop_guard();
        // It is built there too, since dropping a runtime within another panics.
        let run = move || match Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                let _ = started.send(Ok(runtime.handle().clone()));
                runtime.block_on(stop.cancelled());
            }
            Err(error) => drop(started.send(Err(error))),
        };
        let runtime = std::thread::Builder::new()
            .name("leasehold".to_owned())
            .spawn(run)
            .and_then(|_| handle.recv().map_err(std::io::Error::other)?)
            .map_err(|error| {
                let message = format!("cannot start the thread for renewals: {error}");
                Error::new(ErrorKind::Unavailable, message).with_source(error)
            })?;
        Ok(Self { runtime, _running })
    }
}

/// Is polled and dropped by its caller, but the tasks, timers and sockets that it makes belong to
/// `runtime`. A caller that stalls is then only one that has stopped polling, which adapters allow for.
pub(super) struct Within<'a, T> {
    runtime: &'a Handle,
    work: Option<BoxFuture<'a, T>>,
}

impl<'a, T> Within<'a, T> {
    pub(super) fn new(runtime: &'a Handle, work: BoxFuture<'a, T>) -> Self {
        Self { runtime, work: Some(work) }
    }
}

impl<T> Future for Within<'_, T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let _entered = self.runtime.enter();
        self.work.as_mut().map_or(Poll::Pending, |work| work.as_mut().poll(context))
    }
}

impl<T> Drop for Within<'_, T> {
    fn drop(&mut self) {
        let _entered = self.runtime.enter();
        self.work = None;
    }
}
