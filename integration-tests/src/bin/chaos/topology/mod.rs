//! The servers of a run, and what each kind of fault means on them.

mod etcd;
mod mysql;
mod postgres;
mod redis;

use std::str::FromStr;

use integration_tests::Proxy;
use leasehold::adapter::async_trait;

use crate::plan::{Fault, Kind};

#[async_trait(?Send)]
pub trait Topology {
    /// The faults that it is to get.
    fn kinds(&self) -> &'static [Kind];
    /// The ways to reach it, which the workers share out.
    fn urls(&self) -> Vec<String>;
    /// The proxies that workers connect to.
    fn fronts(&self) -> &[Proxy];
    /// Does the damage and takes its cause away.
    async fn inject(&self, fault: Fault);
    async fn wait_until_healthy(&self);
}

#[derive(Clone, Copy, PartialEq)]
enum Servers {
    Etcd,
    Sentinel,
    Cluster,
    Postgres,
    MySql(integration_tests::Kind),
}

impl Servers {
    /// Unless `is_durable`, they are set up and treated so that they lose writes.
    async fn start(self, is_durable: bool) -> Box<dyn Topology> {
        match self {
            Self::Etcd => Box::new(etcd::Members::start(is_durable).await),
            Self::Sentinel => Box::new(redis::Watched::start(is_durable).await),
            Self::Cluster => Box::new(redis::Shards::start().await),
            Self::Postgres => Box::new(postgres::Pooled::start(is_durable).await),
            Self::MySql(kind) => Box::new(mysql::Single::start(kind, is_durable).await),
        }
    }
}

#[derive(Clone)]
pub struct SetUp {
    pub name: String,
    /// `None` if it is the store.
    backend: Option<Servers>,
    store: Servers,
}

impl SetUp {
    /// The backend, unless it is the store, and the store.
    pub async fn start(
        &self,
        is_forgetful: bool,
    ) -> (Option<Box<dyn Topology>>, Box<dyn Topology>) {
        let backend = async { Some(self.backend?.start(false).await) };
        tokio::join!(backend, self.store.start(!is_forgetful))
    }

    /// Whether a primary that has been replaced can still answer reads.
    pub fn has_stale_reads(&self) -> bool {
        self.store == Servers::Sentinel
    }
}

impl FromStr for SetUp {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let (backend, store) = name.split_once('+').unwrap_or((name, "postgres"));
        let backend = match backend {
            "etcd" => Servers::Etcd,
            "sentinel" => Servers::Sentinel,
            "cluster" => Servers::Cluster,
            "postgres" => Servers::Postgres,
            _ => return Err("the backend is etcd, sentinel, cluster or postgres"),
        };
        let (backend, store) = match store {
            "postgres" => (Some(backend), Servers::Postgres),
            "etcd" => (Some(backend), Servers::Etcd),
            "sentinel" => (Some(backend), Servers::Sentinel),
            "mysql" | "mariadb" => {
                (Some(backend), Servers::MySql(integration_tests::Kind::from_id(store)))
            }
            "same" if backend != Servers::Cluster => (None, backend),
            _ => {
                return Err(
                    "the store is mysql, mariadb, postgres, etcd or sentinel, or same after one of the last three",
                );
            }
        };
        Ok(Self { name: name.to_owned(), backend, store })
    }
}

/// The workers' open connections drop all that is sent, in both directions.
async fn silence(servers: &impl Topology, fault: Fault) {
    servers.fronts().iter().for_each(Proxy::silence);
    tokio::time::sleep(fault.length).await;
}
