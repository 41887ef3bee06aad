//! What is particular to PostgreSQL as a backend.

mod costs;
mod crashes;
mod set_up;
mod stalls;

use integration_tests::{Kind, Target};
use leasehold_postgres::PostgresStore;
use sqlx::PgConnection;

use crate::sql::driver::Sql;

async fn run(connection: &mut PgConnection, sql: &str) -> Option<i64> {
    PostgresStore::run(connection, sql).await.unwrap()
}

/// A database for leases and data, directly or through PgBouncer.
async fn target(kind: Kind) -> Target {
    Target::private(kind).await.in_one_place()
}
