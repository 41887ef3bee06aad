//! One half of a target: the server or file that holds its leases, or its data.

use std::net::SocketAddr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Kind;
use crate::{Database, Etcd, MySql, MySqlDatabase, Postgres, Proxy, Redis};

/// A fixture that lasts as long as the test process, or as long as the targets that use it.
pub(super) enum Fixture<T: 'static> {
    Shared(&'static T),
    Private(Arc<T>),
}

impl<T> Fixture<T> {
    pub(super) fn private(fixture: T) -> Self {
        Self::Private(Arc::new(fixture))
    }
}

impl<T> Clone for Fixture<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Shared(fixture) => Self::Shared(fixture),
            Self::Private(fixture) => Self::Private(Arc::clone(fixture)),
        }
    }
}

impl<T> Deref for Fixture<T> {
    type Target = T;

    fn deref(&self) -> &T {
        match self {
            Self::Shared(fixture) => fixture,
            Self::Private(fixture) => fixture,
        }
    }
}

#[derive(Clone)]
pub(super) enum Endpoint {
    Redis(Fixture<Redis>),
    Etcd(Fixture<Etcd>),
    Sqlite(PathBuf),
    Postgres(Fixture<Postgres>, Database),
    MySql(Fixture<MySql>, MySqlDatabase),
}

impl Endpoint {
    /// Only SQLite uses `file`.
    pub(super) async fn shared(kind: Kind, file: &Path) -> Self {
        match kind {
            Kind::Redis => Self::Redis(Fixture::Shared(Redis::shared().await)),
            Kind::RedisCluster => Self::Redis(Fixture::Shared(Redis::shared_cluster().await)),
            Kind::Etcd => Self::Etcd(Fixture::Shared(Etcd::shared().await)),
            Kind::Sqlite => Self::Sqlite(file.to_owned()),
            Kind::Postgres | Kind::PgBouncer | Kind::PostgresAlone => {
                let postgres = Postgres::shared().await;
                Self::Postgres(Fixture::Shared(postgres), postgres.database().through(kind).await)
            }
            Kind::MySql | Kind::MariaDb => {
                let mysql = MySql::shared(kind).await;
                Self::MySql(Fixture::Shared(mysql), mysql.database())
            }
        }
    }

    pub(super) async fn private(kind: Kind, file: &Path) -> Self {
        match kind {
            Kind::Redis => Self::Redis(Fixture::private(Redis::start().await)),
            Kind::RedisCluster => Self::Redis(Fixture::private(Redis::start_cluster().await)),
            Kind::Etcd => Self::Etcd(Fixture::private(Etcd::start().await)),
            Kind::Sqlite => Self::Sqlite(file.to_owned()),
            Kind::MySql | Kind::MariaDb => {
                let mysql = MySql::shared(kind).await;
                Self::MySql(Fixture::Shared(mysql), mysql.create_database().await)
            }
            Kind::Postgres | Kind::PgBouncer | Kind::PostgresAlone => {
                let postgres = Postgres::shared().await;
                let database = postgres.create_database().await.through(kind).await;
                Self::Postgres(Fixture::Shared(postgres), database)
            }
        }
    }

    /// `None` for a file.
    pub(super) fn address(&self) -> Option<SocketAddr> {
        match self {
            Self::Redis(redis) => Some(redis.address()),
            Self::Etcd(etcd) => Some(etcd.address()),
            Self::Sqlite(_) => None,
            Self::Postgres(_, database) => Some(database.address()),
            Self::MySql(_, database) => Some(database.address()),
        }
    }

    pub(super) fn url(&self, via: Option<&Proxy>) -> String {
        match (self, via) {
            (Self::Redis(redis), None) => redis.url(),
            (Self::Redis(redis), Some(proxy)) => redis.url_via(proxy),
            (Self::Etcd(etcd), None) => etcd.url(),
            (Self::Etcd(etcd), Some(proxy)) => etcd.url_via(proxy),
            (Self::Sqlite(file), None) => format!("sqlite:{}", file.display()),
            (Self::Sqlite(_), Some(_)) => panic!("a file cannot be behind a proxy"),
            (Self::Postgres(_, database), None) => database.url(),
            (Self::Postgres(_, database), Some(proxy)) => database.via(proxy.address()).url(),
            (Self::MySql(_, database), None) => database.url(),
            (Self::MySql(_, database), Some(proxy)) => database.via(proxy.address()).url(),
        }
    }
}
