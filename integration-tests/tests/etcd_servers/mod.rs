//! etcd as people run it: with limits, accounts, learners and proxies.

mod doctor;
mod grpc_proxy;
mod logins;
mod member_lists;
mod schemes;
mod streams;

use integration_tests::SOON;
use leasehold::adapter::Finding;
use leasehold::{Backend, Locks, Namespace, Store};
use leasehold_etcd::{EtcdBackend, EtcdStore};

/// With the default TTL and timeout.
fn client(url: &str) -> Locks {
    Locks::new(EtcdBackend::new(url).unwrap())
}

/// For cases in which a busy machine must not look like a fault.
fn patient_client(url: &str) -> Locks {
    Locks::builder(EtcdBackend::new(url).unwrap()).timeout(SOON).build().unwrap()
}

async fn inspect_backend(url: &str) -> Vec<Finding> {
    EtcdBackend::new(url).unwrap().inspect(&Namespace::default(), SOON / 6).await
}

async fn inspect_store(url: &str) -> Vec<Finding> {
    EtcdStore::new(url).unwrap().inspect(&Namespace::default(), SOON / 6).await
}
