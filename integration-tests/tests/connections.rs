//! The contract for connections, on every backend and every store that has a server.

use std::any::Any;
use std::net::SocketAddr;

use integration_tests::{Kind, PgBouncer, Proxy, Target};
use leasehold::Result;
use leasehold::adapter::async_trait;
use leasehold_conformance::connection::Server;
use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use tokio::sync::OnceCell;

struct Deployment<C> {
    target: Target,
    connect: fn(&str) -> Result<C>,
    replica: Mutex<Option<Box<dyn Any + Send>>>,
    /// Opened before Redis refuses connections, to undo that.
    operator: OnceCell<MultiplexedConnection>,
}

impl<C> Deployment<C> {
    async fn shared(id: &str, connect: fn(&str) -> Result<C>) -> Self {
        match Kind::from_id(id) {
            // It has to announce the test's proxy.
            Kind::RedisCluster => Self::private(id, connect).await,
            kind => Self::on(Target::shared(kind).await, connect),
        }
    }

    async fn private(id: &str, connect: fn(&str) -> Result<C>) -> Self {
        let this = Self::on(Target::private_server(Kind::from_id(id)).await, connect);
        if matches!(this.target.kind(), Kind::MySql | Kind::MariaDb) {
            // They count only the connections that were made under a limit.
            this.limit_user(100).await;
        }
        this
    }

    fn on(target: Target, connect: fn(&str) -> Result<C>) -> Self {
        Self { target, connect, replica: Mutex::default(), operator: OnceCell::new() }
    }

    fn keep(&self, address: SocketAddr, replica: impl Any + Send) -> SocketAddr {
        *self.replica.lock() = Some(Box::new(replica));
        address
    }

    async fn set_maxclients(&self, most: u32) {
        let operator = self.operator.get_or_init(|| self.target.redis().connection()).await;
        let mut set = redis::cmd("CONFIG");
        set.arg("SET").arg("maxclients").arg(most).exec_async(&mut operator.clone()).await.unwrap();
    }

    async fn limit_user(&self, most: u32) {
        let limit = format!("ALTER USER app WITH MAX_USER_CONNECTIONS {most}");
        self.target.mysql().1.as_admin().execute(&limit).await;
    }

    async fn set_connection_limit(&self, most: i32) {
        let database = self.target.database();
        let set = format!("ALTER DATABASE {} CONNECTION LIMIT {most}", database.name());
        database.as_superuser().execute(&set).await;
    }
}

#[async_trait]
impl<C: 'static> Server for Deployment<C> {
    type Client = C;

    fn address(&self) -> SocketAddr {
        self.target.address()
    }

    fn client(&self, address: SocketAddr) -> C {
        let url = self.target.store_url();
        (self.connect)(&url.replace(&self.address().to_string(), &address.to_string())).unwrap()
    }

    async fn announce(&self, address: SocketAddr) {
        if self.target.kind() == Kind::RedisCluster {
            let port = address.port().to_string();
            self.target.redis().command(&["CONFIG", "SET", "cluster-announce-port", &port]).await;
        }
    }

    async fn start_replica(&self) -> SocketAddr {
        match self.target.kind() {
            Kind::Etcd => {
                let learner = self.target.etcd().start_replica().await;
                self.keep(learner.address(), learner)
            }
            Kind::Postgres => {
                let standby = self.target.postgres().start_replica().await;
                self.keep(standby.address(), standby)
            }
            Kind::PgBouncer => {
                let standby = self.target.postgres().start_replica().await;
                let bouncer =
                    PgBouncer::start_before(self.target.postgres(), standby.address(), "").await;
                self.keep(bouncer.address(), (bouncer, standby))
            }
            Kind::MySql | Kind::MariaDb => {
                let replica = self.target.mysql().0.start_replica().await;
                self.keep(replica.address(), replica)
            }
            _ => {
                let replica = self.target.redis().start_replica().await;
                self.keep(replica.address(), replica)
            }
        }
    }

    async fn refuse_connections(&self, proxy: &Proxy) -> &'static str {
        match self.target.kind() {
            Kind::Redis | Kind::RedisCluster => {
                self.set_maxclients(1).await;
                "max number of clients"
            }
            Kind::Postgres => {
                self.set_connection_limit(0).await;
                "too many connections for database"
            }
            Kind::MySql | Kind::MariaDb => {
                self.limit_user(1).await;
                "max_user_connections"
            }
            _ => {
                proxy.refuse_new(true);
                ""
            }
        }
    }

    async fn accept_connections(&self, proxy: &Proxy) {
        match self.target.kind() {
            Kind::Redis | Kind::RedisCluster => self.set_maxclients(100).await,
            Kind::Postgres => self.set_connection_limit(-1).await,
            Kind::MySql | Kind::MariaDb => self.limit_user(0).await,
            _ => proxy.refuse_new(false),
        }
    }
}

macro_rules! on {
    ($tests:ident, $side:ident: $($id:ident),*) => {
        mod $side {$(
            mod $id {
                use super::super::Deployment;

                leasehold_conformance::$tests!(
                    Deployment::shared(stringify!($id), leasehold_connect::$side),
                    Deployment::private(stringify!($id), leasehold_connect::$side)
                );
            }
        )*}
    };
}

on!(backend_connection_tests, backend: redis, redis_cluster, etcd, postgres, pgbouncer);
on!(store_connection_tests, store: redis, redis_cluster, etcd, postgres, pgbouncer, mysql, mariadb);

mod redis_pool {
    use leasehold_redis::RedisBackend;

    use super::Deployment;

    fn backend(url: &str) -> leasehold::Result<RedisBackend> {
        Ok(RedisBackend::from_pool(crate::embedding::pool(url)))
    }

    leasehold_conformance::backend_connection_tests!(
        Deployment::shared("redis", backend),
        Deployment::private("redis", backend)
    );
}
