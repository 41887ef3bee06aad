//! Opens connections to one server, and makes sure that each is accepted and leads to a primary.

use std::collections::BTreeSet;
use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use leasehold::{Error, ErrorKind, Result};
use redis::{Cmd, RedisError, RedisResult, Value};
use tokio::time;

use super::config::{Address, Config, Topology};
use super::diagnosis::{Answer, knock};
use super::driver::Driver;
use super::errors::{
    Cause, connect_error, is_certificate_refusal, not_primary, parse, refusal, reply_text,
};
use super::hello::{Hello, hello};
use super::routed::SharedConnections;
use super::slot_map::slot_owners;
use super::wire::Wire;

/// How long a first connection may take before the server is asked whether it agrees about TLS.
const KNOCK_AFTER: Duration = Duration::from_millis(500);
const KNOCK_WITHIN: Duration = Duration::from_secs(1);

pub(super) struct Dialer {
    pub(super) address: Address,
    pub(super) driver: Driver,
    config: Arc<Config>,
    is_sentinel: bool,
    has_answered: AtomicBool,
    answers_hello: AtomicBool,
}

impl Dialer {
    pub(super) fn new(
        config: &Arc<Config>,
        address: Address,
        is_sentinel: bool,
        shared: &SharedConnections,
    ) -> Result<Self> {
        let driver = Driver::new(config, &address, is_sentinel, shared);
        let driver = driver.map_err(|error| config.error(&error.to_string()))?;
        let (config, (has_answered, answers_hello)) = (Arc::clone(config), Default::default());
        Ok(Self { address, driver, config, is_sentinel, has_answered, answers_hello })
    }

    pub(super) fn answers_hello(&self) -> bool {
        self.answers_hello.load(Ordering::Relaxed)
    }

    /// Any reply to it shows that a connection works. `HELLO` needs no permission.
    pub(super) fn ping(&self) -> Cmd {
        if self.answers_hello() { hello() } else { redis::cmd("PING") }
    }

    /// The caller sets the time limit. `timeout` is how long it would like to wait.
    pub(super) async fn open(&self, timeout: Duration) -> Result<Wire> {
        let ignored = async {
            time::sleep(KNOCK_AFTER.min(timeout / 3)).await;
            if !self.has_answered.load(Ordering::Relaxed)
                && let Some(answer) = self.knock(self.config.tls.is_none()).await
                // The connection that is being opened may have taken the server's last place.
                && !matches!(answer, Answer::Refusal(_))
                && let Some(error) = self.blame(&answer)
            {
                return error;
            }
            pending().await
        };
        let error = tokio::select! {
            biased;
            opened = self.connect(hello()) => match opened {
                Ok(greeted) => return greeted,
                Err(error) => error,
            },
            error = ignored => return Err(error),
        };
        let answer = self.knock_after(&error, KNOCK_WITHIN).await;
        if matches!(answer, Some(Answer::Plain))
            && self.config.tls.is_none()
            && !self.answers_hello()
            // Some proxies hang up at a command that they do not know.
            && let Ok(greeted) = self.connect(redis::cmd("PING")).await
        {
            return greeted;
        }
        Err(answer.and_then(|answer| self.blame(&answer)).unwrap_or_else(|| self.describe(error)))
    }

    /// The outer error is the connection's, and the inner one the reason not to use it.
    pub(super) async fn connect(&self, greeting: Cmd) -> RedisResult<Result<Wire>> {
        let mut connection = self.driver.open().await?;
        Ok(self.greet(&mut connection, greeting).await?.map(|()| connection))
    }

    async fn greet(&self, connection: &mut Wire, greeting: Cmd) -> RedisResult<Result<()>> {
        let reply = connection.ask(&greeting).await?;
        if let Value::ServerError(error) = &reply {
            let refused = refusal(&self.address, &reply_text(error));
            // An old server does not know HELLO. One that turns us away closes the connection.
            if Cause::of(error) == Cause::BadLogin || connection.ask(&greeting).await.is_err() {
                return Ok(Err(refused));
            }
        }
        self.has_answered.store(true, Ordering::Relaxed);
        if let Some(hello) = Hello::read(reply) {
            self.answers_hello.store(true, Ordering::Relaxed);
            if let Some(error) = self.objection(connection, &hello).await? {
                return Ok(Err(error));
            }
        }
        if let Some(name) = &self.config.client.name {
            // The name is for display only, so an account may lack the permission.
            connection.ask(redis::cmd("CLIENT").arg("SETNAME").arg(name)).await?;
        }
        Ok(Ok(()))
    }

    async fn objection(&self, connection: &mut Wire, hello: &Hello) -> RedisResult<Option<Error>> {
        let wrong_form = |what: &str, form| {
            Some(self.config.wrong_form(&format!("the server at {} is {what}", self.address), form))
        };
        Ok(match (&self.config.topology, hello.mode.as_str()) {
            (Topology::Single | Topology::Cluster, "sentinel") => {
                wrong_form("a sentinel", "sentinel")
            }
            (_, "standalone") if self.is_sentinel => wrong_form("not a sentinel", ""),
            (_, "cluster") if self.is_sentinel => wrong_form("not a sentinel", "cluster"),
            // A replica there redirects, and can tell who serves which slot.
            (Topology::Cluster, "cluster") => None,
            (Topology::Single, "cluster") if self.has_peers(connection).await? => {
                wrong_form("one node of a cluster", "cluster")
            }
            _ => hello.is_replica.then(|| not_primary(&self.address)),
        })
    }

    /// If not, this one endpoint serves every slot, as those of hosted clusters often do.
    async fn has_peers(&self, connection: &mut Wire) -> RedisResult<bool> {
        let reply = connection.ask(redis::cmd("CLUSTER").arg("SLOTS")).await?;
        let owners = parse(reply).and_then(|map| slot_owners(map, &self.address));
        let primaries = owners.into_iter().flatten().map(|(_, address)| address);
        Ok(BTreeSet::from_iter(primaries).len() > 1)
    }

    /// Why a connection could not be opened, in the server's words if it has any.
    pub(super) async fn explain(&self, error: RedisError, timeout: Duration) -> Error {
        let answer = self.knock_after(&error, KNOCK_WITHIN.min(timeout / 2)).await;
        answer.and_then(|answer| self.blame(&answer)).unwrap_or_else(|| self.describe(error))
    }

    async fn knock_after(&self, error: &RedisError, timeout: Duration) -> Option<Answer> {
        let (has_answered, is_tls) =
            (self.has_answered.load(Ordering::Relaxed), self.config.tls.is_some());
        let is_explained = error.code().is_some()
            || error.is_connection_refusal()
            || is_certificate_refusal(&error.to_string());
        if is_explained {
            return None;
        }
        time::timeout(timeout, self.knock(!is_tls && !has_answered)).await.ok()?
    }

    /// Only a URL tells whether to expect TLS.
    async fn knock(&self, may_be_tls: bool) -> Option<Answer> {
        self.config.url()?;
        knock(&self.address, may_be_tls).await
    }

    fn blame(&self, answer: &Answer) -> Option<Error> {
        match (answer, self.config.tls.is_some()) {
            (Answer::Refusal(reply), _) => Some(refusal(&self.address, reply)),
            (Answer::Plain, true) | (Answer::Tls, false) => {
                Some(self.config.wrong_protocol(self.config.url()?, &self.address))
            }
            (Answer::Plain, false) | (Answer::Tls, true) => None,
        }
    }

    fn describe(&self, error: RedisError) -> Error {
        let (address, text) = (&self.address, error.to_string());
        // A cluster client tells its nodes' errors only as text.
        let is_closed = error.is_connection_dropped()
            && !error.is_connection_refusal()
            && !text.contains("refused");
        if text.contains("cluster support disabled") {
            return self.config.wrong_form("the server is not part of a cluster", "");
        }
        let (kind, fix) = if text.contains("not valid for name") && self.config.url().is_some() {
            let name = match self.config.seeds.first() {
                Some(Address::Tcp(host, _)) if !self.config.seeds.contains(address) => host,
                _ => "NAME",
            };
            (ErrorKind::Denied, format!("to expect another name, add tls_server_name={name}"))
        } else if is_closed && self.config.url().is_none() {
            let hint =
                "the driver drops its reason; it may have its max number of clients, or expect TLS";
            (ErrorKind::Unavailable, hint.to_owned())
        } else if is_closed && self.config.tls.is_some() {
            let hint = "over TLS it gives no reason; it may have reached maxclients";
            (ErrorKind::Unavailable, hint.to_owned())
        } else {
            return connect_error(address, error);
        };
        Error::new(kind, format!("cannot connect to Redis at {address}: {text}; {fix}"))
            .with_source(error)
    }
}
