//! One namespace on one server, whatever its kind.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use integration_tests::{Etcd, Proxy, Redis, Server, unique};
use leasehold::adapter::{Keyspace, Request, Ticket};
use leasehold::{Backend, Locks, LocksBuilder, Name, Namespace, Store, Unfenced};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, Connection, SqliteConnection};
use tempfile::TempDir;

use super::{NAME, SOON, TTL};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Redis,
    RedisCluster,
    Etcd,
    Sqlite,
}

pub struct Site {
    pub namespace: String,
    place: Place,
}

enum Place {
    Redis(Fixture<Redis>),
    Etcd(Fixture<Etcd>),
    Sqlite(TempDir),
}

enum Fixture<T: 'static> {
    Shared(&'static T),
    Private(Box<T>),
}

impl<T> Deref for Fixture<T> {
    type Target = T;

    fn deref(&self) -> &T {
        match self {
            Self::Shared(server) => server,
            Self::Private(server) => server,
        }
    }
}

impl Site {
    /// On a server that other stories use too.
    pub async fn shared(kind: Kind) -> Self {
        Self::at(match kind {
            Kind::Redis => Place::Redis(Fixture::Shared(Redis::shared().await)),
            Kind::RedisCluster => Place::Redis(Fixture::Shared(Redis::shared_cluster().await)),
            Kind::Etcd => Place::Etcd(Fixture::Shared(Etcd::shared().await)),
            Kind::Sqlite => Place::Sqlite(TempDir::new().unwrap()),
        })
    }

    /// On a server that the story may break or measure.
    pub async fn private(kind: Kind) -> Self {
        Self::at(match kind {
            Kind::Redis => Place::Redis(Fixture::Private(Redis::start().await.into())),
            Kind::RedisCluster => {
                Place::Redis(Fixture::Private(Redis::start_cluster().await.into()))
            }
            Kind::Etcd => Place::Etcd(Fixture::Private(Etcd::start().await.into())),
            Kind::Sqlite => Place::Sqlite(TempDir::new().unwrap()),
        })
    }

    fn at(place: Place) -> Self {
        Self { namespace: unique("faults"), place }
    }

    pub fn redis(&self) -> &Redis {
        let Place::Redis(redis) = &self.place else { panic!("this story needs Redis") };
        redis
    }

    pub fn etcd(&self) -> &Etcd {
        let Place::Etcd(etcd) = &self.place else { panic!("this story needs etcd") };
        etcd
    }

    pub fn server(&self) -> &Server {
        match &self.place {
            Place::Etcd(etcd) => etcd.server(),
            _ => self.redis().server(),
        }
    }

    pub async fn proxy(&self) -> Proxy {
        Proxy::start(self.server().address()).await
    }

    pub fn backend_url(&self) -> String {
        self.url("leases.db")
    }

    pub fn store_url(&self) -> String {
        self.url("data.db")
    }

    fn url(&self, file: &str) -> String {
        match &self.place {
            Place::Redis(redis) => redis.url(),
            Place::Etcd(etcd) => etcd.url(),
            Place::Sqlite(directory) => format!("sqlite:{}", directory.path().join(file).display()),
        }
    }

    pub fn url_via(&self, proxy: &Proxy) -> String {
        match &self.place {
            Place::Etcd(etcd) => etcd.url_via(proxy),
            _ => self.redis().url_via(proxy),
        }
    }

    /// A new client's settings. It is patient, so that a busy machine does not look like a fault.
    pub fn builder(&self, url: &str) -> LocksBuilder {
        let backend = leasehold_connect::backend(url).unwrap();
        Locks::builder(backend).namespace(&self.namespace).ttl(TTL).timeout(SOON)
    }

    /// A new client, with connections of its own.
    pub fn client(&self) -> Locks {
        self.builder(&self.backend_url()).build().unwrap()
    }

    /// A new client behind `proxy`, which gives up on a request after two seconds.
    pub fn client_via(&self, proxy: &Proxy) -> Locks {
        self.builder(&self.url_via(proxy)).timeout(Duration::from_secs(6)).build().unwrap()
    }

    /// One acquisition below [`Locks`], for stories that make each request themselves.
    pub fn ticket(&self, backend: &dyn Backend, name: &str, ttl: Duration) -> Arc<dyn Ticket> {
        let keyspace = Keyspace::new(Namespace::new(&self.namespace).unwrap());
        backend.ticket(Request::new(keyspace, Name::new(name).unwrap(), ttl))
    }

    pub fn store(&self) -> Arc<dyn Store> {
        leasehold_connect::store(&self.store_url()).unwrap()
    }

    /// [`NAME`]'s data, seen from outside.
    pub fn data(&self) -> Unfenced<Arc<dyn Store>> {
        let namespace = Namespace::new(&self.namespace).unwrap();
        Unfenced::new(self.store(), namespace, Name::new(NAME).unwrap()).with_timeout(SOON)
    }

    /// A connection of the story's own to the file of a `sqlite:` URL; `None` for other URLs.
    pub async fn open_sqlite(url: &str) -> Option<SqliteConnection> {
        let file = PathBuf::from(url.strip_prefix("sqlite:")?);
        let options = SqliteConnectOptions::new().filename(file).busy_timeout(SOON);
        Some(SqliteConnection::connect_with(&options).await.unwrap())
    }

    /// How many keys a private server has, or how many rows the file of leases.
    pub async fn records(&self) -> i64 {
        match &self.place {
            Place::Redis(redis) => redis.query(&["DBSIZE"]).await,
            Place::Etcd(etcd) => {
                let all = etcd_client::GetOptions::new().with_all_keys().with_count_only();
                etcd.client().await.get("", Some(all)).await.unwrap().count()
            }
            Place::Sqlite(_) => {
                let mut file = Self::open_sqlite(&self.backend_url()).await.unwrap();
                let tables = "SELECT name FROM sqlite_schema WHERE type = 'table'";
                let tables: Vec<String> =
                    sqlx::query_scalar(tables).fetch_all(&mut file).await.unwrap();
                let counts = tables.iter().map(|table| format!("(SELECT count(*) FROM {table})"));
                let sum = format!("SELECT {}", Vec::from_iter(counts).join(" + "));
                sqlx::query_scalar(AssertSqlSafe(sum)).fetch_one(&mut file).await.unwrap()
            }
        }
    }

    /// Whether a private server gets no request, or the file of leases no write, for `period`.
    pub async fn stays_idle_for(&self, period: Duration) -> bool {
        let mut file = Self::open_sqlite(&self.backend_url()).await;
        let mut activity = async || match (&self.place, &mut file) {
            (_, Some(file)) => {
                let version = sqlx::query_scalar::<_, i64>("PRAGMA data_version");
                version.fetch_one(file).await.unwrap().to_string()
            }
            (Place::Etcd(etcd), _) => {
                etcd.metric("grpc_server_msg_received_total", &[]).await.to_string()
            }
            _ => {
                // Leaves out the story's own looks, and the pings that test an idle connection.
                let ignored = ["cmdstat_info", "cmdstat_client", "cmdstat_ping"];
                let stats: String = self.redis().query(&["INFO", "commandstats"]).await;
                stats
                    .lines()
                    .filter(|line| !ignored.iter().any(|it| line.starts_with(it)))
                    .collect()
            }
        };
        let before = activity().await;
        tokio::time::sleep(period).await;
        activity().await == before
    }
}
