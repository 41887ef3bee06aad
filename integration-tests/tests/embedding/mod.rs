//! leasehold inside an application that has its own clients, runtime and routes.

mod credentials;
mod etcd_clients;
mod examples;
mod own_thread;
mod redis_pools;
mod requests;

use std::net::SocketAddr;

use integration_tests::SOON;
use leasehold::{Backend, Locks};
use leasehold_redis::deadpool_redis::{Manager, Pool, cluster};

/// Of one connection, with the driver's defaults.
pub fn pool(url: &str) -> Pool {
    Pool::builder(Manager::new(url).unwrap()).max_size(1).build().unwrap()
}

/// It reads from replicas, which leasehold must not.
pub fn cluster_pool(seed: SocketAddr) -> cluster::Pool {
    let manager = cluster::Manager::new(vec![format!("redis://{seed}")], true).unwrap();
    cluster::Pool::builder(manager).max_size(1).build().unwrap()
}

fn patient(backend: impl Backend) -> Locks {
    Locks::builder(backend).timeout(SOON).build().unwrap()
}
