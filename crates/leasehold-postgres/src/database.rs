//! The connections to one database, and its schema.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::Turns;
use leasehold::{Error, ErrorKind, Fence, Result};
use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, FromRow, PgPool, Postgres, Row};
use tokio::sync::OnceCell;
use tokio::time;

use crate::connector::Connector;
use crate::errors::{classify, is_not_primary, leaves_session_usable};
use crate::lending::Line;
use crate::primary;
use crate::sessions::{Session, Sessions};

const MAX_OWN_CONNECTIONS: u16 = 8;
/// Longer statements go one at a time, or the small ones would wait for the locks of them all.
const LARGE_STATEMENT_BYTES: usize = 4 << 20;

pub(crate) struct Database {
    connector: Arc<Connector>,
    /// Apart from the application's pool, so that transactions that use it up cannot block the claim
    /// that would end them.
    own: Arc<Sessions>,
    /// One for each of the own connections.
    turns: Turns,
    large_turns: Turns,
    line: Line,
    schema: OnceCell<()>,
}

impl Database {
    pub(crate) fn new(connector: Connector) -> Self {
        let lent =
            u16::try_from(connector.pool_options().get_max_connections()).unwrap_or(u16::MAX);
        let (connector, own) = (Arc::new(connector), lent.min(MAX_OWN_CONNECTIONS));
        Self {
            own: Sessions::new(Arc::clone(&connector), own),
            turns: Turns::new(own),
            large_turns: Turns::new(1),
            line: Line::new(Arc::clone(&connector), lent),
            connector,
            schema: OnceCell::new(),
        }
    }

    pub(crate) fn transactions(&self) -> &PgPool {
        self.connector.pool()
    }

    /// A connection for one of the application's transactions.
    pub(crate) async fn lend(&self, timeout: Duration) -> Result<PoolConnection<Postgres>> {
        let probe = |timeout| async move { self.send::<()>("SELECT", None, timeout).await.is_ok() };
        self.line.wait(timeout, |timeout| Box::pin(probe(timeout))).await
    }

    /// A lent connection was silent, or led to a standby. The idle ones may be no better.
    pub(crate) fn doubt_lent(&self) {
        self.line.doubt();
    }

    /// Runs statements as a transaction of their own, and gives the rows that have columns. All text
    /// in `sql` must come from `literal`.
    pub(crate) async fn query<T>(
        &self,
        sql: &str,
        fence: Option<&Fence>,
        timeout: Duration,
    ) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, PgRow>,
    {
        self.ensure_schema(timeout).await?;
        self.send(sql, fence, timeout).await
    }

    /// Like [`Database::query`], for a statement that needs no schema.
    pub(crate) async fn send<T>(
        &self,
        sql: &str,
        fence: Option<&Fence>,
        timeout: Duration,
    ) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, PgRow>,
    {
        let request = self.turns.run(timeout, self.send_now(sql, fence, timeout));
        if sql.len() > LARGE_STATEMENT_BYTES {
            return Box::pin(self.large_turns.run(timeout, request)).await;
        }
        request.await
    }

    async fn send_now<T>(
        &self,
        sql: &str,
        fence: Option<&Fence>,
        timeout: Duration,
    ) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, PgRow>,
    {
        let mut lent = self.own.take(timeout).await?;
        let session = lent.session()?;
        let request = sqlx::raw_sql(AssertSqlSafe(self.with_settings(sql, session, timeout)));
        let Ok(rows) = time::timeout(timeout, request.fetch_all(&mut session.connection)).await
        else {
            lent.discard();
            self.own.doubt_idle();
            return Err(self.no_answer());
        };
        session.is_proven |= rows.is_ok();
        match &rows {
            Err(error) if is_not_primary(error) => {
                lent.discard();
                self.own.drop_idle();
            }
            Err(error) if !leaves_session_usable(error) => {
                lent.discard();
                self.own.doubt_idle();
            }
            _ => lent.give_back(),
        }
        rows.and_then(|rows| rows.iter().filter(|row| !row.is_empty()).map(T::from_row).collect())
            .map_err(|error| classify(error, fence))
    }

    /// Overrides the defaults of the server, the database and the role that `sql` cannot work with.
    /// They are set for each transaction, since behind PgBouncer the session is not ours.
    fn with_settings(&self, sql: &str, session: &Session, timeout: Duration) -> String {
        // The functions rely on seeing what was committed while they waited for a lock.
        let mut all = format!(
            "{}; SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = {}; \
             SET LOCAL bytea_output = hex; SET LOCAL array_nulls = on; ",
            primary::READ_WRITE,
            timeout.as_millis().clamp(1, 1 << 30)
        );
        if session.connection.server_version_num() >= Some(170_000) {
            all += "SET LOCAL transaction_timeout = 0; ";
        }
        if !session.is_proven {
            all += &primary::check(self.connector.route().is_some_and(|it| it.writable_by_default));
            all += "; ";
        }
        all + sql
    }

    pub(crate) fn no_answer(&self) -> Error {
        let message = format!("PostgreSQL at {self:?} did not answer in time");
        Error::new(ErrorKind::Indeterminate, message)
    }

    pub(crate) async fn ensure_schema(&self, timeout: Duration) -> Result<()> {
        // Boxed, so that the future of every later request is not as large as this one's.
        let ensure = || Box::pin(crate::schema::prepare(self, timeout));
        // The request that waits for this has not been sent.
        self.schema.get_or_try_init(ensure).await.copied().map_err(Error::without_doubt)
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.connector.fmt(f)
    }
}
