//! One way to run SQL on PostgreSQL, MySQL and SQLite.

use std::fmt::Debug;

use integration_tests::{unique, writer};
use leasehold::adapter::SqlStore;
use leasehold_mysql::{MySqlStore, Transaction};
use leasehold_postgres::PostgresStore;
use leasehold_sqlite::SqliteStore;
use sqlx::{AssertSqlSafe, MySqlConnection, Row};

use super::bank::select;

/// What the tests need of each driver. Nothing is prepared, which an older PgBouncer would break.
pub trait Sql: SqlStore + Clone + Debug {
    /// Whether an open transaction makes a claim wait, instead of being ended by it.
    const CLAIMS_WAIT: bool;

    /// Whether every connection is back in the pool, with nothing left to do.
    fn is_idle(&self) -> bool;
    async fn begin_unfenced(&self) -> Self::Transaction;
    /// The first column of the last row, if there is one.
    async fn run(connection: &mut Self::Connection, sql: &str) -> sqlx::Result<Option<i64>>;
    async fn commit(transaction: Self::Transaction) -> sqlx::Result<()>;

    /// Runs `sql` in an unfenced transaction of its own.
    async fn unfenced(&self, sql: &str) -> Option<i64> {
        let mut tx = self.begin_unfenced().await;
        let found = Self::run(&mut tx, sql).await.unwrap();
        Self::commit(tx).await.unwrap();
        found
    }

    async fn balance(&self, id: u32) -> i64 {
        self.unfenced(&select(id)).await.unwrap()
    }
}

macro_rules! implement_sql {
    ($store:ty, claims_wait: $claims_wait:literal) => {
        impl Sql for $store {
            const CLAIMS_WAIT: bool = $claims_wait;

            fn is_idle(&self) -> bool {
                self.pool().num_idle() == self.pool().size() as usize
            }

            async fn begin_unfenced(&self) -> Self::Transaction {
                self.pool().begin().await.unwrap()
            }

            async fn run(
                connection: &mut Self::Connection,
                sql: &str,
            ) -> sqlx::Result<Option<i64>> {
                let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(connection).await?;
                Ok(rows.last().and_then(|row| row.try_get(0).ok()))
            }

            async fn commit(transaction: Self::Transaction) -> sqlx::Result<()> {
                transaction.commit().await
            }
        }
    };
}
implement_sql!(PostgresStore, claims_wait: false);
implement_sql!(SqliteStore, claims_wait: true);

impl Sql for MySqlStore {
    const CLAIMS_WAIT: bool = false;

    fn is_idle(&self) -> bool {
        panic!("this store does not show its pool")
    }

    /// It begins no other kind, so this is under a lock that nobody else uses.
    async fn begin_unfenced(&self) -> Transaction {
        writer(self, &unique("unused"), 1 << 40).await.begin().await.unwrap()
    }

    async fn run(connection: &mut MySqlConnection, sql: &str) -> sqlx::Result<Option<i64>> {
        let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(connection).await?;
        Ok(rows.last().and_then(|row| row.try_get_unchecked(0).ok()))
    }

    async fn commit(transaction: Transaction) -> sqlx::Result<()> {
        transaction.commit().await.map_err(|error| sqlx::Error::Protocol(error.to_string()))
    }
}

/// Whether the server has refused a write in a read-only transaction.
pub fn is_read_only(error: &sqlx::Error) -> bool {
    error.to_string().to_lowercase().replace(['-', ' '], "").contains("readonly")
}

/// The SQLSTATE of a failure, or `ok`.
pub fn sqlstate<T>(result: sqlx::Result<T>) -> String {
    match result {
        Ok(_) => "ok".to_owned(),
        Err(sqlx::Error::Database(error)) => error.code().unwrap().into_owned(),
        Err(error) => panic!("not the database's error: {error}"),
    }
}
