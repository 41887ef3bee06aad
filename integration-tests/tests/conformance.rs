//! The contract tests on every backend and every store, and the takeover on pairs of them.

use std::sync::Arc;

use integration_tests::{Etcd, Kind, Redis, SOON, Target, attached, fence, unique};
use leasehold::adapter::{Lane, View, Write};
use leasehold::{Backend, Batch, MemoryBackend, MemoryStore, Mode, Store};
use leasehold_conformance::fault::{Faulty, Plan};
use leasehold_etcd::{EtcdBackend, EtcdStore};
use leasehold_redis::{Connector, RedisBackend, RedisStore};

use crate::embedding::{cluster_pool, pool};

type Pair = (Arc<dyn Backend>, Arc<dyn Store>);

/// The backend that a module of tests is named after. The minimal one has no optional method.
async fn backend(id: &str) -> Arc<dyn Backend> {
    match id {
        "memory" => Arc::new(MemoryBackend::new()),
        "minimal" => {
            Arc::new(Faulty::new(MemoryBackend::new(), Plan::new()).without_optional_methods())
        }
        "redis_pool" => Arc::new(RedisBackend::from_pool(pool(&Redis::shared().await.url()))),
        "cluster_pool" => Arc::new(RedisBackend::from_pool(shared_cluster_pool().await)),
        "etcd_client" => Arc::new(EtcdBackend::from_client(Etcd::shared().await.client().await)),
        "postgres" | "pgbouncer" => {
            Target::shared(Kind::from_id(id)).await.in_one_place().backend()
        }
        _ => Target::shared(Kind::from_id(id)).await.backend(),
    }
}

async fn store(id: &str) -> Arc<dyn Store> {
    match id {
        "memory" => Arc::new(MemoryStore::new()),
        "redis_pool" => Arc::new(RedisStore::from_pool(pool(&Redis::shared().await.url()))),
        "cluster_pool" => Arc::new(RedisStore::from_pool(shared_cluster_pool().await)),
        "etcd_client" => Arc::new(EtcdStore::from_client(Etcd::shared().await.client().await)),
        _ => Target::shared(Kind::from_id(id)).await.store(),
    }
}

async fn shared_cluster_pool() -> impl Into<Connector> {
    cluster_pool(Redis::shared_cluster().await.address())
}

mod backend {
    macro_rules! on {
        ($($id:ident),*) => {$(
            mod $id {
                leasehold_conformance::backend_tests!(super::super::backend(stringify!($id)));
            }
        )*};
    }

    on!(minimal, memory, sqlite, redis, redis_cluster, etcd, postgres, pgbouncer);
    on!(redis_pool, cluster_pool, etcd_client);
}

mod store {
    macro_rules! on {
        ($($id:ident),*) => {$(
            mod $id {
                use super::super::{assert_optional_methods, store};

                leasehold_conformance::store_tests!(store(stringify!($id)));

                #[tokio::test]
                async fn has_the_optional_methods() {
                    assert_optional_methods(store(stringify!($id)).await).await;
                }
            }
        )*};
    }

    on!(memory, sqlite, redis, redis_cluster, etcd, postgres, pgbouncer, mysql, mariadb);
    on!(redis_pool, cluster_pool, etcd_client);
}

/// A backend and a store never see each other, so it takes only each with its own kind, and the
/// stores that have no backend with another's.
mod takeover {
    macro_rules! on {
        ($($name:ident: $backend:ident + $store:ident,)*) => {$(
            mod $name {
                use super::super::{backend, store};

                leasehold_conformance::takeover_test!(async {
                    (backend(stringify!($backend)).await, store(stringify!($store)).await)
                });
            }
        )*};
    }

    on! {
        memory: memory + memory,
        sqlite: sqlite + sqlite,
        redis: redis + redis,
        redis_cluster: redis_cluster + redis_cluster,
        etcd: etcd + etcd,
        redis_pool: redis_pool + redis_pool,
        etcd_client: etcd_client + etcd_client,
        postgres: postgres + postgres,
        pgbouncer: pgbouncer + pgbouncer,
        redis_and_mysql: redis + mysql,
        etcd_and_mariadb: etcd + mariadb,
    }

    mod sqlite_in_one_file {
        leasehold_conformance::takeover_test!(super::super::one_sqlite_file());
    }
}

/// The contract tests let a store do without these, and ours must not.
async fn assert_optional_methods(store: impl Store) {
    let fence = fence(&unique("optional"), Mode::Writer, 1);
    assert_eq!(store.claim_and_get(&fence, "key", SOON).await.unwrap().read, Some(None));
    let batch = Batch::new();
    let written = store.write_in_lane(&fence, Lane::new(0), Write::new(&batch, 0, b""), SOON);
    assert!(written.await.unwrap().is_some());
    let found = store.get_many(View::fenced(&fence), &["key"; 100], SOON).await.unwrap();
    assert_eq!((found.values.len(), found.head.is_some()), (100, true));
    let (namespace, name) = (fence.namespace(), fence.name());
    assert!(store.agenda(namespace, &leasehold::Query::all().range(), SOON).await.is_ok());
    let absent = Batch::new().require("key", Some(leasehold::Version::new(1)));
    assert!(!store.post(namespace, name, &absent, SOON).await.unwrap());
    assert!(store.mark(fence.namespace(), fence.name(), SOON).await.unwrap().is_some());
}

/// A backend and a store that have both set up one SQLite file.
async fn one_sqlite_file() -> Pair {
    let target = Target::shared(Kind::Sqlite).await.in_one_place();
    let (backend, store) = (target.backend(), target.store());
    let locks = leasehold::Locks::new(Arc::clone(&backend));
    let data = attached(&store, fence("job", Mode::Writer, 1));
    let (status, claimed) = tokio::join!(locks.status("job"), data.claim());
    assert_eq!((status.unwrap(), claimed.unwrap().get("key").await.unwrap()), (None, None));
    (backend, store)
}
