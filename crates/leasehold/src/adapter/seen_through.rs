//! A request that runs to its end, whatever its caller does.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use tokio::runtime::Handle;

/// A request that a task takes over if its caller leaves. A sender gives up a silent connection only
/// when the limit passes, which callers with less patience would never let happen.
pub(super) struct SeenThrough<T: Send + 'static>(Option<BoxFuture<'static, T>>);

impl<T: Send + 'static> SeenThrough<T> {
    pub(super) fn new(request: impl Future<Output = T> + Send + 'static) -> Self {
        Self(Some(Box::pin(request)))
    }
}

impl<T: Send + 'static> Future for SeenThrough<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let Some(mut request) = self.0.take() else { return Poll::Pending };
        let polled = request.as_mut().poll(context);
        self.0 = polled.is_pending().then_some(request);
        polled
    }
}

impl<T: Send + 'static> Drop for SeenThrough<T> {
    fn drop(&mut self) {
        if let Some(request) = self.0.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(request);
        }
    }
}
