//! Passing a session's bytes on, until it ends or its connection goes silent.
//!
//! A ping has a time limit. The application's statement cannot have one, so when it is slow the relay
//! asks the server, on a second connection, whether the session is at work on it.

use std::io;
use std::time::Duration;

use parking_lot::Mutex;
use postgres_protocol::message::frontend;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::time::{self, Instant};

use super::login::{self, Account, Session};
use super::route::Route;
use super::unconfirmed::Unconfirmed;
use super::wire::{Failure, Framing, Stream, ask, send};

const BUFFER_BYTES: usize = 32 << 10;
const TICK: Duration = Duration::from_millis(200);
/// Or as long as the login took, which is several round trips.
const PING_TIMEOUT: Duration = Duration::from_secs(1);
/// Before the first question about a statement. The pause doubles with each.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const MAX_PAUSE: Duration = Duration::from_secs(60);
const QUESTION_TIMEOUT: Duration = Duration::from_secs(5);
/// A large request may lie in buffers along a slow link while its session is still idle.
const SLOWEST_BYTES_PER_SECOND: u64 = 32 << 10;
const MAX_BUFFERED_BYTES: u64 = 8 << 20;

struct Traffic {
    requests: Framing,
    replies: Framing,
    last_request: u8,
    /// Requests that the server has yet to end with ReadyForQuery.
    unanswered: usize,
    is_pinging: bool,
    /// While the driver does not read, the server's silence means nothing.
    is_delivering: bool,
    bytes_since_reply: u64,
    moved_at: Instant,
}

impl Traffic {
    fn new() -> Self {
        Self {
            requests: Framing::default(),
            replies: Framing::default(),
            last_request: b'S',
            unanswered: 0,
            is_pinging: false,
            is_delivering: false,
            bytes_since_reply: 0,
            moved_at: Instant::now(),
        }
    }

    fn note_request(&mut self, bytes: &[u8]) {
        self.requests.scan(bytes, |tag| {
            // The driver's ping is a Sync that ends no other message.
            self.is_pinging = tag == b'S' && matches!(self.last_request, b'Q' | b'S');
            self.unanswered += usize::from(matches!(tag, b'Q' | b'S'));
            self.last_request = tag;
        });
        self.bytes_since_reply += bytes.len() as u64;
        self.moved_at = Instant::now();
    }

    fn note_reply(&mut self, bytes: &[u8]) {
        self.replies.scan(bytes, |tag| {
            self.unanswered = self.unanswered.saturating_sub(usize::from(tag == b'Z'));
        });
        (self.is_delivering, self.bytes_since_reply) = (true, 0);
    }

    /// When a reply that is due was last on its way.
    fn quiet_since(&self) -> Option<Instant> {
        let upload = self.bytes_since_reply.min(MAX_BUFFERED_BYTES) / SLOWEST_BYTES_PER_SECOND;
        let is_due = self.unanswered > 0 && !self.is_delivering;
        is_due.then(|| self.moved_at + Duration::from_secs(upload))
    }
}

struct Watch<'a> {
    traffic: Mutex<Traffic>,
    request_sent: Notify,
    ping_timeout: Duration,
    identity: Option<String>,
    route: &'a Route,
    account: &'a Account,
}

pub(super) async fn pass_on(
    driver: Stream,
    Session { server, identity, login_time, .. }: Session,
    route: &Route,
    account: &Account,
) -> io::Result<()> {
    let (traffic, request_sent) = (Mutex::new(Traffic::new()), Notify::new());
    let ping_timeout = PING_TIMEOUT.max(login_time);
    let watch = Watch { traffic, request_sent, ping_timeout, identity, route, account };
    let (mut from_driver, mut to_driver) = tokio::io::split(driver);
    let (from_server, to_server) = tokio::io::split(server);
    let is_silent = tokio::select! {
        biased;
        _ = watch.pass_replies(from_server, &mut to_driver) => false,
        () = watch.pass_requests(&mut from_driver, to_server) => watch.traffic.lock().unanswered > 0,
        () = watch.until_silent() => true,
    };
    let close = async {
        if is_silent && watch.traffic.lock().replies.is_between_messages() {
            let failure = Failure::new("08006", "the connection to the server has gone silent");
            to_driver.write_all(&failure.encode()).await?;
        }
        to_driver.shutdown().await?;
        // Were its next write to fail, the driver would not read the server's last words.
        tokio::io::copy(&mut from_driver, &mut tokio::io::sink()).await.map(drop)
    };
    // The server may not have noticed, and would keep the session's transaction and its locks.
    let end_session = async { is_silent && watch.is_abandoned("pg_terminate_backend(pid)").await };
    tokio::join!(close, end_session).0
}

impl Watch<'_> {
    /// Ends when the driver has closed the connection.
    async fn pass_requests(
        &self,
        mut driver: impl AsyncRead + Unpin,
        mut server: impl AsyncWrite + Unpin,
    ) {
        let mut buffer = Vec::with_capacity(BUFFER_BYTES);
        while let Ok(1..) = driver.read_buf(&mut buffer).await {
            self.traffic.lock().note_request(&buffer);
            self.request_sent.notify_one();
            // After a failure, what the server has sent is still to be read.
            let _ = write(&mut server, &mut buffer).await;
        }
    }

    async fn pass_replies(
        &self,
        mut server: impl AsyncRead + Unpin,
        mut driver: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let mut buffer = Vec::with_capacity(BUFFER_BYTES);
        let (mut unconfirmed, mut is_over) = (Unconfirmed::default(), false);
        while !is_over && server.read_buf(&mut buffer).await? > 0 {
            self.traffic.lock().note_reply(&buffer);
            is_over = unconfirmed.intercept(&mut buffer);
            write(&mut driver, &mut buffer).await?;
            let mut traffic = self.traffic.lock();
            (traffic.is_delivering, traffic.moved_at) = (false, Instant::now());
        }
        Ok(())
    }

    async fn until_silent(&self) {
        let (mut asked_about, mut pause, mut ask_at) = (None, FIRST_PAUSE, Instant::now());
        loop {
            if self.traffic.lock().unanswered == 0 {
                self.request_sent.notified().await;
            }
            time::sleep(TICK).await;
            let Some(since) = self.traffic.lock().quiet_since() else { continue };
            if self.traffic.lock().is_pinging && since.elapsed() >= self.ping_timeout {
                return;
            }
            if asked_about.replace(since) != Some(since) {
                (pause, ask_at) = (FIRST_PAUSE, since + FIRST_PAUSE);
            }
            if Instant::now() < ask_at {
                continue;
            }
            if self.is_abandoned("true").await {
                // The reply may have been on its way.
                time::sleep(self.ping_timeout).await;
                if self.traffic.lock().quiet_since() == Some(since) {
                    return;
                }
            }
            pause = MAX_PAUSE.min(pause * 2);
            ask_at = Instant::now() + pause;
        }
    }

    /// Whether the server says that the session is gone, or waits for us. If it waits, `action` runs.
    async fn is_abandoned(&self, action: &str) -> bool {
        let Some(identity) = &self.identity else { return false };
        // Only the role that logged in may see and end its sessions.
        let sql = format!(
            "SET LOCAL ROLE NONE; SELECT coalesce(bool_and(CASE \
                WHEN state LIKE 'idle%' OR wait_event = 'ClientWrite' THEN {action} ELSE false END), true) \
             FROM pg_catalog.pg_stat_activity WHERE {identity}"
        );
        let question = async {
            let mut server = login::to_primary(self.route, self.account).await.ok()?.server;
            let answer = ask(&mut server, &sql).await.ok();
            let goodbye = send(&mut server, |message| {
                frontend::terminate(message);
                Ok(())
            });
            let _ = goodbye.await;
            answer
        };
        let timeout = QUESTION_TIMEOUT.max(self.ping_timeout * 2);
        time::timeout(timeout, question).await.ok().flatten().as_deref() == Some("t")
    }
}

async fn write(to: &mut (impl AsyncWrite + Unpin), buffer: &mut Vec<u8>) -> io::Result<()> {
    let written = to.write_all(buffer).await;
    buffer.clear();
    written.and(to.flush().await)
}
