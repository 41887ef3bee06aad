//! The crate `leasehold-sqlite`.

use std::fmt::Debug;
use std::path::Path;

use leasehold::adapter::SqlStore;
use leasehold::{Backend, Result, Store};
use leasehold_sqlite::{SqliteBackend, SqliteStore};

use crate::exactly;

use leasehold_sqlite::sqlx;

mod sqlite_backend {
    use super::*;

    fn traits(this: SqliteBackend) -> impl Clone + Debug + Backend + Send + Sync + Unpin {
        this
    }

    fn new(path: impl AsRef<Path>) -> Result<SqliteBackend> {
        SqliteBackend::new(path)
    }
}

mod sqlite_store {
    use super::*;

    fn traits(
        this: SqliteStore,
    ) -> impl SqlStore<
        Transaction = sqlx::Transaction<'static, sqlx::Sqlite>,
        Connection = sqlx::SqliteConnection,
    > + Clone
    + Debug
    + Store
    + Send
    + Sync
    + Unpin {
        this
    }

    fn new(path: impl AsRef<Path>) -> Result<SqliteStore> {
        SqliteStore::new(path)
    }

    fn from_pool(pool: sqlx::SqlitePool) -> SqliteStore {
        SqliteStore::from_pool(pool)
    }

    fn pool(this: &SqliteStore) -> &sqlx::SqlitePool {
        exactly::<&sqlx::SqlitePool>(SqliteStore::pool(this))
    }
}
