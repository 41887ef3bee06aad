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
mod agenda;
mod claims;
mod connector;
mod crowd;
mod database;
mod durable;
mod errors;
mod floors;
mod lending;
mod literal;
mod news;
mod overload;
mod primary;
mod reads;
mod relay;
mod request;
mod schema;
mod scratch;
mod session;
mod standbys;
mod store;
mod transactions;
mod url;
mod writes;

pub use schema::SCHEMA;
pub use sqlx;
pub use store::PostgresStore;
