//! Fresh servers on loopback for one workload.

use std::sync::Arc;
use std::time::Duration;

use integration_tests::{DataDir, Etcd, Postgres, Proxy, Redis, unique};
use leasehold::{Locks, Store};

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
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
            Kind::Postgres => Self::Postgres(Postgres::start_durable().await),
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

    /// Scripts that Redis has run, or commits that etcd has made.
    pub async fn requests(&self) -> Result<f64> {
        match self {
            Self::Redis(redis) => {
                Ok(info(redis, "commandstats", "cmdstat_evalsha:calls=").await.unwrap_or(0.0))
            }
            Self::Etcd(etcd) => Ok(etcd.metric("etcd_server_proposals_committed_total", &[]).await),
            _ => Err("this server does not count its requests".into()),
        }
    }

    pub async fn processor_seconds(&self) -> Result<f64> {
        match self {
            Self::Redis(redis) => Ok(info(redis, "cpu", "used_cpu_sys:").await?
                + info(redis, "cpu", "used_cpu_user:").await?),
            Self::Etcd(etcd) => Ok(etcd.metric("process_cpu_seconds_total", &[]).await),
            _ => Err("this server does not tell its processor time".into()),
        }
    }

    pub fn store(&self) -> Result<Arc<dyn Store>> {
        Ok(leasehold_connect::store(&self.url())?)
    }

    /// The store behind a proxy that adds `round_trip`. It works for as long as the proxy lives.
    pub async fn distant_store(&self, round_trip: Duration) -> Result<(Arc<dyn Store>, Proxy)> {
        let (url, proxy) = match self {
            Self::Redis(redis) => {
                let proxy = Proxy::start(redis.address()).await;
                (redis.url_via(&proxy), proxy)
            }
            Self::Etcd(etcd) => {
                let proxy = Proxy::start(etcd.address()).await;
                (etcd.url_via(&proxy), proxy)
            }
            Self::Postgres(postgres) => {
                let proxy = Proxy::start(postgres.address()).await;
                (postgres.database().via(proxy.address()).url(), proxy)
            }
            Self::Sqlite(_) => return Err("SQLite has no server to be far from".into()),
        };
        proxy.delay(round_trip);
        Ok((leasehold_connect::store(&url)?, proxy))
    }
}

/// Leases that cost next to nothing, in a new namespace, for measuring a store alone.
pub fn memory_locks() -> Result<Locks> {
    Ok(Locks::builder(leasehold::MemoryBackend::new()).namespace(unique("bench")).build()?)
}

async fn info(redis: &Redis, section: &str, field: &str) -> Result<f64> {
    let info: String = redis.query(&["INFO", section]).await;
    let value = info.lines().find_map(|line| line.strip_prefix(field)?.split(',').next());
    Ok(value.ok_or_else(|| format!("INFO has no {field}"))?.parse()?)
}
