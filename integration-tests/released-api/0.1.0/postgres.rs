//! The crate `leasehold-postgres`.

use std::fmt::Debug;

use leasehold::adapter::SqlStore;
use leasehold::{Result, Store};
use leasehold_postgres::PostgresStore;

use crate::{exactly, send};

use leasehold_postgres::sqlx;

const SCHEMA: &str = leasehold_postgres::SCHEMA;

mod postgres_store {
    use super::*;

    fn traits(
        this: PostgresStore,
    ) -> impl Clone
    + Debug
    + Store
    + SqlStore<
        Transaction = sqlx::Transaction<'static, sqlx::Postgres>,
        Connection = sqlx::PgConnection,
    > + Send
    + Sync
    + Unpin {
        this
    }

    async fn connect(url: &str) -> Result<PostgresStore> {
        send(PostgresStore::connect(url)).await
    }

    fn new(url: &str) -> Result<PostgresStore> {
        PostgresStore::new(url)
    }

    fn from_pool(pool: sqlx::PgPool) -> PostgresStore {
        PostgresStore::from_pool(pool)
    }

    fn pool(this: &PostgresStore) -> &sqlx::PgPool {
        exactly::<&sqlx::PgPool>(PostgresStore::pool(this))
    }
}
