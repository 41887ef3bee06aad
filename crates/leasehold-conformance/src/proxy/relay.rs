//! Moves one connection's bytes, as far as the faults in force allow.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

use super::Connection;
use super::link::{Bandwidth, Link};
use super::protocol::Splitter;

const BUFFER_BYTES: usize = 64 << 10;
/// A gRPC server abandons the calls of a closed connection, so late ones get this long to land.
const LINGER: Duration = Duration::from_secs(5);
/// Beyond this many reads on their way to the client, the server has to wait.
const REPLIES_IN_TRANSIT: usize = 1024;

/// Bytes on their way.
struct Packet {
    bytes: Vec<u8>,
    due: Instant,
}

impl Packet {
    async fn arrive(self) -> Vec<u8> {
        // Timers round up to a millisecond, even those that are due already.
        if self.due > Instant::now() {
            tokio::time::sleep_until(self.due).await;
        }
        self.bytes
    }
}

pub(super) async fn run(client: TcpStream, connection: Connection, link: watch::Receiver<Link>) {
    let relay = Relay { connection, link };
    // A failure of either socket reaches the other side as a close, as it would without a proxy.
    let _ = relay.run(client).await;
    relay.connection.state.send_modify(|state| state.ended = true);
}

struct Relay {
    connection: Connection,
    link: watch::Receiver<Link>,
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
        queue: mpsc::UnboundedSender<Packet>,
    ) {
        let mut splitter = Splitter::default();
        let mut buffer = vec![0; BUFFER_BYTES];
        while let Ok(length @ 1..) = client.read(&mut buffer).await {
            if !self.carry(length, |link| &link.upstream).await {
                continue;
            }
            let mut batch = Vec::new();
            self.connection.state.send_modify(|state| {
                splitter.feed(&buffer[..length], |kind, message| {
                    if state.admit(kind, message) {
                        batch.extend_from_slice(message);
                    }
                });
                state.queued_bytes += batch.len();
            });
            let _ = queue.send(self.packet(batch));
        }
        self.connection.state.send_modify(|state| state.client_closed = true);
    }

    async fn send_requests(
        &self,
        mut queued: mpsc::UnboundedReceiver<Packet>,
        mut server: OwnedWriteHalf,
    ) -> io::Result<()> {
        while let Some(packet) = queued.recv().await {
            let batch = packet.arrive().await;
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

    async fn pass_replies(&self, server: &mut OwnedReadHalf, client: OwnedWriteHalf) {
        let (queue, queued) = mpsc::channel(REPLIES_IN_TRANSIT);
        tokio::join!(self.queue_replies(server, queue), self.send_replies(queued, client));
    }

    async fn queue_replies(&self, server: &mut OwnedReadHalf, queue: mpsc::Sender<Packet>) {
        let mut buffer = vec![0; BUFFER_BYTES];
        while let Ok(length @ 1..) = server.read(&mut buffer).await {
            self.connection.state.send_modify(|state| state.reply_bytes += length);
            if !self.carry(length, |link| &link.downstream).await {
                continue;
            }
            self.until_thawed().await;
            let _ = queue.send(self.packet(buffer[..length].to_vec())).await;
        }
        if !self.carry(0, |_| &None).await {
            self.connection.until(|state| state.client_closed).await;
        }
    }

    async fn send_replies(&self, mut queued: mpsc::Receiver<Packet>, mut client: OwnedWriteHalf) {
        while let Some(packet) = queued.recv().await {
            let bytes = packet.arrive().await;
            self.until_thawed().await;
            let dropping = self.connection.state.borrow().dropping_replies;
            if !dropping {
                // A client that has gone must not take its held requests with it.
                let _ = client.write_all(&bytes).await;
            }
        }
        self.until_thawed().await;
    }

    /// Takes the time that the link needs for `length` bytes. `false` if they are lost.
    async fn carry(&self, length: usize, direction: fn(&Link) -> &Option<Arc<Bandwidth>>) -> bool {
        let (forgets_after, bandwidth) = {
            let link = self.link.borrow();
            if length > 0 && link.silent_at_packet == Some(link.packets.fetch_add(1, Relaxed)) {
                self.connection.silence();
            }
            (link.forgets_after, direction(&link).clone())
        };
        let (mut carries, mut client_closed) = (false, false);
        self.connection.state.send_if_modified(|state| {
            (carries, client_closed) = (state.carries(forgets_after), state.client_closed);
            false
        });
        if let Some(bandwidth) = bandwidth.filter(|_| carries && !client_closed) {
            bandwidth.carry(length).await;
        }
        carries
    }

    fn packet(&self, bytes: Vec<u8>) -> Packet {
        Packet { bytes, due: Instant::now() + self.link.borrow().one_way }
    }

    async fn until_thawed(&self) {
        let _ = self.link.clone().wait_for(|link| !link.frozen).await;
    }
}
