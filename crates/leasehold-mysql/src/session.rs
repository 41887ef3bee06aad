//! Logging in, for the store's own statements or for the application's transactions.

use std::fmt;
use std::time::Duration;

use leasehold::adapter::{Dialer, Lent};
use leasehold::{Error, ErrorKind, Result};
use sqlx::mysql::MySqlConnectOptions;
use sqlx::{ConnectOptions, Connection, MySqlConnection, Row};
use tokio::time::error::Elapsed;

use crate::errors::{classify, classify_connecting, is_not_primary, leaves_session_usable};

/// Overrides the defaults that the procedures cannot work with. A wait for a lock ends before a request does.
const OWN_SETTINGS: &str = "SET autocommit = 1, completion_type = 'NO_CHAIN', innodb_lock_wait_timeout = 1, \
    lock_wait_timeout = 5, sql_safe_updates = 0, sql_select_limit = 18446744073709551615, \
    sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'; \
    SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE; \
    SHOW VARIABLES WHERE Variable_name IN ('max_allowed_packet')";
const LENT_SETTINGS: &str = "SHOW VARIABLES \
    WHERE Variable_name IN ('max_allowed_packet', 'version', 'innodb_snapshot_isolation')";
/// For a request's statement and small arguments.
const PACKET_OVERHEAD: usize = 512;

pub(crate) struct Session {
    pub(crate) connection: MySqlConnection,
    max_packet_bytes: usize,
    is_mariadb: bool,
    /// Whether it fails to lock a row that has changed since its snapshot, as MariaDB can.
    pub(crate) has_snapshot_isolation: bool,
}

impl Session {
    /// Each statement's answer is a packet of its own, which costs more than a brief statement does.
    pub(crate) fn with_one_answer(&self, statements: String) -> String {
        if self.is_mariadb { format!("BEGIN NOT ATOMIC {statements}; END") } else { statements }
    }

    /// The server would close the connection in the middle of a larger request, and say nothing.
    pub(crate) fn check_size(&self, bytes: usize) -> Result<()> {
        if bytes + PACKET_OVERHEAD <= self.max_packet_bytes {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "a request of {bytes} bytes is over the server's max_allowed_packet of {}: raise that to 16M",
            self.max_packet_bytes
        )))
    }
}

pub(crate) struct Login<const IS_OWN: bool>(MySqlConnectOptions);

impl Login<true> {
    pub(crate) fn own(options: MySqlConnectOptions) -> Self {
        // Spares the driver's own round trip. Only bytes and numbers pass.
        let options = options.pipes_as_concat(false).no_engine_substitution(false);
        Self(
            options
                .timezone(None)
                .set_names(false)
                .statement_cache_capacity(32)
                .disable_statement_logging(),
        )
    }
}

impl Login<false> {
    pub(crate) fn lent(options: MySqlConnectOptions) -> Self {
        Self(options)
    }
}

impl<const IS_OWN: bool> Login<IS_OWN> {
    async fn log_in(&self) -> sqlx::Result<Session> {
        let mut connection = self.0.connect().await?;
        let settings = if IS_OWN { OWN_SETTINGS } else { LENT_SETTINGS };
        let variables = sqlx::raw_sql(settings).fetch_all(&mut connection).await?;
        let variable = |wanted: &str| {
            let is_it =
                |row: &&sqlx::mysql::MySqlRow| row.try_get_unchecked(0).ok() == Some(wanted);
            variables.iter().find(is_it)?.try_get_unchecked::<&str, _>(1).ok()
        };
        Ok(Session {
            connection,
            max_packet_bytes: variable("max_allowed_packet")
                .and_then(|bytes| bytes.parse().ok())
                .unwrap_or(usize::MAX),
            is_mariadb: variable("version").is_some_and(|it| it.contains("MariaDB")),
            has_snapshot_isolation: variable("innodb_snapshot_isolation") == Some("ON"),
        })
    }
}

impl<const IS_OWN: bool> Dialer for Login<IS_OWN> {
    type Connection = Session;

    const ARE_USES_BRIEF: bool = IS_OWN;

    async fn open(&self, _: Duration) -> Result<Session> {
        let refused =
            |error| classify_connecting(error, &format!("cannot connect to MySQL at {self:?}"));
        self.log_in().await.map_err(refused)
    }

    async fn ping(session: &mut Session) -> bool {
        session.connection.ping().await.is_ok()
    }

    async fn close(session: Session) {
        let _ = session.connection.close().await;
    }

    fn no_answer(&self) -> Error {
        let message = format!("no connection to MySQL at {self:?} in time: it does not answer");
        Error::new(ErrorKind::Unavailable, message)
    }
}

impl<const IS_OWN: bool> fmt::Debug for Login<IS_OWN> {
    /// The driver's options would show the password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (options, database) = (&self.0, self.0.get_database().unwrap_or("").escape_debug());
        match options.get_socket() {
            Some(socket) => write!(f, "{socket:?}/{database}"),
            None => {
                write!(f, "{}:{}/{database}", options.get_host().escape_debug(), options.get_port())
            }
        }
    }
}

/// Gives the connection back or up, as its request's `answer` calls for.
pub(crate) fn conclude<T, const IS_OWN: bool>(
    mut lent: Lent<Login<IS_OWN>>,
    answer: Result<sqlx::Result<T>, Elapsed>,
) -> Result<T> {
    let no_answer = || format!("MySQL at {:?} did not answer in time", lent.dialer());
    let answer = answer.map_err(|_| Error::new(ErrorKind::Indeterminate, no_answer()));
    match &answer {
        Ok(Err(error)) if is_not_primary(error) => lent.give_up_all(),
        Ok(Ok(_)) => {
            lent.connection.shrink_buffers();
            lent.give_back();
        }
        // After an error, one of the application's may still be in its transaction.
        Ok(Err(error)) if leaves_session_usable(error) && !IS_OWN => lent.close(),
        Ok(Err(error)) if leaves_session_usable(error) => lent.give_back(),
        _ => lent.give_up(),
    }
    answer?.map_err(classify)
}
