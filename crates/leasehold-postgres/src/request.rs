//! One transaction of the store's own, on one connection.

use std::time::Duration;

use futures_util::TryStreamExt;
use leasehold::Fence;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Column, FromRow, PgConnection, Row};

use crate::primary;
use crate::scratch::Upload;
use crate::session::Session;
use crate::standbys::Server;

/// Follows the statements of each caller that shares a request.
pub(crate) const END_OF_PART: &str = "SELECT true AS leasehold_end";

#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    /// Statements that can refuse the request before an upload.
    pub(crate) checks: &'a str,
    pub(crate) upload: Option<&'a Upload<'a>>,
    /// All its text must come from `literal`.
    pub(crate) sql: &'a str,
    /// The one that `sql` presents.
    pub(crate) fence: Option<&'a Fence>,
    /// `sql` needs no setting but the isolation level, and is too brief to pay for more.
    pub(crate) is_bare: bool,
}

pub(crate) struct Reply<T> {
    /// Those that have columns.
    pub(crate) rows: Vec<T>,
    /// How many of them came before each [`END_OF_PART`], since the one before.
    pub(crate) part_sizes: Vec<usize>,
    /// If the request had [`Server::query`].
    pub(crate) server: Option<Server>,
    /// Whether the relay would have told of a commit that the standbys have not confirmed.
    pub(crate) is_relayed: bool,
}

/// A type for the rows of a reply.
pub(crate) trait Columns: for<'r> FromRow<'r, PgRow> + Send {}
impl<T: for<'r> FromRow<'r, PgRow> + Send> Columns for T {}

impl<'a> Request<'a> {
    pub(crate) fn new(sql: &'a str) -> Self {
        Self { checks: "", upload: None, sql, fence: None, is_bare: false }
    }

    pub(crate) fn fenced(sql: &'a str, fence: &'a Fence) -> Self {
        Self { fence: Some(fence), ..Self::new(sql) }
    }

    /// Sets `may_commit` before the message that would. `writable_by_default` is as in [`primary::check`].
    pub(crate) async fn run<T: Columns>(
        self,
        session: &mut Session,
        writable_by_default: bool,
        timeout: Duration,
        may_commit: &mut bool,
    ) -> sqlx::Result<Reply<T>> {
        let Self { checks, sql, .. } = self;
        let timeout_ms = timeout.as_millis().clamp(1, 1 << 30);
        let settings =
            settings(session, writable_by_default, (!self.is_bare).then_some(timeout_ms));
        let last = match self.upload {
            None => format!("{settings}{checks}{sql}"),
            Some(upload) => {
                session.is_in_transaction = true;
                // A client that freezes meanwhile blocks nobody, but would hold up vacuum.
                let begin = format!(
                    "BEGIN; {settings}{checks}{}; SET LOCAL idle_in_transaction_session_timeout = {timeout_ms}",
                    Upload::SETTINGS
                );
                sqlx::raw_sql(AssertSqlSafe(begin)).execute(&mut session.connection).await?;
                Box::pin(upload.send(&mut session.connection)).await?;
                format!("{sql}; COMMIT")
            }
        };
        *may_commit = true;
        let reply = fetch(&mut session.connection, last).await?;
        (session.is_proven, session.is_in_transaction) = (true, false);
        Ok(Reply { is_relayed: session.is_relayed, ..reply })
    }
}

/// Decodes each row as it comes, so that a large reply is never held as text.
pub(crate) async fn fetch<T: Columns>(
    connection: &mut PgConnection,
    sql: String,
) -> sqlx::Result<Reply<T>> {
    let mut reply =
        Reply { rows: Vec::new(), part_sizes: Vec::new(), server: None, is_relayed: false };
    let mut rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch(connection);
    while let Some(row) = rows.try_next().await? {
        match Server::read(&row)? {
            Some(server) => reply.server = Some(server),
            None if row.is_empty() => {}
            None if row.columns().first().is_some_and(|it| it.name() == "leasehold_end") => {
                reply.part_sizes.push(reply.rows.len() - reply.part_sizes.iter().sum::<usize>());
            }
            None => reply.rows.push(T::from_row(&row)?),
        }
    }
    Ok(reply)
}

/// Overrides the defaults of the server, the database and the role that our statements cannot work
/// with. They are set for each transaction, since behind PgBouncer the session is not ours.
fn settings(session: &Session, writable_by_default: bool, timeout_ms: Option<u128>) -> String {
    // The functions rely on seeing what was committed while they waited for a lock.
    let mut all = format!("{}; ", primary::READ_WRITE);
    if let Some(timeout_ms) = timeout_ms {
        all += &format!(
            "SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = {timeout_ms}; \
             SET LOCAL bytea_output = hex; SET LOCAL array_nulls = on; "
        );
        if session.connection.server_version_num() >= Some(170_000) {
            all += "SET LOCAL transaction_timeout = 0; ";
        }
    }
    if !session.is_proven {
        all += &primary::check(writable_by_default);
        all += "; ";
    }
    all
}
