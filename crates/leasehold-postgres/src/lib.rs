//! PostgreSQL for leasehold: a backend that grants leases, and a store that fences your own tables.
//!
//! ```no_run
//! use leasehold_postgres::{PostgresBackend, PostgresStore, sqlx};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let url = "postgres://app@127.0.0.1/bank";
//! let locks = leasehold::Locks::new(PostgresBackend::connect(url).await?);
//! let store = PostgresStore::connect(url).await?;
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
mod backend;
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

pub use backend::PostgresBackend;
pub use schema::{BACKEND_SCHEMA, SCHEMA};
pub use sqlx;
pub use store::PostgresStore;
