//! News of tasks, on the channels `NAMESPACE/task/due` and `NAMESPACE/task/ended`.

use std::time::Duration;

use futures_util::StreamExt;
use leasehold::adapter::{Finding, News, Subscription, Verdict};
use leasehold::{Namespace, Result};
use tokio::time::{self, sleep};

use crate::connection::{Router, parse};

const PING_EVERY: Duration = Duration::from_secs(5);
const LINK_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) fn channel(namespace: &Namespace, news: News) -> String {
    format!("{}task/{}", namespace.key_prefix(), news.word())
}

pub(super) async fn publish(
    router: &Router,
    channel: &str,
    name: &str,
    timeout: Duration,
) -> Result<()> {
    let reply = router.command(name, redis::cmd("PUBLISH").arg(channel).arg(name), timeout).await?;
    parse::<u64>(reply).map(drop)
}

pub(super) async fn subscribe(router: Router, channel: String) -> Result<Subscription> {
    let subscription = router.subscribe(&channel, LINK_TIMEOUT).await?;
    let mut link = subscription.link;
    let until_silent = async move {
        while time::timeout(LINK_TIMEOUT, link.ping()).await.is_ok() {
            sleep(PING_EVERY).await;
        }
    };
    let names = subscription.messages.take_until(until_silent);
    Ok(names.map(|it| String::from_utf8_lossy(it.get_payload_bytes()).into_owned()).boxed())
}

pub(super) async fn inspect(router: &Router, namespace: &Namespace, timeout: Duration) -> Finding {
    const CHECK: &str = "news of tasks";
    let channel = format!("{}task/inspection", namespace.key_prefix());
    let check = async {
        publish(router, &channel, "", timeout).await?;
        router.subscribe(&channel, timeout).await
    };
    match check.await {
        Ok(_) => Finding::new(CHECK, Verdict::Passed, "may publish and subscribe"),
        Err(error) => {
            let fix = format!("allow PUBLISH and SUBSCRIBE on {}task/*", namespace.key_prefix());
            let detail = format!("workers poll, and a start can take a second ({error}): {fix}");
            Finding::new(CHECK, Verdict::Warning, detail)
        }
    }
}
