//! Waiting for a condition instead of for a fixed time.

use std::time::Duration;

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
    let polling = async {
        while !condition().await {
            sleep(POLL_INTERVAL).await;
        }
    };
    assert!(timeout(limit, polling).await.is_ok(), "not true within {limit:?}: {what}");
}
