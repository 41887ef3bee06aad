//! Stopping PostgreSQL sessions at a chosen point, and seeing that they wait.

use integration_tests::{Database, SOON, eventually};
use leasehold_postgres::PostgresStore;
use sqlx::PgConnection;

use super::bank::store_at;
use super::driver::Sql;

/// Waits until `count` sessions of the database wait for a lock.
pub async fn await_waiting(database: &Database, count: i64) {
    let observer = store_at(database);
    let sql = "SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event_type = 'Lock'";
    eventually(SOON, "sessions wait", || async { observer.unfenced(sql).await >= Some(count) })
        .await;
}

/// Stops every session that runs [`Latch::PASS`], until it is opened.
pub struct Latch(PgConnection);

impl Latch {
    pub const PASS: &str = "pg_advisory_xact_lock_shared(7)";

    pub async fn close(database: &Database) -> Self {
        let mut connection = database.connection().await;
        PostgresStore::run(&mut connection, "BEGIN; SELECT pg_advisory_xact_lock(7)")
            .await
            .unwrap();
        Self(connection)
    }

    pub async fn await_arrival(&mut self) {
        let stopped = "SELECT count(*) FROM pg_locks
            WHERE objid = 7 AND NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))";
        let connection = tokio::sync::Mutex::new(&mut self.0);
        eventually(SOON, "a session is stopped", || async {
            PostgresStore::run(*connection.lock().await, stopped).await.unwrap() > Some(0)
        })
        .await;
    }

    pub async fn open(mut self) {
        PostgresStore::run(&mut self.0, "COMMIT").await.unwrap();
    }
}
