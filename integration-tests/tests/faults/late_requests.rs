//! Requests that reach their server after the client has given up on them.

use std::time::Duration;

use integration_tests::{Proxy, SOON, eventually};
use tokio::time::sleep;

/// The proxy does not parse replies, so silence is the only sign that the last one has come.
const SILENCE: Duration = Duration::from_millis(300);

/// Waits until no request or reply is on its way.
pub async fn until_quiet(proxy: &Proxy) {
    let traffic = || proxy.request_bytes() + proxy.reply_bytes();
    eventually(SOON, "the link is quiet", || async {
        let so_far = traffic();
        sleep(SILENCE).await;
        traffic() == so_far
    })
    .await;
}

/// Lets the held requests reach the server, and waits until it has answered them.
pub async fn deliver_late(proxy: &Proxy) {
    let mut late = proxy.connections();
    late.retain(|connection| connection.held_requests() > 0);
    assert!(!late.is_empty(), "no request was held");
    let replies = || late.iter().map(|connection| connection.reply_bytes()).sum::<usize>();
    let before = replies();
    proxy.deliver_held().await;
    eventually(SOON, "the server has answered the late requests", || async {
        let so_far = replies();
        sleep(SILENCE).await;
        so_far > before && replies() == so_far
    })
    .await;
}
