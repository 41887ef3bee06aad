//! MySQL and MariaDB as a leasehold store: fence your own tables.
//!
//! ```no_run
//! use leasehold_mysql::{MySqlStore, sqlx};
//!
//! # async fn example(locks: leasehold::Locks) -> Result<(), Box<dyn std::error::Error>> {
//! let store = MySqlStore::connect("mysql://app@127.0.0.1/bank").await?;
//!
//! let account = locks.lock("account/42").claim(&store).await?;
//! let mut tx = account.begin().await?;
//! sqlx::query("UPDATE accounts SET balance = 100 WHERE id = 42").execute(&mut *tx).await?;
//! tx.commit().await?;
//! # Ok(())
//! # }
//! ```
//!
//! The rules are stored procedures in the URL's database, so other languages can use them too.

mod admin;
mod database;
mod encoding;
mod errors;
mod listings;
mod reads;
mod request;
mod schema;
mod session;
mod store;
mod transaction;
mod transactions;
mod url;
mod writes;

pub use schema::SCHEMA;
pub use sqlx;
pub use store::MySqlStore;
pub use transaction::Transaction;
