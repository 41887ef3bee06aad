//! Work that must not stall when its caller does.

use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::{Error, ErrorKind, Result};

/// Runs `work` in a task of its own. Use it where `work` takes a lock that renewals need, as
/// reconnecting does: a caller that stops polling would keep that lock for good.
///
/// # Errors
/// Those of `work`, or `Indeterminate` if its task ends without a result.
///
/// # Cancel safety
/// Dropping the future stops `work` at its next await.
pub async fn in_own_task<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let ended = AbortOnDropHandle::new(tokio::spawn(work.in_current_span())).await;
    ended.map_err(|error| {
        Error::new(ErrorKind::Indeterminate, "the request's task ended early").with_source(error)
    })?
}
