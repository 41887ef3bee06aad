//! The contract tests on every backend and every store, and the takeover on every pair.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use integration_tests::{DataDir, Etcd, PgBouncer, Postgres, Redis, unique};
use leasehold::adapter::{Lane, View, Write};
use leasehold::{
    Backend, Batch, Fence, MemoryBackend, MemoryStore, Mode, Name, Namespace, Owner, Store, Token,
    Unfenced,
};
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

                #[tokio::test]
                async fn has_the_optional_methods() {
                    assert_optional_methods(store!($store)).await;
                }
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

/// The contract tests let a store do without these, and ours must not.
async fn assert_optional_methods(store: impl Store) {
    let (namespace, name) =
        (Namespace::new(&unique("optional")).unwrap(), Name::new("job").unwrap());
    let (token, limit) = (Token::new(1).unwrap(), Duration::from_secs(30));
    let fence = Fence::new(namespace.clone(), name.clone(), Mode::Writer, token, Owner::random());
    store.claim(&fence, limit).await.unwrap();
    let batch = Batch::new();
    let written = store.write_in_lane(&fence, Lane::new(0), Write::new(&batch, 0, b""), limit);
    assert!(written.await.unwrap().is_some());
    let found = store.get_many(View::fenced(&fence), &["key"; 100], limit).await.unwrap();
    assert_eq!((found.values.len(), found.head.is_some()), (100, true));
    assert!(store.mark(&namespace, &name, limit).await.unwrap().is_some());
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
