//! The contract for connections, which [`backend_connection_tests!`](crate::backend_connection_tests)
//! and [`store_connection_tests!`](crate::store_connection_tests) check through a [`Proxy`].
//!
//! | when | an adapter |
//! |---|---|
//! | a connection goes silent: idle, busy, or while it is opened | gives it up within the request's timeout, with the others that are as likely to be silent. No caller sees an error, no lease is lost, waiters are still woken, and nothing leaks |
//! | the address leads to a replica | fails as `Unavailable`, for fenced reads too, and connects anew for the next attempt |
//! | the server refuses new connections | does all its work over those that are open. A client that has none fails as `Unavailable`, in the server's words |
//! | the link is slow | needs nothing but the timeout that it is given |
//!
//! The cases run with the default TTL and timeout.

#[doc(hidden)]
pub mod backend;
mod busy;
#[doc(hidden)]
pub mod store;

use std::net::SocketAddr;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use leasehold::adapter::async_trait;
use leasehold::{ErrorKind, Namespace, Result};

use crate::proxy::Proxy;
use crate::support::{fails_with, random_namespace};

/// How long a client may take to be back at work. Three times its timeout, for busy test machines.
const RECOVERY: Duration = Duration::from_secs(15);
/// Three times the round trip up to which no amount of load may cause an error.
const FAR: Duration = Duration::from_millis(240);
/// Each waits for a timeout, and has connections of its own meanwhile.
const SILENCED_CLIENTS_AT_ONCE: usize = 10;

/// A running server on a loopback address, and the adapter under test.
#[async_trait]
pub trait Server: Send + Sync + 'static {
    /// The backend or the store.
    type Client;

    /// Where the server listens.
    fn address(&self) -> SocketAddr;

    /// A new client with default settings, which connects to `address` on first use.
    fn client(&self, address: SocketAddr) -> Self::Client;

    /// For a server that tells clients where to connect: makes it name `address`.
    async fn announce(&self, _address: SocketAddr) {}

    /// Starts a replica that has the server's data and lasts as long as `self`.
    async fn start_replica(&self) -> SocketAddr;

    /// Makes the server refuse new connections, and gives words of its refusal. The default is
    /// for servers with no such limit, and has the proxy refuse them.
    async fn refuse_connections(&self, proxy: &Proxy) -> &'static str {
        proxy.refuse_new(true);
        ""
    }

    /// Undoes [`refuse_connections`](Self::refuse_connections).
    async fn accept_connections(&self, proxy: &Proxy) {
        proxy.refuse_new(false);
    }
}

/// A server behind a proxy, and a namespace that nobody else uses.
#[doc(hidden)]
pub struct Setup<S> {
    server: S,
    proxy: Proxy,
    namespace: Namespace,
}

impl<S: Server> Setup<S> {
    pub async fn start(server: S) -> Self {
        let proxy = Proxy::start(server.address()).await;
        server.announce(proxy.address()).await;
        Self { server, proxy, namespace: random_namespace() }
    }

    fn client(&self) -> S::Client {
        self.server.client(self.proxy.address())
    }

    /// Runs `work` once for each packet that it takes, with a new client whose connection goes
    /// silent at that packet. Each run gets a lock name of its own.
    async fn silence_at_each_packet(&self, work: impl AsyncFn(S::Client, &str) -> Result<()>) {
        let run = async |silent_at: Option<usize>, name: &str| {
            let proxy = Proxy::start(self.server.address()).await;
            silent_at.inspect(|packet| proxy.silence_at_packet(*packet));
            let worked = work(self.server.client(proxy.address()), name).await;
            worked.unwrap_or_else(|error| panic!("silent at packet {silent_at:?}: {error}"));
            proxy.packets()
        };
        // The first client may have a schema to create.
        run(None, "first").await;
        let packets = run(None, "second").await;
        assert!(packets > 0, "the client does not use the address that it is given");
        let each = async |packet| _ = run(Some(packet), &format!("silent/{packet}")).await;
        stream::iter(0..packets).for_each_concurrent(SILENCED_CLIENTS_AT_ONCE, each).await;
    }

    /// `request` must fail while the address leads to a replica. Afterwards it leads to the server
    /// again, but the connections to the replica stay open.
    async fn assert_refused_by_a_replica<T>(&self, request: impl IntoFuture<Output = Result<T>>) {
        self.proxy.redirect(self.server.start_replica().await);
        self.proxy.kill_connections();
        self.proxy.until_quiet().await;
        // A write that met a closed connection first is rightly in doubt.
        let error = request.await.map(drop).expect_err("the replica's answer is refused");
        assert!(error.is_transient(), "{error}");
        self.proxy.redirect(self.server.address());
    }
}

#[track_caller]
fn assert_turned_away<T>(result: Result<T>, reason: &str) {
    let message = fails_with(ErrorKind::Unavailable, result.map(drop)).to_string();
    assert!(message.contains(reason), "{message:?} does not quote {reason:?}");
}
