//! A connection that listens to one channel.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use leasehold::{Error, Result};
use redis::aio::{MultiplexedConnection, PubSubSink};
use redis::{Client, Msg, ProtocolVersion, RedisResult, Value};
use tokio::sync::mpsc;

use super::driver::{Direct, Driver, without_timeout};
use super::errors::no_connection;
use super::node::Node;
use super::overheard::{self, Burst, Pinger};

const PING_EVERY: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Subscription {
    /// Ends when the connection does.
    pub(crate) messages: BoxStream<'static, Msg>,
    pub(crate) link: Link,
}

pub(crate) enum Link {
    Resp2(PubSubSink),
    Resp3(MultiplexedConnection),
    Overheard(Pinger),
}

impl Link {
    /// Returns at any reply, even a refusal, and when the connection ends.
    pub(crate) async fn ping(&mut self) {
        match self {
            Self::Resp2(sink) => drop(sink.ping::<Value>().await),
            Self::Resp3(connection) => {
                drop(connection.send_packed_command(&redis::cmd("PING")).await)
            }
            Self::Overheard(pinger) => pinger.ping().await,
        }
    }
}

impl Subscription {
    /// Its messages, until its connection ends or goes silent.
    pub(crate) fn while_it_answers(self) -> impl Stream<Item = Msg> {
        let Self { messages, mut link } = self;
        messages.take_until(async move {
            while tokio::time::timeout(PING_TIMEOUT, link.ping()).await.is_ok() {
                tokio::time::sleep(PING_EVERY).await;
            }
        })
    }
}

impl Node {
    pub(super) async fn subscribe(
        &self,
        channel: &str,
        burst: Arc<Burst>,
        timeout: Duration,
    ) -> Result<Subscription> {
        let subscribing = match &self.dialer.driver {
            Driver::Direct(direct) => subscribe(direct, channel).boxed(),
            Driver::Primary(open) => Box::pin(async {
                let connection = without_timeout(open).await?;
                let (messages, pinger) = overheard::subscribe(connection, channel, burst).await?;
                Ok(Subscription { messages, link: Link::Overheard(pinger) })
            }),
            Driver::Cluster(_) => {
                return Err(Error::invalid("a cluster pool or client passes on no messages"));
            }
        };
        match tokio::time::timeout(timeout, subscribing).await {
            Ok(Ok(subscription)) => Ok(subscription),
            Ok(Err(error)) => Err(self.dialer.explain(error, timeout).await),
            Err(_) => Err(no_connection(&self.address)),
        }
    }
}

async fn subscribe(driver: &Direct, channel: &str) -> RedisResult<Subscription> {
    if !driver.needs_settings {
        let (mut sink, messages) = driver.client.get_async_pubsub().await?.split();
        sink.subscribe(channel).await?;
        return Ok(Subscription { messages: messages.boxed(), link: Link::Resp2(sink) });
    }
    // The driver's RESP2 subscriptions take no settings. Not every proxy speaks RESP3.
    let info = driver.client.get_connection_info();
    let account = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
    let (sender, mut pushes) = mpsc::unbounded_channel();
    let mut connection = Client::open(info.clone().set_redis_settings(account))?
        .get_multiplexed_async_connection_with_config(
            &driver.settings.clone().set_push_sender(sender),
        )
        .await?;
    connection.subscribe(channel).await?;
    let messages = stream::poll_fn(move |context| pushes.poll_recv(context))
        .filter_map(async |push| Msg::from_push_info(push));
    Ok(Subscription { messages: messages.boxed(), link: Link::Resp3(connection) })
}
