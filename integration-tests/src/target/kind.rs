//! The kinds of server that a test can run on.

/// Where a [`Target`](crate::Target) keeps its leases or its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A standalone Redis.
    Redis,
    /// A Redis Cluster of one node.
    RedisCluster,
    /// An etcd of one member.
    Etcd,
    /// Files in the target's folder.
    Sqlite,
    /// PostgreSQL for the data, with the leases in a file.
    Postgres,
    /// PostgreSQL behind PgBouncer in transaction mode.
    PgBouncer,
    /// PostgreSQL for both the leases and the data.
    PostgresAlone,
    /// MySQL for the data, with the leases in a file.
    MySql,
    /// MariaDB, likewise.
    MariaDb,
}

impl Kind {
    const ALL: [Self; 9] = [
        Self::Redis,
        Self::RedisCluster,
        Self::Etcd,
        Self::Sqlite,
        Self::Postgres,
        Self::PgBouncer,
        Self::PostgresAlone,
        Self::MySql,
        Self::MariaDb,
    ];

    /// The kind with this [`id`](Self::id).
    pub fn from_id(id: &str) -> Self {
        let found = Self::ALL.into_iter().find(|kind| kind.id() == id);
        found.unwrap_or_else(|| panic!("{id} is not a kind of server"))
    }

    /// Its name in tests, files and options.
    pub fn id(self) -> &'static str {
        match self {
            Self::Redis => "redis",
            Self::RedisCluster => "redis_cluster",
            Self::Etcd => "etcd",
            Self::Sqlite => "sqlite",
            Self::Postgres => "postgres",
            Self::PgBouncer => "pgbouncer",
            Self::PostgresAlone => "postgres_alone",
            Self::MySql => "mysql",
            Self::MariaDb => "mariadb",
        }
    }

    /// Its name in prose.
    pub fn name(self) -> &'static str {
        match self {
            Self::Redis => "Redis",
            Self::RedisCluster => "Redis Cluster",
            Self::Etcd => "etcd",
            Self::Sqlite => "SQLite",
            Self::Postgres | Self::PostgresAlone => "PostgreSQL",
            Self::PgBouncer => "PgBouncer",
            Self::MySql => "MySQL",
            Self::MariaDb => "MariaDB",
        }
    }

    /// What its URLs start with.
    pub fn scheme(self) -> &'static str {
        match self {
            Self::RedisCluster => "redis+cluster",
            Self::PgBouncer | Self::PostgresAlone => "postgres",
            _ => self.id(),
        }
    }
}
