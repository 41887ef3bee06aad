//! The crate `leasehold-etcd`.

use std::fmt::Debug;

use leasehold::{Backend, Fenced, Result, Store};
use leasehold_etcd::{EtcdBackend, EtcdReads, EtcdStore, EtcdWrites};

use crate::send;

use leasehold_etcd::etcd_client;

mod etcd_backend {
    use super::*;

    fn traits(this: EtcdBackend) -> impl Clone + Debug + Backend + Send + Sync + Unpin {
        this
    }

    async fn connect(url: &str) -> Result<EtcdBackend> {
        send(EtcdBackend::connect(url)).await
    }

    fn new(url: &str) -> Result<EtcdBackend> {
        EtcdBackend::new(url)
    }
}

mod etcd_reads {
    use super::*;

    fn read_txn<A>(
        this: &Fenced<EtcdStore, A>,
        txn: etcd_client::Txn,
    ) -> impl Future<Output = Result<etcd_client::TxnResponse>> + Send {
        <Fenced<EtcdStore, A> as EtcdReads>::read_txn(this, txn)
    }

    fn is_etcd_reads<A>(this: Fenced<EtcdStore, A>) -> impl EtcdReads {
        this
    }
}

mod etcd_store {
    use super::*;

    fn traits(this: EtcdStore) -> impl Clone + Debug + Store + Send + Sync + Unpin {
        this
    }

    async fn connect(url: &str) -> Result<EtcdStore> {
        send(EtcdStore::connect(url)).await
    }

    fn new(url: &str) -> Result<EtcdStore> {
        EtcdStore::new(url)
    }
}

mod etcd_writes {
    use super::*;

    fn txn(
        this: &Fenced<EtcdStore>,
        txn: etcd_client::Txn,
    ) -> impl Future<Output = Result<etcd_client::TxnResponse>> + Send {
        <Fenced<EtcdStore> as EtcdWrites>::txn(this, txn)
    }

    fn is_etcd_writes(this: Fenced<EtcdStore>) -> impl EtcdWrites {
        this
    }
}
