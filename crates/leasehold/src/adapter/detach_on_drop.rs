//! A request that runs to its end, whatever its caller does.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use tokio::runtime::Handle;

/// A request that a task takes over if its caller leaves. A sender gives up a silent connection only
/// when its timeout passes, which callers that leave sooner would never let happen.
pub(super) struct DetachOnDrop<T: Send + 'static>(Option<BoxFuture<'static, T>>);

impl<T: Send + 'static> DetachOnDrop<T> {
    pub(super) fn new(request: impl Future<Output = T> + Send + 'static) -> Self {
        Self(Some(Box::pin(request)))
    }
}

impl<T: Send + 'static> Future for DetachOnDrop<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let Some(mut request) = self.0.take() else { return Poll::Pending };
        let polled = request.as_mut().poll(context);
        self.0 = polled.is_pending().then_some(request);
        polled
    }
}

impl<T: Send + 'static> Drop for DetachOnDrop<T> {
    fn drop(&mut self) {
        if let Some(request) = self.0.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(request);
        }
    }
}
