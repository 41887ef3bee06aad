//! Fresh servers on loopback for one workload.

use std::sync::Arc;

use integration_tests::{DataDir, Etcd, Postgres, Redis, unique};
use leasehold::{Locks, Store};

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Redis,
    Etcd,
    Sqlite,
    Postgres,
}

impl Kind {
    pub const STORES: [Self; 4] = [Self::Redis, Self::Etcd, Self::Sqlite, Self::Postgres];

    pub fn name(self) -> &'static str {
        match self {
            Self::Redis => "Redis",
            Self::Etcd => "etcd",
            Self::Sqlite => "SQLite",
            Self::Postgres => "PostgreSQL",
        }
    }
}

pub enum Server {
    Redis(Redis),
    Etcd(Etcd),
    Sqlite(DataDir),
    Postgres(Postgres),
}

impl Server {
    pub async fn start(kind: Kind) -> Self {
        match kind {
            Kind::Redis => Self::Redis(Redis::start().await),
            Kind::Etcd => Self::Etcd(Etcd::start().await),
            Kind::Sqlite => Self::Sqlite(DataDir::create()),
            Kind::Postgres => Self::Postgres(Postgres::start().await),
        }
    }

    pub fn url(&self) -> String {
        match self {
            Self::Redis(redis) => redis.url(),
            Self::Etcd(etcd) => etcd.url(),
            Self::Sqlite(folder) => format!("sqlite:{}", folder.path().join("bench.db").display()),
            Self::Postgres(postgres) => postgres.database().url(),
        }
    }

    pub fn store(&self) -> Result<Arc<dyn Store>> {
        Ok(leasehold_connect::store(&self.url())?)
    }
}

/// Leases that cost next to nothing, in a new namespace, for measuring a store alone.
pub fn memory_locks() -> Result<Locks> {
    Ok(Locks::builder(leasehold::MemoryBackend::new()).namespace(unique("bench")).build()?)
}
