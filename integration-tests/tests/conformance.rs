//! The contract tests on every backend and every store, and the takeover on every pair.

use std::sync::{Arc, LazyLock};

use integration_tests::{DataDir, Etcd, PgBouncer, Postgres, Redis, unique};
use leasehold::{Backend, MemoryBackend, MemoryStore, Name, Namespace, Store, Unfenced};
use leasehold_conformance::{backend_tests, store_tests, takeover_test};

type Pair = (Arc<dyn Backend>, Arc<dyn Store>);

/// The URL of each kind of server. A module for its tests bears the same name.
mod url {
    use super::*;

    pub async fn sqlite() -> String {
        static DIRECTORY: LazyLock<DataDir> = LazyLock::new(DataDir::create);
        format!("sqlite:{}", DIRECTORY.path().join(unique("file")).display())
    }

    pub async fn redis() -> String {
        Redis::shared().await.url()
    }

    pub async fn redis_cluster() -> String {
        Redis::shared_cluster().await.url()
    }

    pub async fn etcd() -> String {
        Etcd::shared().await.url()
    }

    pub async fn postgres() -> String {
        Postgres::shared().await.database().url()
    }

    pub async fn pgbouncer() -> String {
        Postgres::shared().await.database().via(PgBouncer::shared().await.address()).url()
    }
}

macro_rules! backend {
    (memory) => {
        MemoryBackend::new()
    };
    ($kind:ident) => {
        leasehold_connect::backend(&crate::url::$kind().await).unwrap()
    };
}

macro_rules! store {
    (memory) => {
        MemoryStore::new()
    };
    ($kind:ident) => {
        leasehold_connect::store(&crate::url::$kind().await).unwrap()
    };
}

macro_rules! matrix {
    (backends: [$($backend:ident),*], stores: $stores:tt) => {
        mod backend {
            $(mod $backend {
                use crate::*;
                backend_tests!(async { backend!($backend) });
                matrix!(@takeovers $backend $stores);
            })*
        }
        matrix!(@stores $stores);
    };
    (@stores [$($store:ident),*]) => {
        mod store {
            $(mod $store {
                use crate::*;
                store_tests!(async { store!($store) });
            })*
        }
    };
    (@takeovers $backend:ident [$($store:ident),*]) => {
        mod takeover {
            $(mod $store {
                use crate::*;
                takeover_test!(async { (backend!($backend), store!($store)) });
            })*
        }
    };
}

matrix! {
    backends: [memory, sqlite, redis, redis_cluster, etcd],
    stores: [memory, sqlite, redis, redis_cluster, etcd, postgres, pgbouncer]
}

/// A backend and a store that have both set up one SQLite file.
async fn one_sqlite_file() -> Pair {
    let url = url::sqlite().await;
    let backend = leasehold_connect::backend(&url).unwrap();
    let store = leasehold_connect::store(&url).unwrap();
    let locks = leasehold::Locks::new(Arc::clone(&backend));
    let data = Unfenced::new(Arc::clone(&store), Namespace::default(), Name::new("job").unwrap());
    let (status, value) = tokio::join!(locks.status("job"), data.get("key"));
    assert_eq!((status.unwrap(), value.unwrap()), (None, None));
    (backend, store)
}

mod sqlite_in_one_file {
    mod backend {
        crate::backend_tests!(async { crate::one_sqlite_file().await.0 });
    }

    mod store {
        crate::store_tests!(async { crate::one_sqlite_file().await.1 });
    }

    mod takeover {
        crate::takeover_test!(crate::one_sqlite_file());
    }
}
