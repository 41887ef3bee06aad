//! A server whose data goes to a file and comes back, with its leases still running.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::Arc;
use std::time::Duration;

use integration_tests::{
    DataDir, Database, Etcd, EtcdSnapshot, Postgres, Redis, RedisSnapshot, shell,
};
use leasehold::{Locks, Store};
use sqlx::{AssertSqlSafe, Connection, SqliteConnection};

/// The year 2200, in milliseconds.
pub const FAR_OFF_MS: u64 = 7_258_118_400_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Redis,
    Etcd,
    Sqlite,
    Postgres,
}

impl Kind {
    pub fn file(self, folder: &Path, extension: &str) -> PathBuf {
        let name = ["redis", "etcd", "sqlite", "postgres"][self as usize];
        folder.join(name).with_extension(extension)
    }
}

pub enum Server {
    Redis(Redis),
    Etcd(Etcd),
    Sqlite,
    /// Its leases are in SQLite, and are not kept.
    Postgres(Database),
}

pub struct Site {
    pub kind: Kind,
    pub server: Server,
    folder: DataDir,
}

impl Site {
    pub async fn start(kind: Kind) -> Self {
        let server = match kind {
            Kind::Redis => Server::Redis(Redis::start().await),
            Kind::Etcd => Server::Etcd(Etcd::start().await),
            Kind::Sqlite => Server::Sqlite,
            Kind::Postgres => Server::Postgres(Postgres::shared().await.create_database().await),
        };
        Self { kind, server, folder: DataDir::create() }
    }

    fn sqlite_url(&self, file: &str) -> String {
        format!("sqlite:{}", self.folder.path().join(file).display())
    }

    /// The backend's and the store's.
    fn urls(&self) -> (String, String) {
        match &self.server {
            Server::Redis(redis) => (redis.url(), redis.url()),
            Server::Etcd(etcd) => (etcd.url(), etcd.url()),
            Server::Sqlite => (self.sqlite_url("both.db"), self.sqlite_url("both.db")),
            Server::Postgres(database) => (self.sqlite_url("leases.db"), database.url()),
        }
    }

    pub fn locks(&self) -> Locks {
        let builder = Locks::builder(leasehold_connect::backend(&self.urls().0).unwrap());
        let (day, patience) = (Duration::from_secs(86_400), Duration::from_secs(30));
        builder.ttl(day).timeout(patience).label("host:1").build().unwrap()
    }

    pub fn store(&self) -> Arc<dyn Store> {
        leasehold_connect::store(&self.urls().1).unwrap()
    }

    pub async fn sh(&self, script: &str) -> Output {
        let (backend, store) = self.urls();
        let mut shell = shell(self.folder.path(), script);
        shell.env("LEASEHOLD_BACKEND", backend).env("LEASEHOLD_STORE", store);
        shell.output().await.unwrap()
    }

    async fn sqlite(&self, file: &str, sql: String) {
        let mut connection = SqliteConnection::connect(&self.sqlite_url(file)).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
    }

    pub async fn save(&self, folder: &Path) {
        let file = |extension| self.kind.file(folder, extension);
        match &self.server {
            Server::Redis(redis) => {
                postpone_expiry(redis).await;
                fs::write(file("rdb"), redis.snapshot().await.0).unwrap();
            }
            Server::Etcd(etcd) => fs::write(file("snapshot"), etcd.snapshot().await.0).unwrap(),
            Server::Sqlite => {
                let copy = self.folder.path().join("copy.db");
                self.sqlite("both.db", format!("VACUUM INTO '{}'", copy.display())).await;
                let forget = "UPDATE leasehold_generation SET boot_id = 'another boot'; VACUUM";
                self.sqlite("copy.db", forget.to_owned()).await;
                fs::copy(copy, file("db")).unwrap();
            }
            Server::Postgres(database) => fs::write(file("sql"), database.dump().await).unwrap(),
        }
    }

    pub async fn load(kind: Kind, folder: &Path) -> Self {
        let site = Self::start(kind).await;
        let saved = |extension| fs::read(kind.file(folder, extension)).unwrap();
        match &site.server {
            Server::Redis(redis) => redis.restore(&RedisSnapshot(saved("rdb"))).await,
            Server::Etcd(etcd) => etcd.restore(&EtcdSnapshot(saved("snapshot"))).await,
            Server::Sqlite => {
                site.folder.write("both.db", saved("db"));
                site.skip_the_reboot().await;
            }
            Server::Postgres(database) => {
                database.execute(&String::from_utf8(saved("sql")).unwrap()).await
            }
        }
        site
    }

    /// A reboot ends SQLite's leases, so the saved ones get this boot's id from a new file.
    async fn skip_the_reboot(&self) {
        let new = Locks::new(leasehold_connect::backend(&self.sqlite_url("new.db")).unwrap());
        new.lock("any").await.unwrap().release().await.unwrap();
        let sql = format!(
            "ATTACH '{}' AS fresh;
             UPDATE main.leasehold_generation SET boot_id = (SELECT boot_id FROM fresh.leasehold_generation);
             UPDATE main.leasehold_entries SET expires_ms = {FAR_OFF_MS}",
            self.folder.path().join("new.db").display()
        );
        self.sqlite("both.db", sql).await;
    }
}

/// Redis keeps the times of expiry by the calendar: on keys, and as negative scores in queues.
async fn postpone_expiry(redis: &Redis) {
    let (time, score) = (FAR_OFF_MS.to_string(), format!("-{FAR_OFF_MS}"));
    for key in redis.query::<Vec<String>>(&["KEYS", "*"]).await {
        if redis.query::<i64>(&["PTTL", &key]).await > 0 {
            redis.command(&["PEXPIREAT", &key, &time]).await;
        }
        if key.contains("/queue/") {
            for entry in redis.query::<Vec<String>>(&["ZRANGEBYSCORE", &key, "-inf", "-1"]).await {
                redis.command(&["ZADD", &key, &score, &entry]).await;
            }
        }
    }
}
