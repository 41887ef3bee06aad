//! A fenced transaction, and the connections for such.
//!
//! It is an XA transaction that commits in one phase. An ordinary one would end without a word at a
//! deadlock or at a statement that commits implicitly, and what followed would commit unfenced.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use leasehold::adapter::{Lent, Sessions, wait_in_line};
use leasehold::{Error, ErrorKind, Result};
use sqlx::mysql::MySqlConnectOptions;
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, Row};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{self, Instant};

use crate::errors::leaves_session_usable;
use crate::session::{Login, Session, conclude};

/// How long all connections may stay with the same transactions before those who wait give up.
const MAX_STANDSTILL: Duration = Duration::from_secs(30);

/// A prime, so that locks which take turns all have theirs.
const TIDY_EVERY: u64 = 199;

/// Apart from the store's own connections, so that transactions cannot block the claim that would end them.
pub(crate) struct Pool {
    sessions: Arc<Sessions<Login<false>>>,
    places: Arc<Semaphore>,
    begun: AtomicU64,
    /// Also counts the application's own transactions.
    entered: AtomicU64,
}

/// A transaction from [`Fenced::begin`](leasehold::Fenced::begin). Run sqlx queries on `&mut *transaction`.
/// It rolls back when dropped.
///
/// The server refuses `COMMIT`, `BEGIN`, DDL and other statements that would end it, and after a
/// deadlock it refuses all. [`Connection::begin`] makes a savepoint.
pub struct Transaction {
    /// `None` only while it is being ended.
    open: Option<Open>,
}

struct Open {
    lent: Lent<Login<false>>,
    xid: String,
    /// For the commit or the rollback.
    timeout: Duration,
    place: OwnedSemaphorePermit,
}

impl Pool {
    pub(crate) fn new(options: MySqlConnectOptions, size: u16) -> Self {
        let sessions = Sessions::new(Arc::new(Login::lent(options)), size);
        let (places, (begun, entered)) =
            (Arc::new(Semaphore::new(size.into())), Default::default());
        Self { sessions, places, begun, entered }
    }

    pub(crate) fn is_time_to_tidy(&self) -> bool {
        self.entered.fetch_add(1, Relaxed) % TIDY_EVERY == TIDY_EVERY - 1
    }

    /// Sends `before` and `after` in the message that begins it.
    pub(crate) async fn begin(
        &self,
        (before, after): (&str, &str),
        timeout: Duration,
    ) -> Result<Transaction> {
        let place = self.wait_for_place(timeout).await?;
        let mut lent = self.sessions.take(timeout).await?;
        self.begun.fetch_add(1, Relaxed);
        let xid = format!("'leasehold {:032x}'", rand::random::<u128>());
        let sql = AssertSqlSafe(
            before.to_owned() + &lent.with_one_answer(format!("XA START {xid}; {after}")),
        );
        let begun = time::timeout(timeout, async {
            if lent.connection.is_in_transaction() {
                return sqlx::raw_sql(sql).execute(&mut lent.connection).await.map(drop);
            }
            // From now on the driver takes the connection to be in a transaction, and nests savepoints.
            lent.connection.begin_with(sql).await.map(std::mem::forget)
        });
        match begun.await {
            // `timeout` is one of an operation's three attempts, and a commit has no second one.
            Ok(Ok(())) => {
                Ok(Transaction { open: Some(Open { lent, xid, timeout: timeout * 3, place }) })
            }
            failed => conclude(lent, failed).and_then(|()| Err(crate::errors::unreadable())),
        }
    }

    async fn wait_for_place(&self, timeout: Duration) -> Result<OwnedSemaphorePermit> {
        let (mut seen, mut moved_at) = (self.begun.load(Relaxed), Instant::now());
        let is_moving = || {
            let begun = self.begun.load(Relaxed);
            if std::mem::replace(&mut seen, begun) != begun {
                moved_at = Instant::now();
            }
            moved_at.elapsed() < MAX_STANDSTILL
        };
        let place =
            wait_in_line(Arc::clone(&self.places).acquire_owned(), timeout, is_moving).await;
        place.and_then(Result::ok).ok_or_else(|| {
            let message = format!(
                "all connections to MySQL have been in transactions for {MAX_STANDSTILL:?}: \
                 end those sooner, or raise the URL's connection_limit"
            );
            Error::new(ErrorKind::Unavailable, message).without_retry()
        })
    }
}

impl Transaction {
    /// Commits it.
    ///
    /// # Errors
    /// `Indeterminate` if the connection is lost or silent, as after a successor's claim:
    /// [`Fenced::check`](leasehold::Fenced::check) tells whether there was one. After any other kind
    /// it has rolled back.
    pub async fn commit(self) -> Result<()> {
        self.commit_after("").await
    }

    /// Rolls it back, and waits for that.
    ///
    /// # Errors
    /// `Unavailable` if the connection is lost or silent. It never commits.
    pub async fn rollback(mut self) -> Result<()> {
        let Some(open) = self.open.take() else { return Ok(()) };
        open.roll_back().await.map_err(Error::without_doubt)
    }

    /// `statements` go in the same message, so that a client that freezes cannot keep their locks.
    pub(crate) async fn commit_after(mut self, statements: &str) -> Result<()> {
        let Some(Open { mut lent, xid, timeout, place: _place }) = self.open.take() else {
            return Ok(());
        };
        let sql = AssertSqlSafe(
            lent.with_one_answer(format!("{statements}XA END {xid}; XA COMMIT {xid} ONE PHASE")),
        );
        let answer = time::timeout(timeout, sqlx::raw_sql(sql).execute(&mut lent.connection)).await;
        conclude(lent, answer).map(drop)
    }

    #[expect(clippy::expect_used, reason = "only methods that consume it take the connection")]
    pub(crate) fn session(&self) -> &Session {
        &self.open.as_ref().expect("it is open").lent
    }
}

impl Open {
    async fn roll_back(self) -> Result<()> {
        let Self { mut lent, xid, timeout, place: _place } = self;
        let sql = AssertSqlSafe(format!("XA END {xid}; XA ROLLBACK {xid}; SELECT {xid}"));
        // After a query that was dropped midway, the driver may take one answer for another.
        let rollback = async {
            let rows = sqlx::raw_sql(sql).fetch_all(&mut lent.connection).await?;
            let echo = rows.last().and_then(|row| row.try_get_unchecked(0).ok());
            let is_in_step = echo == Some(xid.trim_matches('\''));
            is_in_step.then_some(()).ok_or_else(|| sqlx::Error::Protocol("out of step".into()))
        };
        match time::timeout(timeout, rollback).await {
            // A deadlock has rolled it back already.
            Ok(Err(error)) if leaves_session_usable(&error) => {
                lent.close();
                Ok(())
            }
            answer => conclude(lent, answer),
        }
    }
}

impl Deref for Transaction {
    type Target = MySqlConnection;

    fn deref(&self) -> &MySqlConnection {
        &self.session().connection
    }
}

impl DerefMut for Transaction {
    #[expect(clippy::expect_used, reason = "only methods that consume it take the connection")]
    fn deref_mut(&mut self) -> &mut MySqlConnection {
        &mut self.open.as_mut().expect("it is open").lent.connection
    }
}

impl Drop for Transaction {
    /// Without a runtime the connection closes, which rolls back too.
    fn drop(&mut self) {
        if let (Some(open), Ok(runtime)) = (self.open.take(), Handle::try_current()) {
            runtime.spawn(open.roll_back());
        }
    }
}

impl fmt::Debug for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transaction").finish_non_exhaustive()
    }
}
