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
//! # Your own client
//!
//! [`EtcdBackend::from_client`] and [`EtcdStore::from_client`] send everything through an
//! [`etcd_client::Client`], and get it a new token when its last has expired. Fencing holds with any
//! settings. Keeping a lease while a member fails needs these:
//!
//! ```
//! # use std::time::Duration;
//! let options = leasehold_etcd::etcd_client::ConnectOptions::new()
//!     .with_require_leader(true)
//!     .with_connect_timeout(Duration::from_secs(1))
//!     .with_keep_alive(Duration::from_secs(5), Duration::from_secs(1));
//! ```
//!
//! Even so, the client goes on sending some requests to a member that is dead or frozen, and each costs a
//! retry. A backend that is made from a URL leaves such a member, and can have an own thread.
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
