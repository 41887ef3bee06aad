//! A TCP proxy that slows or breaks the link between one client and a healthy server.

mod connection;
mod link;
mod protocol;
mod relay;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

pub use self::connection::Connection;
use self::link::{Bandwidth, Link};

/// A test's own runtime ends with that test, and the test may block it or pause its clock.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build();
    runtime.expect("start the proxies' runtime")
});

/// A proxy on 127.0.0.1. It runs on other threads, so it goes on while a test blocks its own.
///
/// Dropping it closes every connection and discards what it holds.
pub struct Proxy {
    address: SocketAddr,
    link: watch::Sender<Link>,
    connections: Arc<Mutex<Vec<Connection>>>,
    acceptor: JoinHandle<()>,
}

impl Proxy {
    /// Starts a proxy in front of `server`, which must have a loopback address.
    pub async fn start(server: SocketAddr) -> Self {
        let binding = RUNTIME.spawn(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
        let listener = binding.await.expect("run the proxy").expect("bind the proxy");
        let address = listener.local_addr().expect("read the proxy's address");
        let link = watch::Sender::new(Link::to(server));
        let connections = Arc::default();
        let accepting = accept(listener, link.clone(), Arc::clone(&connections));
        Self { address, link, connections, acceptor: RUNTIME.spawn(accepting) }
    }

    /// Where clients connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Delays bytes by half of `round_trip` in each direction, on open and new connections.
    ///
    /// As on a long cable, they keep their order and none waits for the ones before it to arrive.
    pub fn delay(&self, round_trip: Duration) {
        self.link.send_modify(|link| link.one_way = round_trip / 2);
    }

    /// Limits each direction to `bytes_per_second`, which the connections share evenly.
    pub fn throttle(&self, bytes_per_second: u32) {
        let bandwidth = || Some(Arc::new(Bandwidth::new(bytes_per_second)));
        self.link.send_modify(|link| (link.upstream, link.downstream) = (bandwidth(), bandwidth()));
    }

    /// Sends new connections to `server`, as a changed DNS record does. Open ones stay where they are.
    pub fn redirect(&self, server: SocketAddr) {
        self.link.send_modify(|link| link.server = link::loopback(server));
    }

    /// While `refusing`, closes each new connection at once. Open ones work.
    pub fn refuse_new(&self, refusing: bool) {
        self.link.send_modify(|link| link.refusing = refusing);
    }

    /// Applies [`Connection::silence`] to the connections open now. New ones work.
    pub fn silence(&self) {
        self.open().for_each(|connection| connection.silence());
    }

    /// Silences the one connection that brings the packet with this number. See [`packets`](Self::packets).
    pub fn silence_at_packet(&self, number: usize) {
        self.link.send_modify(|link| link.silent_at_packet = Some(number));
    }

    /// Silences each connection that carries nothing for `idle`, as load balancers and NATs do.
    pub fn forget_idle(&self, idle: Duration) {
        self.link.send_modify(|link| link.forgets_after = Some(idle));
    }

    /// Passes nothing in either direction, on new connections too. Nothing is lost.
    pub fn freeze(&self) {
        self.link.send_modify(|link| link.frozen = true);
    }

    /// Undoes [`freeze`](Self::freeze).
    pub fn thaw(&self) {
        self.link.send_modify(|link| link.frozen = false);
    }

    /// Applies [`Connection::drop_replies`] to the connections open now. New ones work.
    pub fn drop_replies(&self) {
        self.open().for_each(|connection| connection.drop_replies());
    }

    /// Applies [`Connection::hold_requests`] to the connections open now. New ones work.
    pub fn hold_requests(&self) {
        self.open().for_each(|connection| connection.hold_requests());
    }

    /// Applies [`Connection::deliver_held`] to every connection.
    pub async fn deliver_held(&self) {
        for connection in self.connections() {
            connection.deliver_held().await;
        }
    }

    /// Applies [`Connection::kill`] to every connection. New ones work.
    pub fn kill_connections(&self) {
        self.connections().iter().for_each(Connection::kill);
    }

    /// Every connection so far, open or closed, oldest first.
    pub fn connections(&self) -> Vec<Connection> {
        self.connections.lock().clone()
    }

    /// The newest connection whose client has sent `bytes`, such as a lock's name.
    pub fn connection_that_sent(&self, bytes: impl AsRef<[u8]>) -> Option<Connection> {
        self.connections().into_iter().rfind(|connection| connection.has_sent(bytes.as_ref()))
    }

    /// How many connections are open.
    pub fn open_connections(&self) -> usize {
        self.open().count()
    }

    /// How many connections there have been.
    pub fn total_connections(&self) -> usize {
        self.connections.lock().len()
    }

    /// How often bytes have come, from either side of any connection.
    pub fn packets(&self) -> usize {
        self.link.borrow().packets.load(Relaxed)
    }

    /// Returns once no packet has come for a moment, as when a client has opened all that it needs.
    pub async fn until_quiet(&self) {
        let mut before = None;
        while before.replace(self.packets()) != Some(self.packets()) {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    /// The sum of [`Connection::requests`].
    pub fn requests(&self) -> usize {
        self.sum(Connection::requests)
    }

    /// The sum of [`Connection::held_requests`].
    pub fn held_requests(&self) -> usize {
        self.sum(Connection::held_requests)
    }

    /// The sum of [`Connection::request_bytes`].
    pub fn request_bytes(&self) -> usize {
        self.sum(Connection::request_bytes)
    }

    /// The sum of [`Connection::reply_bytes`].
    pub fn reply_bytes(&self) -> usize {
        self.sum(Connection::reply_bytes)
    }

    fn open(&self) -> impl Iterator<Item = Connection> {
        self.connections().into_iter().filter(Connection::is_open)
    }

    fn sum(&self, count: fn(&Connection) -> usize) -> usize {
        self.connections.lock().iter().map(count).sum()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.acceptor.abort();
    }
}

async fn accept(
    listener: TcpListener,
    link: watch::Sender<Link>,
    connections: Arc<Mutex<Vec<Connection>>>,
) {
    // Owned here, so that aborting this task ends them all.
    let mut relays = JoinSet::new();
    loop {
        let client = match listener.accept().await {
            Ok((client, _)) => client,
            Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => continue,
            Err(error) => panic!("the proxy cannot accept: {error}"),
        };
        if link.borrow().refusing {
            continue;
        }
        let connection = Connection::new(link.borrow().server);
        connections.lock().push(connection.clone());
        relays.spawn(relay::run(client, connection, link.subscribe()));
    }
}
