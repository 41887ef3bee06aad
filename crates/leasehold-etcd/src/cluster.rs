//! Talks to one member at a time, and moves to the next when it fails.
//!
//! The driver's own balancer keeps a dead or frozen member in rotation.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use etcd_client::proto::{PbTxnOpResponse, PbTxnResponse};
use etcd_client::{
    Certificate, Client, ConnectOptions, GetOptions, Identity, KeyValue, TlsOptions, Txn, TxnOp,
    TxnResponse,
};
use futures_util::future::select_ok;
use leasehold::adapter::{ServerUrl, TlsFiles, in_own_task, retry};
use leasehold::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::errors::classify;
use crate::keys::{gets, revision};

/// How long one member has to answer before the next is tried beside it.
const STAGGER: Duration = Duration::from_millis(150);
const CLOSED_FOR_CERTIFICATE: u32 = 5;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The driver's default of 4 MiB is too small for a batch of long queues.
const MAX_REPLY_BYTES: usize = 256 << 20;

#[derive(Clone)]
pub(crate) struct Cluster(Arc<Shared>);

struct Shared {
    url: ServerUrl,
    endpoints: Vec<String>,
    options: ConnectOptions,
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
        let mut url = ServerUrl::parse(url)?;
        let with_tls = url.scheme == "etcds";
        if !with_tls && url.scheme != "etcd" {
            return Err(url.error("start it with etcd:// or etcds://"));
        }
        if url.hosts.is_empty() || url.path.len() > 1 {
            return Err(url.error("give hosts and no path, as in etcd://HOST:2379,HOST:2379"));
        }
        // Without this, a member that is cut off keeps watches open and silent.
        let mut options = ConnectOptions::new().with_require_leader(true);
        match (&url.user, &url.password) {
            (Some(user), Some(password)) => options = options.with_user(user, password),
            (None, None) => {}
            _ => return Err(url.error("give both a user and a password, or neither")),
        }
        if let Some(files) = url.take_tls(with_tls)? {
            options = options.with_tls(tls_options(files));
        }
        url.refuse_other_options("ca, cert or key")?;
        let endpoints: Vec<String> = url.hosts.iter().map(endpoint).collect();
        // Spreads clients over the members.
        let state = Mutex::new(State {
            endpoint: rand::random_range(0..endpoints.len()),
            ..State::default()
        });
        Ok(Self(Arc::new(Shared {
            url,
            endpoints,
            options,
            state,
            connecting: Default::default(),
        })))
    }

    /// Checks that a member with a leader answers and accepts the account.
    pub(crate) async fn probe(&self) -> Result<()> {
        let probed = retry(CONNECT_TIMEOUT, |limit| self.txn(Txn::new(), limit)).await;
        probed.map(drop).map_err(Error::without_doubt)
    }

    pub(crate) fn endpoint_count(&self) -> usize {
        self.0.endpoints.len()
    }

    /// How often the revision has been seen to go backwards, as after a restore.
    pub(crate) fn rollbacks(&self) -> u64 {
        self.0.state.lock().rollbacks
    }

    pub(crate) async fn txn(&self, txn: Txn, limit: Duration) -> Result<TxnResponse> {
        self.txn_within(txn, MAX_REPLY_BYTES, limit).await
    }

    /// A reply of more than `reply_bytes` is not received, and is `Invalid`.
    pub(crate) async fn txn_within(
        &self,
        txn: Txn,
        reply_bytes: usize,
        limit: Duration,
    ) -> Result<TxnResponse> {
        let (highest, rollbacks) = {
            let state = self.0.state.lock();
            (state.highest_revision, state.rollbacks)
        };
        let send = |client: &Client| {
            let mut kv = client.kv_client().max_decoding_message_size(reply_bytes);
            async move { kv.txn(txn).await }
        };
        let (response, _) = Box::pin(self.call(limit, send)).await?;
        if !is_whole(&response.0) {
            return Err(Error::unreadable("a reply from etcd"));
        }
        if revision(&response) < highest {
            self.saw_rollback(rollbacks);
        }
        let mut state = self.0.state.lock();
        if state.rollbacks == rollbacks {
            state.highest_revision = state.highest_revision.max(revision(&response));
        }
        Ok(response)
    }

    /// Counts a rollback, unless one has been counted since there were `rollbacks`.
    pub(crate) fn saw_rollback(&self, rollbacks: u64) {
        let mut state = self.0.state.lock();
        if state.rollbacks == rollbacks {
            tracing::warn!("etcd has gone backwards; the leases from before are given up");
            (state.rollbacks, state.highest_revision) = (rollbacks + 1, 0);
        }
    }

    pub(crate) async fn get(
        &self,
        key: &str,
        options: Option<GetOptions>,
        limit: Duration,
    ) -> Result<Vec<KeyValue>> {
        self.read(TxnOp::get(key, options), limit).await
    }

    pub(crate) async fn read(&self, get: TxnOp, limit: Duration) -> Result<Vec<KeyValue>> {
        let response =
            self.txn(Txn::new().and_then([get]), limit).await.map_err(Error::without_doubt)?;
        gets(&response).map(|[found]| found)
    }

    /// Makes one request, and gives its answer with the link that carried it.
    pub(crate) async fn call<T, F>(
        &self,
        limit: Duration,
        request: impl FnOnce(&Client) -> F,
    ) -> Result<(T, Arc<Link>)>
    where
        F: Future<Output = Result<T, etcd_client::Error>>,
    {
        let link = self.link(Instant::now() + limit).await?;
        let error = match timeout_at(Instant::now() + limit, request(&link.client)).await {
            Ok(Ok(answer)) => {
                self.0.state.lock().closed_in_a_row = 0;
                return Ok((answer, link));
            }
            Ok(Err(error)) => match classify(&link.endpoint, error) {
                failure if failure.reconnect => failure.error,
                failure => return Err(failure.error),
            },
            Err(_) => Error::new(
                ErrorKind::Indeterminate,
                format!("etcd at {} did not answer in time", link.endpoint),
            ),
        };
        if !link.abandoned.is_cancelled() {
            self.count_closed(&error);
        }
        self.abandon(&link);
        Err(error)
    }

    pub(crate) fn abandon(&self, link: &Arc<Link>) {
        let mut state = self.0.state.lock();
        if state.link.take_if(|current| Arc::ptr_eq(current, link)).is_some() {
            state.endpoint = (state.endpoint + 1) % self.0.endpoints.len();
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
        let _connecting = connecting.map_err(|_| late(&self.0.endpoints.join(",")))?;
        let first = match &*self.0.state.lock() {
            State { link: Some(link), .. } => return Ok(Arc::clone(link)),
            state => state.endpoint,
        };
        let count = self.0.endpoints.len();
        let in_turn = self.0.endpoints.iter().enumerate().cycle().skip(first).take(count);
        let mut connects = Vec::new();
        for (turn, (at, endpoint)) in (0..).zip(in_turn) {
            connects.push(Box::pin(self.connect(at, endpoint, STAGGER * turn)));
        }
        let race = select_ok(connects);
        match timeout_at(deadline, race).await.map_err(|_| late(&self.0.endpoints.join(",")))? {
            Ok(((at, link), _)) => {
                let mut state = self.0.state.lock();
                state.endpoint = at;
                Ok(Arc::clone(state.link.insert(Arc::new(link))))
            }
            Err(error) => Err(self.blame_certificate(error)),
        }
    }

    /// Gives `at` back with a link to that member, beginning after `delay`.
    async fn connect(&self, at: usize, endpoint: &str, delay: Duration) -> Result<(usize, Link)> {
        if !delay.is_zero() {
            sleep(delay).await;
        }
        let fail = |error| classify(endpoint, error).error;
        let mut client =
            Client::connect([endpoint], Some(self.0.options.clone())).await.map_err(fail)?;
        let doubts_certificate = self.uses_tls() && self.0.state.lock().closed_in_a_row > 0;
        // A frozen member accepts connections, and would cost the request one of its few attempts.
        if self.0.endpoints.len() > 1 || doubts_certificate {
            client.txn(Txn::new()).await.map_err(fail)?;
            self.0.state.lock().closed_in_a_row = 0;
        }
        Ok((
            at,
            Link { client, endpoint: endpoint.to_owned(), abandoned: CancellationToken::new() },
        ))
    }

    fn uses_tls(&self) -> bool {
        self.0.url.scheme == "etcds"
    }

    /// Tells how many links in a row have now been closed without an answer.
    fn count_closed(&self, error: &Error) -> u32 {
        let mut state = self.0.state.lock();
        let was_closed =
            error.kind() == ErrorKind::Indeterminate && !error.to_string().contains("in time");
        state.closed_in_a_row =
            if was_closed { state.closed_in_a_row.saturating_add(1) } else { 0 };
        state.closed_in_a_row
    }

    /// Under TLS 1.3 a client certificate is refused after the handshake, and the driver can lose the
    /// alert. All that shows then is that one new connection after another is closed.
    ///
    /// Only for the errors of connecting: `Denied` says "not applied", which a request that was sent
    /// on a connection that broke may have been.
    fn blame_certificate(&self, error: Error) -> Error {
        if self.count_closed(&error) < CLOSED_FOR_CERTIFICATE
            || !self.uses_tls()
            || error.to_string().contains("etcdserver")
        {
            return error;
        }
        let hint =
            "it closes each connection after the handshake; check the URL's ca, cert and key";
        Error::new(ErrorKind::Denied, format!("{error}; {hint}")).with_source(error)
    }
}

/// The driver panics on an operation's reply that is empty.
fn is_whole(response: &PbTxnResponse) -> bool {
    response.responses.iter().all(|operation| match &operation.response {
        Some(PbTxnOpResponse::ResponseTxn(nested)) => is_whole(nested),
        reply => reply.is_some(),
    })
}

fn endpoint((host, port): &(String, Option<u16>)) -> String {
    let port = port.unwrap_or(2379);
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

fn tls_options(files: TlsFiles) -> TlsOptions {
    let options = match files.ca {
        Some(ca) => TlsOptions::new().ca_certificate(Certificate::from_pem(ca)),
        None => TlsOptions::new().with_native_roots(),
    };
    match files.identity {
        Some((cert, key)) => options.identity(Identity::from_pem(cert, key)),
        None => options,
    }
}

impl fmt::Debug for Cluster {
    /// The driver's options would show the password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.url.fmt(f)
    }
}
