//! Moves one connection's bytes, as far as the faults in force allow.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{mpsc, watch};

use super::Connection;
use super::protocol::Splitter;

const BUFFER_BYTES: usize = 64 << 10;
/// A gRPC server abandons the calls of a closed connection, so late ones get this long to land.
const LINGER: Duration = Duration::from_secs(5);

pub(super) async fn run(client: TcpStream, connection: Connection, frozen: watch::Receiver<bool>) {
    let relay = Relay { connection, frozen };
    // A failure of either socket reaches the other side as a close, as it would without a proxy.
    let _ = relay.run(client).await;
    relay.connection.state.send_modify(|state| state.ended = true);
}

struct Relay {
    connection: Connection,
    frozen: watch::Receiver<bool>,
}

impl Relay {
    async fn run(&self, client: TcpStream) -> io::Result<()> {
        let server = TcpStream::connect(self.connection.server).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let (from_client, to_client) = client.into_split();
        let (mut from_server, to_server) = server.into_split();
        // Unbounded, so that the client's close is noticed behind whatever is held.
        let (queue, queued) = mpsc::unbounded_channel();

        let client_side = async {
            let replies = self.pass_replies(&mut from_server, to_client);
            let requests = async {
                self.queue_requests(from_client, queue).await;
                std::future::pending().await
            };
            tokio::select! {
                biased;
                () = self.connection.until(|state| state.killed) => {}
                () = requests => {}
                () = replies => return,
            }
            // The client's socket is closed by now. Held requests outlive it.
            let was_held = self.connection.state.borrow().was_held;
            if was_held {
                let _ = tokio::io::copy(&mut from_server, &mut tokio::io::sink()).await;
            }
        };
        tokio::select! {
            biased;
            () = client_side => Ok(()),
            result = self.send_requests(queued, to_server) => result,
        }
    }

    async fn queue_requests(
        &self,
        mut client: OwnedReadHalf,
        queue: mpsc::UnboundedSender<Vec<u8>>,
    ) {
        let mut splitter = Splitter::default();
        let mut buffer = vec![0; BUFFER_BYTES];
        while let Ok(length @ 1..) = client.read(&mut buffer).await {
            let mut batch = Vec::new();
            self.connection.state.send_modify(|state| {
                splitter.feed(&buffer[..length], |kind, message| {
                    if state.admit(kind, message) {
                        batch.extend_from_slice(message);
                    }
                });
                state.queued_bytes += batch.len();
            });
            let _ = queue.send(batch);
        }
        self.connection.state.send_modify(|state| state.client_closed = true);
    }

    async fn send_requests(
        &self,
        mut queued: mpsc::UnboundedReceiver<Vec<u8>>,
        mut server: OwnedWriteHalf,
    ) -> io::Result<()> {
        while let Some(batch) = queued.recv().await {
            self.connection.until(|state| !state.holding).await;
            self.until_thawed().await;
            server.write_all(&batch).await?;
            self.connection.state.send_modify(|state| state.queued_bytes -= batch.len());
        }
        if self.connection.state.borrow().was_held {
            tokio::time::sleep(LINGER).await;
        }
        self.until_thawed().await;
        server.shutdown().await?;
        // The last replies are still to come.
        std::future::pending().await
    }

    async fn pass_replies(&self, server: &mut OwnedReadHalf, mut client: OwnedWriteHalf) {
        let mut buffer = vec![0; BUFFER_BYTES];
        while let Ok(length @ 1..) = server.read(&mut buffer).await {
            self.connection.state.send_modify(|state| state.reply_bytes += length);
            self.until_thawed().await;
            let dropping = self.connection.state.borrow().dropping_replies;
            if !dropping {
                // A client that has gone must not take its held requests with it.
                let _ = client.write_all(&buffer[..length]).await;
            }
        }
        self.until_thawed().await;
    }

    async fn until_thawed(&self) {
        let _ = self.frozen.clone().wait_for(|frozen| !frozen).await;
    }
}
