//! One connection through the proxy, as a test sees it.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::protocol::Kind;

const CAPTURE_LIMIT_BYTES: usize = 16 << 20;
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(30);
/// The proxy does not parse replies, so silence is its only sign that a replay is over.
const SILENCE: Duration = Duration::from_millis(300);

/// A handle to one connection, which stays usable after the connection has closed.
#[derive(Clone)]
pub struct Connection {
    pub(super) server: SocketAddr,
    pub(super) state: watch::Sender<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) dropping_replies: bool,
    pub(super) silent: bool,
    last_used: Option<Instant>,
    pub(super) holding: bool,
    /// Stays set after the hold has ended.
    pub(super) was_held: bool,
    pub(super) killed: bool,
    pub(super) client_closed: bool,
    pub(super) ended: bool,
    held_requests: usize,
    /// Read from the client, and not yet written to the server.
    pub(super) queued_bytes: usize,
    pub(super) reply_bytes: usize,
    requests: usize,
    request_bytes: usize,
    captured: Vec<u8>,
    capture_overflowed: bool,
}

impl State {
    /// Notes that bytes have come, and says whether the connection still carries them.
    pub(super) fn carries(&mut self, forgets_after: Option<Duration>) -> bool {
        let idle = self.last_used.replace(Instant::now()).map(|at| at.elapsed());
        self.silent |= idle.zip(forgets_after).is_some_and(|(idle, most)| idle > most);
        !self.silent
    }

    /// Accounts for a message from the client, and says whether the server should get it.
    pub(super) fn admit(&mut self, kind: Kind, message: &[u8]) -> bool {
        self.request_bytes += message.len();
        if kind == Kind::Request {
            self.requests += 1;
            self.held_requests += usize::from(self.holding);
        }
        // A late or replayed request would not land with its cancellation right behind it.
        if kind == Kind::Cancellation {
            return !self.holding;
        }
        self.capture_overflowed |= self.captured.len() + message.len() > CAPTURE_LIMIT_BYTES;
        if !self.capture_overflowed {
            self.captured.extend_from_slice(message);
        }
        true
    }
}

impl Connection {
    pub(super) fn new(server: SocketAddr) -> Self {
        Self { server, state: watch::Sender::default() }
    }

    /// Discards replies from now on, while requests still reach the server.
    ///
    /// There is no way back: after a gap, the client would match replies to the wrong requests.
    pub fn drop_replies(&self) {
        self.state.send_modify(|state| state.dropping_replies = true);
    }

    /// Discards all that either side sends from now on, and never tells the client of a close.
    /// The server does see the client close, so that it is not left with the session.
    pub fn silence(&self) {
        self.state.send_modify(|state| state.silent = true);
    }

    /// Keeps requests back until [`deliver_held`](Self::deliver_held), even if the client closes
    /// the connection or it is killed. gRPC cancellations sent meanwhile are lost.
    pub fn hold_requests(&self) {
        self.state.send_modify(|state| {
            state.holding = true;
            state.was_held = true;
        });
    }

    /// Ends the hold, and returns once the held requests are written to the server on their
    /// original connection. The server may not have applied them yet.
    pub async fn deliver_held(&self) {
        if !self.state.send_if_modified(|state| std::mem::take(&mut state.holding)) {
            return;
        }
        let delivery = self.until(|state| state.queued_bytes == 0 || state.ended);
        timeout(DELIVERY_TIMEOUT, delivery).await.expect("deliver held requests (is it frozen?)");
        assert!(
            self.held_requests() == 0 || self.state.borrow().queued_bytes == 0,
            "the server closed the connection before the held requests were delivered"
        );
        self.state.send_modify(|state| state.held_requests = 0);
    }

    /// Closes the connection. What is on its way is lost, except for held requests.
    pub fn kill(&self) {
        self.state.send_modify(|state| state.killed = true);
    }

    /// Sends all that the client has sent, from its login on, to the server on a new connection.
    /// Returns the replies once the server has fallen silent.
    pub async fn replay(&self) -> Vec<u8> {
        let requests = {
            let state = self.state.borrow();
            assert!(!state.capture_overflowed, "over {CAPTURE_LIMIT_BYTES} bytes to replay");
            state.captured.clone()
        };
        let mut server = TcpStream::connect(self.server).await.expect("connect for the replay");
        let mut replies = Vec::new();
        let replay = async {
            server.write_all(&requests).await.expect("send the replay");
            server.read_buf(&mut replies).await.expect("read the replay's first reply");
            while let Ok(Ok(1..)) = timeout(SILENCE, server.read_buf(&mut replies)).await {}
        };
        timeout(DELIVERY_TIMEOUT, replay).await.expect("finish the replay");
        replies
    }

    /// Whether the client has sent `bytes` within its first 16 MiB.
    pub fn has_sent(&self, bytes: impl AsRef<[u8]>) -> bool {
        let bytes = bytes.as_ref();
        self.state.borrow().captured.windows(bytes.len()).any(|window| window == bytes)
    }

    /// Whether the client is still connected.
    pub fn is_open(&self) -> bool {
        let state = self.state.borrow();
        !(state.client_closed || state.killed || state.ended)
    }

    /// Whether it has been [silenced](Self::silence).
    pub fn is_silent(&self) -> bool {
        self.state.borrow().silent
    }

    /// How many Redis commands or gRPC calls the client has sent. A gRPC stream counts once.
    /// For other protocols, how many reads it took.
    pub fn requests(&self) -> usize {
        self.state.borrow().requests
    }

    /// How many of those are being held.
    pub fn held_requests(&self) -> usize {
        self.state.borrow().held_requests
    }

    /// How many bytes the client has sent.
    pub fn request_bytes(&self) -> usize {
        self.state.borrow().request_bytes
    }

    /// How many bytes the server has sent, dropped ones included.
    pub fn reply_bytes(&self) -> usize {
        self.state.borrow().reply_bytes
    }

    pub(super) async fn until(&self, condition: impl FnMut(&State) -> bool) {
        // The channel cannot close while `self` has a sender.
        let _ = self.state.subscribe().wait_for(condition).await;
    }
}
