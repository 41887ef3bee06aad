//! A connection that listens to one channel.

use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use leasehold::Result;
use redis::aio::{MultiplexedConnection, PubSubSink};
use redis::{Client, Msg, ProtocolVersion, RedisResult, Value};
use tokio::sync::mpsc;

use super::driver::Driver;
use super::errors::no_connection;
use super::node::Node;

pub(crate) struct Subscription {
    /// Ends when the connection does.
    pub(crate) messages: BoxStream<'static, Msg>,
    pub(crate) link: Link,
}

pub(crate) enum Link {
    Resp2(PubSubSink),
    Resp3(MultiplexedConnection),
}

impl Link {
    /// Returns at any reply, even a refusal, and when the connection ends.
    pub(crate) async fn ping(&mut self) {
        let _ = match self {
            Self::Resp2(sink) => sink.ping::<Value>().await,
            Self::Resp3(connection) => connection.send_packed_command(&redis::cmd("PING")).await,
        };
    }
}

impl Node {
    pub(super) async fn subscribe(&self, channel: &str, timeout: Duration) -> Result<Subscription> {
        match tokio::time::timeout(timeout, subscribe(&self.dialer.driver, channel)).await {
            Ok(Ok(subscription)) => Ok(subscription),
            Ok(Err(error)) => Err(self.dialer.explain(error, timeout).await),
            Err(_) => Err(no_connection(&self.address)),
        }
    }
}

async fn subscribe(driver: &Driver, channel: &str) -> RedisResult<Subscription> {
    if !driver.is_renamed {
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
