//! Redis and Valkey as a leasehold backend and store.
//!
//! ```no_run
//! use leasehold::Locks;
//! use leasehold_redis::{RedisBackend, RedisStore};
//!
//! # async fn example() -> leasehold::Result<()> {
//! let locks = Locks::new(RedisBackend::connect("redis://127.0.0.1").await?);
//! let store = RedisStore::connect("redis://127.0.0.1").await?;
//!
//! let report = locks.lock("report").claim(&store).await?;
//! report.put("status", "started").await?;
//! # Ok(())
//! # }
//! ```
//!
//! [`RedisWrites`] and [`RedisReads`] put the application's own keys behind the same fence.
//!
//! # URLs
//!
//! | form | for |
//! |---|---|
//! | `redis://[USER:PASSWORD@]HOST[:PORT][/DB]` | one server |
//! | `redis+unix://[USER:PASSWORD@]/PATH[?db=DB]` | one server on a socket |
//! | `redis+sentinel://[USER:PASSWORD@]H:P,H:P/SERVICE[/DB]` | Sentinel; options `sentinel_user` and `sentinel_password` |
//! | `redis+cluster://[USER:PASSWORD@]H:P,H:P` | Cluster |
//!
//! `valkey` may stand for `redis`. `rediss` and `valkeys` use TLS, with the options `ca`, `cert`
//! and `key`, which name PEM files.
//!
//! `tls_server_name=NAME` checks certificates against NAME, for servers that announce IP addresses.
//! redis-py's URLs work too: `unix://`, `ssl_ca_certs`, `ssl_cert_reqs` and so on.
//!
//! With `replicas=N`, a grant or a fenced write succeeds only once N replicas have it.
//!
//! # Your own pool or client
//!
//! ```
//! use leasehold_redis::{RedisBackend, RedisStore, deadpool_redis::Pool};
//!
//! fn beside(pool: &Pool) -> (leasehold::Locks, RedisStore) {
//!     let backend = RedisBackend::from_pool(pool.clone());
//!     (leasehold::Locks::new(backend), RedisStore::from_pool(pool.clone()))
//! }
//! ```
//!
//! A backend or a store opens a few connections with the pool's address, credentials and TLS, and keeps
//! them outside the pool. So a pool that is used up delays no renewal. Fencing holds with any settings, but:
//!
//! - There is no `replicas=N`, so a failover can lose a store's latest writes.
//! - A Sentinel pool or client stays with a deposed primary for as long as that takes writes.
//! - With a cluster pool or client, waiters poll and [`RedisWrites`] is refused.
//! - The pool's hooks run only if the server wants a login that the pool's URL does not give.
//! - Client-side caching must be off.
//!
//! # TLS and rustls's provider
//!
//! The driver uses the process-wide crypto provider of rustls, and panics if none is installed and
//! the build has several. So `new` and `connect`, when given a `rediss` or `valkeys` URL, install
//! `ring` as that provider unless there is one already. Other users of rustls in the process then
//! get it too, and it cannot be replaced.
//!
//! To use another provider, call `rustls::crypto::CryptoProvider::install_default` on it before you
//! make the first backend or store with such a URL.

mod admin;
mod backend;
mod connection;
mod layout;
mod slots;
mod store;

pub use backend::RedisBackend;
pub use connection::Connector;
pub use deadpool_redis;
pub use redis;
pub use store::{RedisReads, RedisStore, RedisWrites, hash_tag};
