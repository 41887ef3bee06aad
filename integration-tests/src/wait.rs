//! Waiting for a condition instead of for a fixed time.

use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{sleep, timeout};

pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Polls `condition` until it holds: `eventually(limit, "the key is gone", || async { .. })`.
///
/// # Panics
///
/// After `limit`, even if a poll hangs. The message names `what`.
pub async fn eventually<F>(limit: Duration, what: &str, mut condition: impl FnMut() -> F)
where
    F: Future<Output = bool>,
{
    until_some(limit, what, || condition().map(|holds| holds.then_some(()))).await;
}

/// Like [`eventually`], for a poll that finds something.
pub(crate) async fn until_some<T, F>(limit: Duration, what: &str, mut poll: impl FnMut() -> F) -> T
where
    F: Future<Output = Option<T>>,
{
    let polling = async {
        loop {
            match poll().await {
                Some(found) => return found,
                None => sleep(POLL_INTERVAL).await,
            }
        }
    };
    timeout(limit, polling).await.unwrap_or_else(|_| panic!("not true within {limit:?}: {what}"))
}
