//! Work that must not stall when its caller does.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::error::{Error, ErrorKind, Result};

/// Runs `work` in a task of its own. Use it where `work` takes a lock that renewals need, as
/// reconnecting does: a caller that stops polling would keep that lock for good.
///
/// # Errors
/// Those of `work`, or `Indeterminate` if its task ends without a result.
///
/// # Cancel safety
/// Dropping the future drops `work` with it.
pub fn in_own_task<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> impl Future<Output = Result<T>> + Send {
    // Boxed before the future is made, so that a rare, large `work` does not grow every caller's.
    spawn_lent(work.in_current_span().boxed())
}

async fn spawn_lent<T: Send + 'static>(work: BoxFuture<'static, Result<T>>) -> Result<T> {
    let lent = Lent(Arc::new(Mutex::new(Some(work))));
    let work = Arc::clone(&lent.0);
    let task = tokio::spawn(poll_fn(move |context| {
        work.lock().as_mut().map_or(Poll::Pending, |work| work.poll_unpin(context))
    }));
    AbortOnDropHandle::new(task).await.map_err(|error| {
        Error::new(ErrorKind::Indeterminate, "the request's task ended early").with_source(error)
    })?
}

/// Takes the work back when dropped. An aborted task would keep it until its runtime next runs.
struct Lent<T>(Arc<Mutex<Option<BoxFuture<'static, T>>>>);

impl<T> Drop for Lent<T> {
    fn drop(&mut self) {
        self.0.lock().take();
    }
}
