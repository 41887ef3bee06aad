//! What an adapter tells [`Sessions`](crate::adapter::Sessions) about its connections.

use std::time::Duration;

use crate::error::{Error, Result};

/// Opens, tests and closes connections to one server. The pool limits how long each of these takes.
pub trait Dialer: Send + Sync + 'static {
    /// The driver's connection, with whatever the adapter knows of it.
    type Connection: Send + 'static;

    /// Whether a connection is soon given back, as after one statement. Then the pool makes do with
    /// few: it waits a moment before it opens a second one, and closes spare ones within seconds.
    const ARE_USES_BRIEF: bool = true;

    /// Logs in. `timeout` is that of the request which waits. An error must not be `Indeterminate`.
    fn open(&self, timeout: Duration) -> impl Future<Output = Result<Self::Connection>> + Send;

    /// Whether it still works.
    fn ping(connection: &mut Self::Connection) -> impl Future<Output = bool> + Send;

    /// Says goodbye, so that the server logs no complaint.
    fn close(connection: Self::Connection) -> impl Future<Output = ()> + Send;

    /// The `Unavailable` error for a server that gives no connection in time.
    fn no_answer(&self) -> Error;

    /// Whether a request has left it unfit for another, as inside a transaction. It is then closed.
    fn is_in_use(_connection: &Self::Connection) -> bool {
        false
    }

    /// Whether it was opened with settings that will no longer do.
    fn is_outdated(&self, _connection: &Self::Connection) -> bool {
        false
    }

    /// How long a login may take. By default: three times as long as a request.
    fn login_timeout(&self) -> Option<Duration> {
        None
    }

    /// The age at which a connection is replaced, if there are others.
    fn max_lifetime(&self) -> Option<Duration> {
        Some(Duration::from_secs(30 * 60))
    }

    /// How long an unused connection stays open.
    fn idle_timeout(&self) -> Option<Duration> {
        Some(Duration::from_secs(10 * 60))
    }
}
