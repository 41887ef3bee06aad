//! What holds for every connection of a proxy.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// A link that has been unused may catch up by this much, which makes up for late timers.
const BURST: Duration = Duration::from_millis(20);

pub(super) struct Link {
    /// Where new connections go.
    pub(super) server: SocketAddr,
    pub(super) refusing: bool,
    pub(super) frozen: bool,
    pub(super) one_way: Duration,
    pub(super) forgets_after: Option<Duration>,
    /// How many there have been, in both directions and on all connections.
    pub(super) packets: AtomicUsize,
    pub(super) silent_at_packet: Option<usize>,
    pub(super) upstream: Option<Arc<Bandwidth>>,
    pub(super) downstream: Option<Arc<Bandwidth>>,
}

impl Link {
    pub(super) fn to(server: SocketAddr) -> Self {
        Self {
            server: loopback(server),
            refusing: false,
            frozen: false,
            one_way: Duration::ZERO,
            forgets_after: None,
            packets: AtomicUsize::new(0),
            silent_at_packet: None,
            upstream: None,
            downstream: None,
        }
    }
}

/// Keeps faults and load away from servers that others use.
pub(super) fn loopback(server: SocketAddr) -> SocketAddr {
    assert!(server.ip().is_loopback(), "{server} is not a loopback address");
    server
}

/// One direction of a slow link.
pub(super) struct Bandwidth {
    bytes_per_second: u32,
    free_at: Mutex<Instant>,
}

impl Bandwidth {
    pub(super) fn new(bytes_per_second: u32) -> Self {
        Self { bytes_per_second, free_at: Mutex::new(Instant::now()) }
    }

    /// Returns once the link has carried `bytes`, after what it was given before.
    pub(super) async fn carry(&self, bytes: usize) {
        let takes = Duration::from_secs_f64(bytes as f64 / f64::from(self.bytes_per_second));
        let carried_at = {
            let mut free_at = self.free_at.lock();
            *free_at = (*free_at).max(Instant::now() - BURST) + takes;
            *free_at
        };
        sleep_until(carried_at).await;
    }
}
