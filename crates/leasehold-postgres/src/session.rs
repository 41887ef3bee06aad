//! The connections for leasehold's own statements.

use std::time::Duration;

use leasehold::adapter::{Dialer, Lent};
use leasehold::{Error, Result};
use sqlx::{Connection, PgConnection};

use crate::connector::Connector;

pub(crate) struct Session {
    pub(crate) connection: PgConnection,
    /// Whether a statement has succeeded on it.
    pub(crate) is_proven: bool,
    pub(crate) is_relayed: bool,
    /// While a request of several messages is under way. If that fails, the connection is closed.
    pub(crate) is_in_transaction: bool,
}

impl Dialer for Connector {
    type Connection = Session;

    async fn open(&self, timeout: Duration) -> Result<Session> {
        let (connection, is_relayed) = self.connect(timeout).await?;
        Ok(Session { connection, is_proven: false, is_relayed, is_in_transaction: false })
    }

    async fn ping(session: &mut Session) -> bool {
        session.connection.ping().await.is_ok()
    }

    async fn close(session: Session) {
        let _ = session.connection.close().await;
    }

    fn no_answer(&self) -> Error {
        self.unavailable("it does not answer")
    }

    fn is_in_use(session: &Session) -> bool {
        session.is_in_transaction
    }

    fn is_outdated(&self, session: &Session) -> bool {
        self.must_relay() && !session.is_relayed
    }

    fn login_timeout(&self) -> Option<Duration> {
        self.route().filter(|route| !route.needs_relay())?.connect_timeout
    }

    fn max_lifetime(&self) -> Option<Duration> {
        self.pool_options().get_max_lifetime()
    }

    fn idle_timeout(&self) -> Option<Duration> {
        self.pool_options().get_idle_timeout()
    }
}

/// Keeps the connection of a request that is dropped, since the driver can skip its answer.
pub(crate) struct Recovered(pub(crate) Option<Lent<Connector>>);

impl Drop for Recovered {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Lent::recover);
    }
}
