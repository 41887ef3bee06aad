//! Waiting for a condition instead of for a fixed time.

use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{self, Instant};

/// Sleeps between two polls. A poll costs a request, so a long wait polls less often.
pub(crate) async fn pause_in_wait_since(started: Instant) {
    let pause = started.elapsed() / 10;
    time::sleep(pause.clamp(Duration::from_millis(10), Duration::from_millis(100))).await;
}

/// Polls `condition` until it holds: `eventually(timeout, "the key is gone", || async { .. })`.
///
/// # Panics
///
/// After `timeout`, even if a poll hangs. The message names `what`.
pub async fn eventually<F>(timeout: Duration, what: &str, mut condition: impl FnMut() -> F)
where
    F: Future<Output = bool>,
{
    until_some(timeout, what, || condition().map(|holds| holds.then_some(()))).await;
}

/// Like [`eventually`], for a poll that finds something.
pub(crate) async fn until_some<T, F>(
    timeout: Duration,
    what: &str,
    mut poll: impl FnMut() -> F,
) -> T
where
    F: Future<Output = Option<T>>,
{
    let started = Instant::now();
    let polling = async {
        loop {
            match poll().await {
                Some(found) => return found,
                None => pause_in_wait_since(started).await,
            }
        }
    };
    let found = time::timeout(timeout, polling).await;
    found.unwrap_or_else(|_| panic!("not true within {timeout:?}: {what}"))
}
