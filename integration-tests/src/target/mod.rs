//! What a test runs on: one namespace, with its leases and its data on some kind of server.

mod clients;
mod endpoint;
mod kind;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use leasehold::Namespace;

use self::endpoint::{Endpoint, Fixture};
pub use self::kind::Kind;
use crate::{
    DataDir, Database, Etcd, MySql, MySqlDatabase, PgBouncer, Postgres, Proxy, Redis, Server,
    unique,
};

const LEASES_FILE: &str = "leases.db";
const DATA_FILE: &str = "data.db";

/// A new namespace on a server of some [`Kind`], and a folder for the test's files.
///
/// Redis and etcd hold both the leases and the data. SQLite has a file for each. PostgreSQL and
/// MySQL hold the data, and their leases are in a SQLite file, but for [`Kind::PostgresAlone`].
#[derive(Clone)]
pub struct Target {
    /// No other test has it.
    pub namespace: Namespace,
    kind: Kind,
    backend: Endpoint,
    store: Endpoint,
    /// Set by [`at_distance`](Self::at_distance), like the next.
    backend_proxy: Option<Arc<Proxy>>,
    store_proxy: Option<Arc<Proxy>>,
    _bouncer: Option<Arc<PgBouncer>>,
    folder: Fixture<DataDir>,
}

impl Target {
    /// On a server that other tests use too. Its data and files last until the test process ends,
    /// so its clients may outlive it.
    pub async fn shared(kind: Kind) -> Self {
        let folder = Fixture::Shared(&*Box::leak(Box::new(DataDir::create())));
        Self::new(kind, Endpoint::shared(kind, &folder.path().join(DATA_FILE)).await, folder)
    }

    /// On an empty server that the test may break or measure. PostgreSQL and MySQL are slow to
    /// set up, so there it is an empty database of the shared server.
    pub async fn private(kind: Kind) -> Self {
        let folder = Fixture::private(DataDir::create());
        Self::new(kind, Endpoint::private(kind, &folder.path().join(DATA_FILE)).await, folder)
    }

    /// Like [`private`](Self::private), but PostgreSQL, PgBouncer and MySQL too are the test's own.
    pub async fn private_server(kind: Kind) -> Self {
        if matches!(kind, Kind::MySql | Kind::MariaDb) {
            let mysql = Fixture::private(MySql::start_with(kind, &[]).await);
            let store = Endpoint::MySql(mysql.clone(), mysql.database());
            return Self::new(kind, store, Fixture::private(DataDir::create()));
        }
        if !matches!(kind, Kind::Postgres | Kind::PgBouncer | Kind::PostgresAlone) {
            return Self::private(kind).await;
        }
        let postgres = Postgres::start().await;
        let (mut database, mut bouncer) = (postgres.database(), None);
        if kind == Kind::PgBouncer {
            database = database.via(bouncer.insert(PgBouncer::start(&postgres).await).address());
        }
        let store = Endpoint::Postgres(Fixture::private(postgres), database);
        let target = Self::new(kind, store, Fixture::private(DataDir::create()));
        Self { _bouncer: bouncer.map(Arc::new), ..target }
    }

    /// For benchmarks: [`private_server`](Self::private_server), but PostgreSQL too syncs its commits
    /// as in production.
    pub async fn durable(kind: Kind) -> Self {
        assert_ne!(kind, Kind::PgBouncer, "PgBouncer leads only to the shared server");
        if kind == Kind::Redis {
            // A snapshot would slow whichever contender had its turn just then.
            let redis = Fixture::private(Redis::start_with(&["--save", ""]).await);
            return Self::new(kind, Endpoint::Redis(redis), Fixture::private(DataDir::create()));
        }
        if !matches!(kind, Kind::Postgres | Kind::PostgresAlone) {
            return Self::private_server(kind).await;
        }
        let postgres = Postgres::start_durable().await;
        let database = postgres.database();
        let store = Endpoint::Postgres(Fixture::private(postgres), database);
        Self::new(kind, store, Fixture::private(DataDir::create()))
    }

    fn new(kind: Kind, store: Endpoint, folder: Fixture<DataDir>) -> Self {
        let backend = match store {
            Endpoint::Redis(_) | Endpoint::Etcd(_) => store.clone(),
            _ if kind == Kind::PostgresAlone => store.clone(),
            _ => Endpoint::Sqlite(folder.path().join(LEASES_FILE)),
        };
        let namespace = Namespace::new(&unique("test")).expect("name a namespace");
        Self {
            namespace,
            kind,
            backend,
            store,
            backend_proxy: None,
            store_proxy: None,
            _bouncer: None,
            folder,
        }
    }

    /// Keeps the leases on the shared server of another kind.
    pub async fn with_backend(self, kind: Kind) -> Self {
        let backend = Endpoint::shared(kind, &self.folder().join(LEASES_FILE)).await;
        Self { backend, backend_proxy: None, ..self }
    }

    /// Keeps the leases in the file or the database of the data.
    pub fn in_one_place(self) -> Self {
        Self { backend: self.store.clone(), ..self }
    }

    /// The same namespace behind proxies that add `round_trip`, for as long as the result lives.
    /// Files stay as near as they are.
    pub async fn at_distance(&self, round_trip: Duration) -> Self {
        let delayed = async |endpoint: &Endpoint| {
            let proxy = Proxy::start(endpoint.address().filter(|_| !round_trip.is_zero())?).await;
            proxy.delay(round_trip);
            Some(Arc::new(proxy))
        };
        let (backend_proxy, store_proxy) =
            (delayed(&self.backend).await, delayed(&self.store).await);
        Self { backend_proxy, store_proxy, ..self.clone() }
    }

    /// The kind that holds the data.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Where its SQLite files are, and where its scripts run.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Where the leases are.
    pub fn backend_url(&self) -> String {
        self.backend.url(self.backend_proxy.as_deref())
    }

    /// Where the data is.
    pub fn store_url(&self) -> String {
        self.store.url(self.store_proxy.as_deref())
    }

    /// Where the server that holds the data listens.
    pub fn address(&self) -> SocketAddr {
        self.store.address().expect("this test needs a server")
    }

    /// A new proxy before that server.
    pub async fn proxy(&self) -> Proxy {
        Proxy::start(self.address()).await
    }

    /// The URL of that server through such a proxy.
    pub fn url_via(&self, proxy: &Proxy) -> String {
        self.store.url(Some(proxy))
    }

    /// The server that holds the data, to pause or kill it.
    pub fn server(&self) -> &Server {
        match &self.store {
            Endpoint::Redis(redis) => redis.server(),
            Endpoint::Etcd(etcd) => etcd.server(),
            Endpoint::Postgres(postgres, _) => postgres.server(),
            Endpoint::MySql(mysql, _) => mysql.server(),
            Endpoint::Sqlite(_) => panic!("this test needs a server"),
        }
    }

    /// Its Redis. It must have one.
    pub fn redis(&self) -> &Redis {
        let Endpoint::Redis(redis) = &self.store else { panic!("this test needs Redis") };
        redis
    }

    /// Its etcd. It must have one.
    pub fn etcd(&self) -> &Etcd {
        let Endpoint::Etcd(etcd) = &self.store else { panic!("this test needs etcd") };
        etcd
    }

    /// Its PostgreSQL server. It must have one.
    pub fn postgres(&self) -> &Postgres {
        let Endpoint::Postgres(postgres, _) = &self.store else {
            panic!("this test needs PostgreSQL")
        };
        postgres
    }

    /// Its PostgreSQL database. It must have one.
    pub fn database(&self) -> &Database {
        let Endpoint::Postgres(_, database) = &self.store else {
            panic!("this test needs PostgreSQL")
        };
        database
    }

    /// Its MySQL or MariaDB, and its database there. It must have them.
    pub fn mysql(&self) -> (&MySql, &MySqlDatabase) {
        let Endpoint::MySql(mysql, database) = &self.store else { panic!("this test needs MySQL") };
        (mysql, database)
    }

    /// The SQLite file of its data. It must have one.
    pub fn data_file(&self) -> &Path {
        let Endpoint::Sqlite(file) = &self.store else { panic!("this test needs SQLite") };
        file
    }
}
