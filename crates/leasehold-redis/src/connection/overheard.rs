//! A subscription on a connection from the application's pool.
//!
//! The driver passes on messages only if it was told to before it connected, which a pool does not allow.
//! But it gives whatever arrives to the oldest request that has no reply, and Redis answers nothing to a
//! command of no words. So a number of those are kept waiting, and each gets one message.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Poll, ready};

use futures_util::stream::{self, BoxStream, FuturesUnordered, StreamExt};
use futures_util::task::AtomicWaker;
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{Cmd, Msg, RedisResult, Value};
use tokio::sync::{Notify, mpsc};

use super::hello::hello;

/// Beyond those for the expected [`Burst`]. Further messages are lost, which those who listen allow for.
const SPARE: usize = 256;

/// How many messages may come at once.
#[derive(Default)]
pub(crate) struct Burst {
    size: AtomicUsize,
    reader: AtomicWaker,
}

impl Burst {
    pub(crate) fn expect(&self, size: usize) {
        if self.size.swap(size, Relaxed) < size {
            self.reader.wake();
        }
    }
}

pub(crate) struct Pinger {
    /// A ping has to be among the waiting requests, since any of them may get its reply.
    pings: mpsc::Sender<()>,
    heard: Arc<Notify>,
}

impl Pinger {
    /// Returns when anything arrives, provided that the messages are being read.
    pub(super) async fn ping(&self) {
        let heard = self.heard.notified();
        let _ = self.pings.try_send(());
        heard.await;
    }
}

pub(super) async fn subscribe(
    mut connection: MultiplexedConnection,
    channel: &str,
    burst: Arc<Burst>,
) -> RedisResult<(BoxStream<'static, Msg>, Pinger)> {
    // In RESP3 the driver would know the messages from replies, and drop them.
    connection.send_packed_command(&hello()).await?;
    connection.send_packed_command(redis::cmd("SUBSCRIBE").arg(channel)).await?.extract_error()?;
    let send = move |command: Cmd| {
        let mut connection = connection.clone();
        async move { connection.req_packed_commands(redis::pipe().add_command(command), 0, 1).await }
    };
    let (pings, mut wanted) = mpsc::channel(1);
    let pinger = Pinger { pings, heard: Arc::default() };
    let (heard, mut waiting) = (Arc::clone(&pinger.heard), FuturesUnordered::new());
    let mut messages = stream::poll_fn(move |context| {
        burst.reader.register(context.waker());
        loop {
            waiting.extend(
                (waiting.len()..SPARE + burst.size.load(Relaxed)).map(|_| send(Cmd::new())),
            );
            while wanted.poll_recv(context) == Poll::Ready(Some(())) {
                waiting.push(send(redis::cmd("PING")));
            }
            let reply = ready!(waiting.poll_next_unpin(context)).and_then(|it| it.ok()?.pop());
            // An error answers a request that is not ours, such as a new login, which would get a message.
            let Some(reply) = reply.filter(|it| !matches!(it, Value::ServerError(_))) else {
                return Poll::Ready(None);
            };
            heard.notify_waiters();
            if let Some(message) = Msg::from_owned_value(reply) {
                return Poll::Ready(Some(message));
            }
        }
    })
    .boxed();
    // The reply to this ping comes after all of them have been sent.
    tokio::select! {
        biased;
        () = pinger.ping() => {}
        None = messages.next() => {
            return Err(std::io::Error::other("the server has ended the subscription").into());
        }
    }
    Ok((messages, pinger))
}
