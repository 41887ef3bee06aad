//! SQLite as a leasehold backend and store, for processes on one host.
//!
//! ```
//! use leasehold::Locks;
//! use leasehold_sqlite::{SqliteBackend, SqliteStore};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let folder = folder.path();
//! let locks = Locks::new(SqliteBackend::new(folder.join("leases.db"))?);
//! let store = SqliteStore::new(folder.join("data.db"))?;
//!
//! let report = locks.lock("report").claim(&store).await?;
//! report.put("status", "started").await?;
//! # Ok(())
//! # }
//! ```
//!
//! One file can serve as both, but then an open transaction holds up renewals. A process that is
//! frozen inside a transaction blocks that file's other writers until it resumes or dies.

mod admin;
mod backend;
mod database;
mod errors;
mod file;
mod store;

pub use backend::SqliteBackend;
pub use sqlx;
pub use store::SqliteStore;
