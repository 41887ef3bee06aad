//! The connections to one database, and its schema.

use std::fmt;
use std::sync::OnceLock;
use std::time::Duration;

use leasehold::adapter::Turns;
use leasehold::{Error, ErrorKind, Fence, Result};
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions, PgRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, FromRow, PgPool, Postgres, Row};
use tokio::sync::OnceCell;
use tokio::time;

use crate::errors::classify;
use crate::lending::Line;

const MAX_OWN_CONNECTIONS: u16 = 8;
/// Longer statements go one at a time, or the small ones would wait for the locks of them all.
const LARGE_STATEMENT_BYTES: usize = 4 << 20;
/// A connection that has been idle for longer is tested before it is used.
const TRUSTED_IDLE: Duration = Duration::from_secs(1);

pub(crate) struct Database {
    connect_options: PgConnectOptions,
    pool_options: PgPoolOptions,
    /// For the application's transactions.
    transactions: OnceLock<PgPool>,
    /// Apart, so that transactions that use up their pool cannot block the claim that would end them.
    own: OnceLock<PgPool>,
    /// One for each of the own connections.
    turns: Turns,
    large_turns: Turns,
    line: Line,
    schema: OnceCell<()>,
}

impl Database {
    pub(crate) fn at(url: &str) -> Result<Self> {
        let connect_options = crate::url::parse(url)?;
        let pool_options =
            PgPoolOptions::new().test_before_acquire(false).before_acquire(|connection, about| {
                Box::pin(async move {
                    Ok(about.idle_for < TRUSTED_IDLE || connection.ping().await.is_ok())
                })
            });
        Ok(Self::new(connect_options, pool_options, OnceLock::new()))
    }

    pub(crate) fn from_pool(pool: PgPool) -> Self {
        Self::new((*pool.connect_options()).clone(), pool.options().clone(), pool.into())
    }

    fn new(
        connect_options: PgConnectOptions,
        pool_options: PgPoolOptions,
        transactions: OnceLock<PgPool>,
    ) -> Self {
        Self {
            turns: Turns::new(own_connections(&pool_options)),
            large_turns: Turns::new(1),
            line: Line::new(pool_options.get_max_connections()),
            connect_options,
            pool_options,
            transactions,
            own: OnceLock::new(),
            schema: OnceCell::new(),
        }
    }

    pub(crate) fn transactions(&self) -> &PgPool {
        self.transactions.get_or_init(|| {
            self.pool_options.clone().connect_lazy_with(self.connect_options.clone())
        })
    }

    /// A connection for one of the application's transactions.
    pub(crate) async fn lend(&self, timeout: Duration) -> Result<PoolConnection<Postgres>> {
        let probe = |timeout| async move { self.send::<()>("SELECT", None, timeout).await.is_ok() };
        let lent =
            self.line.wait(self.transactions(), timeout, |timeout| Box::pin(probe(timeout))).await;
        lent.ok_or_else(|| self.no_connection())?.map_err(|error| classify(error, None))
    }

    fn own(&self) -> &PgPool {
        // Follows the application's pool, whose password may be rotated. The statements hold users' values.
        let options = (*self.transactions().connect_options()).clone().disable_statement_logging();
        let pool = self.own.get_or_init(|| {
            self.pool_options
                .clone()
                .min_connections(0)
                .max_connections(own_connections(&self.pool_options).into())
                .connect_lazy_with(options.clone())
        });
        pool.set_connect_options(options);
        pool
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
        let connection =
            time::timeout(timeout, self.own().acquire()).await.map_err(|_| self.no_connection())?;
        let mut connection = connection.map_err(|error| classify(error, None).without_doubt())?;
        // The functions rely on seeing what was committed while they waited for a lock.
        let lock_timeout_ms = timeout.as_millis().clamp(1, 1 << 30);
        let sql = format!(
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {lock_timeout_ms}; {sql}"
        );
        let Ok(rows) =
            time::timeout(timeout, sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut *connection))
                .await
        else {
            // The pool would wait for the reply without end.
            drop(connection.detach());
            return Err(Error::new(
                ErrorKind::Indeterminate,
                format!("PostgreSQL at {self:?} did not answer in time"),
            ));
        };
        rows.and_then(|rows| rows.iter().filter(|row| !row.is_empty()).map(T::from_row).collect())
            .map_err(|error| classify(error, fence))
    }

    pub(crate) fn no_connection(&self) -> Error {
        let message = format!(
            "no connection to PostgreSQL at {self:?} in time: it is down, or the pool is used up"
        );
        Error::new(ErrorKind::Unavailable, message)
    }

    pub(crate) async fn ensure_schema(&self, timeout: Duration) -> Result<()> {
        // Boxed, so that the future of every later request is not as large as this one's.
        let ensure = || Box::pin(crate::schema::prepare(self, timeout));
        // The request that waits for this has not been sent.
        self.schema.get_or_try_init(ensure).await.copied().map_err(Error::without_doubt)
    }
}

fn own_connections(options: &PgPoolOptions) -> u16 {
    options.get_max_connections().try_into().unwrap_or(u16::MAX).min(MAX_OWN_CONNECTIONS)
}

impl fmt::Debug for Database {
    /// The driver's options would show the password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = &self.connect_options;
        let place = format!(
            "{}:{}/{}",
            options.get_host(),
            options.get_port(),
            options.get_database().unwrap_or("")
        );
        f.write_str(&place.escape_debug().to_string())
    }
}
