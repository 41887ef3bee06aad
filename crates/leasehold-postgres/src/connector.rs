//! Where connections come from: the application's pool, and the settings for our own.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use leasehold::{Error, ErrorKind, Result};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgConnection, PgPool};
use tokio::time;

use crate::errors::classify_connecting;
use crate::relay::{Relay, Route};
use crate::standbys::Standbys;
use crate::url::{self, Target};

/// A connection that has been idle for longer is tested before it is used.
const TRUSTED_IDLE: Duration = Duration::from_secs(1);
/// The relay's own limit is usually shorter, but the runtime that carries it may have stopped.
const POOL_PING_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Connector {
    options: PgConnectOptions,
    pool_options: PgPoolOptions,
    /// `None` for a pool that the application has made.
    route: Option<Arc<Route>>,
    /// `None` where there are no Unix sockets.
    relay: OnceLock<Option<Arc<Relay>>>,
    /// For the application's transactions, with the options that it had at first.
    pool: OnceLock<(PgPool, Arc<PgConnectOptions>)>,
    pub(crate) standbys: Standbys,
}

impl Connector {
    pub(crate) fn at(url: &str) -> Result<Self> {
        let Target { driver, pool, route } = url::parse(url)?;
        Self::along(Some(Arc::new(route)), driver, pool)
    }

    fn along(
        route: Option<Arc<Route>>,
        options: PgConnectOptions,
        pool_options: PgPoolOptions,
    ) -> Result<Self> {
        let (relay, pool, standbys) = (OnceLock::new(), OnceLock::new(), Standbys::default());
        if let Some(route) = route.as_ref().filter(|route| route.needs_relay()) {
            let made = Relay::new(Arc::clone(route), &options).map_err(|error| {
                Error::invalid(format!(
                    "several hosts, sslrootcert, channel_binding and the like need a Unix socket \
                     in this process, and none could be made: {error}"
                ))
            })?;
            relay.get_or_init(|| Some(Arc::new(made)));
        }
        Ok(Self { options, pool_options, route, relay, pool, standbys })
    }

    pub(crate) fn from_pool(pool: PgPool) -> Self {
        let first_options = pool.connect_options();
        Self {
            options: (*first_options).clone(),
            pool_options: pool.options().clone(),
            route: None,
            relay: None.into(),
            pool: (pool, first_options).into(),
            standbys: Standbys::default(),
        }
    }

    /// One for the same database that shares no connection with this one.
    pub(crate) fn separate(&self) -> Result<Self> {
        match self.pool.get().filter(|_| self.route.is_none()) {
            Some((pool, _)) => Ok(Self::from_pool(pool.clone())),
            None => {
                Self::along(self.route.clone(), self.options.clone(), self.pool_options.clone())
            }
        }
    }

    pub(crate) fn pool_options(&self) -> &PgPoolOptions {
        &self.pool_options
    }

    pub(crate) fn route(&self) -> Option<&Route> {
        self.route.as_deref()
    }

    pub(crate) fn pool(&self) -> &PgPool {
        let relay = self.relay();
        let (pool, _) = self.pool.get_or_init(|| {
            // The hook also keeps the relay for as long as the pool lasts.
            let relay = relay.cloned();
            let pool = self.pool_options.clone().test_before_acquire(false);
            let pool = pool.before_acquire(move |connection, about| {
                relay.iter().for_each(|relay| relay.serve());
                Box::pin(async move {
                    Ok(about.idle_for < TRUSTED_IDLE
                        || answers(connection, POOL_PING_TIMEOUT).await)
                })
            });
            let pool = pool.connect_lazy_with(self.relayed_options());
            let first_options = pool.connect_options();
            (pool, first_options)
        });
        pool
    }

    /// Like the application's pool, for one connection that is kept for long.
    pub(crate) fn pool_of_one(&self) -> PgPool {
        let pool = self.pool_options.clone().min_connections(0).max_connections(1);
        let options = match self.pool.get() {
            // The application may rotate the password.
            Some((pool, _)) => (*pool.connect_options()).clone(),
            None if self.route().is_some_and(Route::needs_relay) => self.relayed_options(),
            None => self.options.clone(),
        };
        pool.idle_timeout(None).max_lifetime(None).connect_lazy_with(options)
    }

    fn relay(&self) -> Option<&Arc<Relay>> {
        let make = || Relay::new(self.route.clone()?, &self.options).ok().map(Arc::new);
        self.relay.get_or_init(make).as_ref().inspect(|relay| relay.serve())
    }

    fn relayed_options(&self) -> PgConnectOptions {
        let options = self.options.clone();
        match self.relay() {
            Some(relay) => relay.redirect(options),
            None => options,
        }
    }

    /// Whether the application's transactions pass through the relay.
    pub(crate) fn is_pool_relayed(&self) -> bool {
        self.relay().is_some()
    }

    /// Whether our own connections must, because only the relay sees that a commit is unconfirmed.
    pub(crate) fn must_relay(&self) -> bool {
        cfg!(unix) && self.standbys.are_awaited()
    }

    /// A connection for our own statements, and whether it passes through a relay. The caller limits
    /// the wait. `timeout` is that of a request.
    pub(crate) async fn connect(&self, timeout: Duration) -> Result<(PgConnection, bool)> {
        let (options, is_relayed) = match self.pool.get() {
            // The application may rotate the password.
            Some((pool, first)) if !Arc::ptr_eq(&pool.connect_options(), first) => {
                ((*self.pool().connect_options()).clone(), self.is_pool_relayed())
            }
            _ if self.must_relay() || self.route().is_some_and(Route::needs_relay) => {
                (self.relayed_options(), self.is_pool_relayed())
            }
            _ => (self.options.clone(), false),
        };
        if is_relayed || !self.must_relay() {
            return Ok((self.open_with(options, timeout).await?, is_relayed));
        }
        // For this connection alone, since the application can change its pool's options.
        let relay = Route::of_driver(&options)
            .and_then(|route| Relay::new(route.into(), &options).map_err(|it| it.to_string()))
            .map_err(|fault| self.unavailable(&format!("cannot set up a relay: {fault}")))?;
        relay.serve();
        Ok((self.open_with(relay.redirect(options), timeout).await?, true))
    }

    async fn open_with(
        &self,
        options: PgConnectOptions,
        timeout: Duration,
    ) -> Result<PgConnection> {
        // The statements hold users' values.
        let options = options.disable_statement_logging();
        if self.route.is_some() {
            return options.connect().await.map_err(|error| self.refused(error));
        }
        // Only a pool can run the application's `after_connect`.
        let pool = self.pool_options.clone().min_connections(0).max_connections(1);
        let pool = pool.idle_timeout(None).max_lifetime(None).connect_lazy_with(options.clone());
        let refusal = async {
            time::sleep(timeout / 4).await;
            self.refusal(&options).await
        };
        tokio::select! {
            biased;
            opened = pool.acquire() => opened.map(|it| it.detach()).map_err(|it| self.refused(it)),
            Some(refusal) = refusal => Err(refusal),
        }
    }

    /// Why the server takes no connection, if it does not. A pool keeps that to itself, and tries again.
    pub(crate) async fn refusal(&self, options: &PgConnectOptions) -> Option<Error> {
        match options.connect().await {
            Ok(connection) => connection.close().await.ok().and(None),
            Err(error) => Some(self.refused(error)),
        }
    }

    pub(crate) fn refused(&self, error: sqlx::Error) -> Error {
        classify_connecting(error, &format!("cannot connect to PostgreSQL at {self:?}"))
    }

    pub(crate) fn unavailable(&self, reason: &str) -> Error {
        let message = format!("no connection to PostgreSQL at {self:?} in time: {reason}");
        Error::new(ErrorKind::Unavailable, message)
    }
}

/// Whether `connection` still works.
async fn answers(connection: &mut PgConnection, timeout: Duration) -> bool {
    matches!(time::timeout(timeout, connection.ping()).await, Ok(Ok(())))
}

impl fmt::Debug for Connector {
    /// The driver's options would show the password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = &self.options;
        let hosts = match self.route() {
            Some(route) => route.hosts.iter().map(ToString::to_string).collect(),
            None => vec![format!("{}:{}", options.get_host().escape_debug(), options.get_port())],
        };
        write!(f, "{}/{}", hosts.join(","), options.get_database().unwrap_or("").escape_debug())
    }
}
