//! Talks to one member at a time, and moves to the next when it fails.
//!
//! The driver's own balancer keeps a dead or frozen member in rotation.

mod config;
mod txn;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use etcd_client::{Client, Txn};
use futures_util::future::select_ok;
use leasehold::adapter::in_own_task;
use leasehold::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use self::config::Config;
use crate::errors::{Cause, Failure, classify};

/// How long one member has to answer before the next is tried beside it.
const STAGGER: Duration = Duration::from_millis(150);
const CLOSED_FOR_CERTIFICATE: u32 = 5;

#[derive(Clone)]
pub(crate) struct Cluster(Arc<Shared>);

struct Shared {
    config: Config,
    state: Mutex<State>,
    connecting: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    link: Option<Arc<Link>>,
    endpoint: usize,
    highest_revision: i64,
    rollbacks: u64,
    /// Links that broke since the last answer.
    closed_in_a_row: u32,
}

/// A connection to one member.
pub(crate) struct Link {
    client: Client,
    endpoint: String,
    /// Tells streams, which have no deadline of their own, that the client has moved on.
    pub(crate) abandoned: CancellationToken,
}

impl Cluster {
    pub(crate) fn new(url: &str) -> Result<Self> {
        let config = Config::parse(url)?;
        // Spreads clients over the members.
        let state = Mutex::new(State {
            endpoint: rand::random_range(0..config.endpoints.len()),
            ..State::default()
        });
        Ok(Self(Arc::new(Shared { config, state, connecting: Default::default() })))
    }

    pub(crate) fn endpoint_count(&self) -> usize {
        self.0.config.endpoints.len()
    }

    /// Makes one request, and gives its answer with the link that carried it.
    pub(crate) async fn call<T, F>(
        &self,
        timeout: Duration,
        request: impl FnOnce(&Client) -> F,
    ) -> Result<(T, Arc<Link>)>
    where
        F: Future<Output = Result<T, etcd_client::Error>>,
    {
        let link = self.link(Instant::now() + timeout).await?;
        let failure = match timeout_at(Instant::now() + timeout, request(&link.client)).await {
            Ok(Ok(answer)) => {
                self.0.state.lock().closed_in_a_row = 0;
                return Ok((answer, link));
            }
            Ok(Err(error)) => classify(&link.endpoint, error),
            Err(_) => Failure::timed_out(&link.endpoint),
        };
        if failure.cause.needs_new_link() {
            if !link.abandoned.is_cancelled() {
                self.count_closed(failure.cause);
            }
            self.abandon(&link);
        }
        Err(failure.error)
    }

    pub(crate) fn abandon(&self, link: &Arc<Link>) {
        let mut state = self.0.state.lock();
        if state.link.take_if(|current| Arc::ptr_eq(current, link)).is_some() {
            state.endpoint = (state.endpoint + 1) % self.0.config.endpoints.len();
            link.abandoned.cancel();
        }
    }

    pub(crate) fn move_on(&self) {
        let link = self.0.state.lock().link.clone();
        link.inspect(|link| self.abandon(link));
    }

    async fn link(&self, deadline: Instant) -> Result<Arc<Link>> {
        if let Some(link) = &self.0.state.lock().link {
            return Ok(Arc::clone(link));
        }
        let cluster = self.clone();
        let reconnect = async move { cluster.reconnect(deadline).await };
        in_own_task(reconnect).await.map_err(Error::without_doubt)
    }

    async fn reconnect(&self, deadline: Instant) -> Result<Arc<Link>> {
        let late = |place: &str| {
            Error::new(
                ErrorKind::Unavailable,
                format!("cannot log in to etcd at {place}: no answer in time"),
            )
        };
        let connecting = timeout_at(deadline, self.0.connecting.lock()).await;
        let _connecting = connecting.map_err(|_| late(&self.0.config.endpoints.join(",")))?;
        let first = match &*self.0.state.lock() {
            State { link: Some(link), .. } => return Ok(Arc::clone(link)),
            state => state.endpoint,
        };
        let count = self.0.config.endpoints.len();
        let in_turn = self.0.config.endpoints.iter().enumerate().cycle().skip(first).take(count);
        let mut connects = Vec::new();
        for (turn, (at, endpoint)) in (0..).zip(in_turn) {
            connects.push(Box::pin(self.connect(at, endpoint, STAGGER * turn)));
        }
        let race = select_ok(connects);
        match timeout_at(deadline, race)
            .await
            .map_err(|_| late(&self.0.config.endpoints.join(",")))?
        {
            Ok(((at, link), _)) => {
                let mut state = self.0.state.lock();
                state.endpoint = at;
                Ok(Arc::clone(state.link.insert(Arc::new(link))))
            }
            Err(failure) => Err(self.blame_certificate(failure)),
        }
    }

    /// Gives `at` back with a link to that member, beginning after `delay`.
    async fn connect(
        &self,
        at: usize,
        endpoint: &str,
        delay: Duration,
    ) -> Result<(usize, Link), Failure> {
        if !delay.is_zero() {
            sleep(delay).await;
        }
        let fail = |error| classify(endpoint, error);
        let mut client =
            Client::connect([endpoint], Some(self.0.config.options.clone())).await.map_err(fail)?;
        let doubts_certificate =
            self.0.config.uses_tls() && self.0.state.lock().closed_in_a_row > 0;
        // A frozen member accepts connections, and would cost the request one of its few attempts.
        if self.0.config.endpoints.len() > 1 || doubts_certificate {
            client.txn(Txn::new()).await.map_err(fail)?;
            self.0.state.lock().closed_in_a_row = 0;
        }
        Ok((
            at,
            Link { client, endpoint: endpoint.to_owned(), abandoned: CancellationToken::new() },
        ))
    }

    /// Tells how many links in a row have now been closed without an answer.
    fn count_closed(&self, cause: Cause) -> u32 {
        let mut state = self.0.state.lock();
        let was_closed =
            matches!(cause, Cause::ConnectionClosed | Cause::ServerFailed | Cause::SpaceExceeded);
        state.closed_in_a_row =
            if was_closed { state.closed_in_a_row.saturating_add(1) } else { 0 };
        state.closed_in_a_row
    }

    /// Under TLS 1.3 a client certificate is refused after the handshake, and the driver can lose the
    /// alert. All that shows then is that one new connection after another is closed.
    ///
    /// Only for the errors of connecting: `Denied` says "not applied", which a request that was sent
    /// on a connection that broke may have been.
    fn blame_certificate(&self, Failure { cause, error }: Failure) -> Error {
        if self.count_closed(cause) < CLOSED_FOR_CERTIFICATE
            || !self.0.config.uses_tls()
            || cause != Cause::ConnectionClosed
        {
            return error;
        }
        let hint =
            "it closes each connection after the handshake; check the URL's ca, cert and key";
        Error::new(ErrorKind::Denied, format!("{error}; {hint}")).with_source(error)
    }
}

impl fmt::Debug for Cluster {
    /// The driver's options would show the password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.config.url.fmt(f)
    }
}
