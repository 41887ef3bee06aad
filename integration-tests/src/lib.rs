//! Real servers for tests, and the means to break them.
//!
//! [`Redis`], [`Etcd`], [`Postgres`] and [`PgBouncer`] are built on [`Server`], which runs one
//! command line in a container or as a local process. [`Proxy`] breaks the link to a server instead
//! of the server itself. [`Sentinel`], [`RedisCluster`] and [`EtcdCluster`] join several servers.
//!
//! A fixture that cannot do its job panics, so a missing server fails a test and never skips it.
//! `docs/testing.md` lists the environment variables.

#![warn(missing_docs)]

mod background;
mod certificates;
mod etcd;
mod etcd_cluster;
#[cfg(doctest)]
mod manual;
mod names;
mod pgbouncer;
mod port;
mod postgres;
mod programs;
mod proxy;
mod redis;
mod redis_cluster;
mod replication;
mod sentinel;
mod server;
mod wait;

pub use self::certificates::Certificates;
pub use self::etcd::{Etcd, EtcdSnapshot};
pub use self::etcd_cluster::EtcdCluster;
pub use self::names::unique;
pub use self::pgbouncer::PgBouncer;
pub use self::port::Port;
pub use self::postgres::{Database, Postgres};
pub use self::programs::{
    example_binary, faketime, leasehold_binary, python_with_redis, released_binary, shell,
};
pub use self::proxy::{Connection, Proxy};
pub use self::redis::{Redis, RedisSnapshot};
pub use self::redis_cluster::RedisCluster;
pub use self::sentinel::Sentinel;
pub use self::server::{DataDir, Runtime, Server, Spec};
pub use self::wait::eventually;
