//! PostgreSQL as a leasehold store: fence your own tables.
//!
//! ```no_run
//! use leasehold_postgres::{PostgresStore, sqlx};
//!
//! # async fn example(locks: leasehold::Locks) -> Result<(), Box<dyn std::error::Error>> {
//! let store = PostgresStore::connect("postgres://app@127.0.0.1/bank").await?;
//!
//! let account = locks.lock("account/42").claim(&store).await?;
//! let mut tx = account.begin().await?;
//! sqlx::query("UPDATE accounts SET balance = 100 WHERE id = 42").execute(&mut *tx).await?;
//! tx.commit().await?;
//! # Ok(())
//! # }
//! ```
//!
//! The rules are SQL functions in the schema `leasehold`, so other languages can use them too.

mod admin;
mod database;
mod errors;
mod lending;
mod literal;
mod schema;
mod store;
mod transactions;
mod url;
mod writes;

pub use sqlx;
pub use store::PostgresStore;

/// The SQL that installs or upgrades the schema `leasehold`, for migration tools. It is safe to run
/// again. A store runs it on first use if the schema is missing, or is older and its role may.
pub const SCHEMA: &str = concat!(
    include_str!("sql/prologue.sql"),
    include_str!("sql/tables.sql"),
    include_str!("sql/upgrade.sql"),
    include_str!("sql/fence.sql"),
    include_str!("sql/claim.sql"),
    include_str!("sql/data.sql"),
    include_str!("sql/protect.sql"),
    include_str!("sql/epilogue.sql"),
);
