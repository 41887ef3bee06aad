//! Reading values of unknown size over a link of unknown speed.

use std::time::Duration;

use crate::contract::batch::Value;
use crate::contract::store::Store;
use crate::contract::store_types::{Values, View};
use crate::error::{Error, Result};
use crate::retry::{Payload, Retry};

/// Internal, and never written.
const ABSENT_KEY: &str = "\u{1f}absent";

/// A read with a tiny reply. If it is answered where a larger request was not, the server is up.
pub(super) async fn probe<S: Store>(
    store: &S,
    view: View<'_>,
    timeout: Duration,
) -> Result<Option<Value>> {
    store.get(view, ABSENT_KEY, timeout).await
}

/// Like [`retry_read`](crate::retry::retry_read), for a reply that may be as large as any write.
pub(crate) async fn retry_large_read<S: Store, T, F>(
    store: &S,
    view: View<'_>,
    timeout: Duration,
    mut attempt: impl FnMut(Duration) -> F,
) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let mut retry = Retry::new(timeout);
    loop {
        let error = match retry.attempt(&mut attempt).await {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        let largest = store.limits().value_bytes.saturating_add(Values::ENOUGH_BYTES);
        let largest = Payload::ReceivesAtMost(largest);
        // Boxed, so that the future of every read is not larger for it.
        Box::pin(retry.allow_for_slow_link(largest, |timeout| probe(store, view, timeout))).await;
        retry.pause(error).await.map_err(Error::without_doubt)?;
    }
}
