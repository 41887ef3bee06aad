//! etcd as a leasehold backend and store.
//!
//! ```no_run
//! use leasehold::Locks;
//! use leasehold_etcd::{EtcdBackend, EtcdStore};
//!
//! # async fn example() -> leasehold::Result<()> {
//! let locks = Locks::new(EtcdBackend::connect("etcd://127.0.0.1").await?);
//! let store = EtcdStore::connect("etcd://127.0.0.1").await?;
//!
//! let report = locks.lock("report").claim(&store).await?;
//! report.put("status", "started").await?;
//! # Ok(())
//! # }
//! ```
//!
//! [`EtcdWrites`] and [`EtcdReads`] put the application's own keys behind the same fence.
//!
//! # URLs
//!
//! `etcd://[USER:PASSWORD@]HOST[:PORT][,HOST[:PORT]…]`. List every member, so that the client can
//! move to another. `etcds://` uses TLS, with the options `ca`, `cert` and `key`, which name PEM
//! files.
//!
//! Building this crate needs `protoc`.

mod admin;
mod backend;
mod batch;
mod cluster;
mod errors;
mod keys;
mod layout;
mod store;
mod watch_stream;

pub use backend::EtcdBackend;
pub use etcd_client;
pub use store::{EtcdReads, EtcdStore, EtcdWrites};
