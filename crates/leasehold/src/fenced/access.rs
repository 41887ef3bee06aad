//! Lets a store add its own kinds of access to a [`Fenced`] handle.

use super::handle::Fenced;
use crate::contract::store::Store;
use crate::error::Result;
use crate::meter::Access;

/// Runs a `request` that reads under the handle's fence. A refusal finishes the handle.
///
/// # Errors
/// The request's, and why the handle is finished if it is so before or after the request.
pub async fn fenced_read<S: Store, A, T>(
    handle: &Fenced<S, A>,
    request: impl Future<Output = Result<T>>,
) -> Result<T> {
    handle.access(Access::Read, request).await
}

/// Runs a `request` that writes under the handle's fence. A refusal finishes the handle.
///
/// # Errors
/// The request's, or why the handle is finished, in which case the request is not polled.
pub async fn fenced_write<S: Store, T>(
    handle: &Fenced<S>,
    request: impl Future<Output = Result<T>>,
) -> Result<T> {
    handle.access(Access::Write, request).await
}
