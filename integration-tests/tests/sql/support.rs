//! A table of accounts in each kind of database, and holders that know no lease.

use std::fmt::Debug;
use std::time::Duration;

use integration_tests::{DataDir, Database, PgBouncer, Postgres, eventually};
use leasehold::adapter::{SqlStore, Verdict};
use leasehold::{
    Error, ErrorKind, Fence, Fenced, Locks, MemoryBackend, Mode, Name, Namespace, Owner, Resume,
    Store, Task, Tasks, Token,
};
use leasehold_postgres::PostgresStore;
use leasehold_sqlite::SqliteStore;
use sqlx::{AssertSqlSafe, PgConnection, Row};

/// For what must happen, on a loaded machine too.
pub const PATIENCE: Duration = Duration::from_secs(30);
pub const ACCOUNTS: &str = "CREATE TABLE accounts (id bigint PRIMARY KEY, balance bigint NOT NULL);
    INSERT INTO accounts VALUES (1, 0), (2, 0)";
pub const ADD: &str = "UPDATE accounts SET balance = balance + 5 WHERE id = 1 RETURNING balance";

/// What the tests need of both drivers. Nothing is prepared, which an older PgBouncer would break.
pub trait Sql: SqlStore + Clone + Debug {
    /// Whether an open transaction makes a claim wait, instead of being ended by it.
    const CLAIMS_WAIT: bool;

    async fn begin_unfenced(&self) -> Self::Transaction;
    /// The first column of the last row, if there is one.
    async fn run(connection: &mut Self::Connection, sql: &str) -> sqlx::Result<Option<i64>>;
    async fn commit(transaction: Self::Transaction) -> sqlx::Result<()>;

    /// Runs `sql` in an unfenced transaction of its own.
    async fn unfenced(&self, sql: &str) -> Option<i64> {
        let mut tx = self.begin_unfenced().await;
        let found = Self::run(&mut tx, sql).await.unwrap();
        Self::commit(tx).await.unwrap();
        found
    }

    async fn balance(&self, id: u32) -> i64 {
        self.unfenced(&select(id)).await.unwrap()
    }
}

macro_rules! implement_sql {
    ($store:ty, claims_wait: $claims_wait:literal) => {
        impl Sql for $store {
            const CLAIMS_WAIT: bool = $claims_wait;

            async fn begin_unfenced(&self) -> Self::Transaction {
                self.pool().begin().await.unwrap()
            }

            async fn run(
                connection: &mut Self::Connection,
                sql: &str,
            ) -> sqlx::Result<Option<i64>> {
                let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(connection).await?;
                Ok(rows.last().and_then(|row| row.try_get(0).ok()))
            }

            async fn commit(transaction: Self::Transaction) -> sqlx::Result<()> {
                transaction.commit().await
            }
        }
    };
}
implement_sql!(PostgresStore, claims_wait: false);
implement_sql!(SqliteStore, claims_wait: true);

pub fn select(id: u32) -> String {
    format!("SELECT balance FROM accounts WHERE id = {id}")
}

pub fn update(id: u32, balance: i64) -> String {
    format!("UPDATE accounts SET balance = {balance} WHERE id = {id}")
}

/// How a client reaches PostgreSQL.
#[derive(Clone, Copy)]
pub enum Route {
    Direct,
    PgBouncer,
}

impl Route {
    pub async fn to(self, database: &Database) -> Database {
        match self {
            Self::Direct => database.clone(),
            Self::PgBouncer => database.via(PgBouncer::shared().await.address()),
        }
    }
}

/// Runs each `async fn(Route)` as two tests.
macro_rules! on_both_routes {
    ($($case:ident),* $(,)?) => {
        $(mod $case {
            #[tokio::test]
            async fn direct() {
                super::$case(crate::support::Route::Direct).await;
            }

            #[tokio::test]
            async fn pgbouncer() {
                super::$case(crate::support::Route::PgBouncer).await;
            }
        })*
    };
}
pub(crate) use on_both_routes;

/// Runs each `async fn([impl Sql; 2])` on both kinds of database.
macro_rules! on_both_databases {
    ($($case:ident),* $(,)?) => {
        $(mod $case {
            use super::*;

            #[tokio::test]
            async fn postgres() {
                let database = bank().await;
                $case([store_at(&database), store_at(&database)]).await;
            }

            #[tokio::test]
            async fn sqlite() {
                let directory = integration_tests::DataDir::create();
                $case(sqlite_bank(&directory).await).await;
            }
        })*
    };
}
pub(crate) use on_both_databases;

/// A new database with accounts 1 and 2.
pub async fn bank() -> Database {
    let database = Postgres::shared().await.create_database().await;
    database.execute(ACCOUNTS).await;
    database
}

/// A store of its own, as another process would have.
pub fn store_at(database: &Database) -> PostgresStore {
    PostgresStore::new(&database.url()).unwrap()
}

pub async fn bank_at(level: &str) -> Database {
    let database = bank().await;
    let name = database.name();
    database
        .execute(&format!("ALTER DATABASE {name} SET default_transaction_isolation = '{level}'"))
        .await;
    database
}

/// Two stores on a new file with accounts 1 and 2.
pub async fn sqlite_bank(directory: &DataDir) -> [SqliteStore; 2] {
    let stores = [(); 2].map(|()| SqliteStore::new(directory.path().join("bank.db")).unwrap());
    stores[0].unfenced(ACCOUNTS).await;
    stores
}

pub fn fence(name: &str, mode: Mode, token: u64) -> Fence {
    let (name, token) = (Name::new(name).unwrap(), Token::new(token).unwrap());
    Fence::new(Namespace::default(), name, mode, token, Owner::random())
}

/// It never learns that its lease has ended, so only the store can refuse it.
pub fn attached<S: Store + Clone>(store: &S, fence: Fence) -> Fenced<S> {
    Fenced::attach(store.clone(), fence).with_timeout(PATIENCE)
}

pub async fn writer<S: Store + Clone>(store: &S, name: &str, token: u64) -> Fenced<S> {
    attached(store, fence(name, Mode::Writer, token)).claim().await.unwrap()
}

pub async fn reader<S: Store + Clone>(store: &S, name: &str, token: u64) -> Fenced<S> {
    attached(store, fence(name, Mode::Reader, token)).claim().await.unwrap()
}

/// No renewal comes within a test, so a revoked holder learns nothing from the backend.
pub fn locks() -> Locks {
    let builder = Locks::builder(MemoryBackend::new());
    builder.ttl(Duration::from_secs(3600)).timeout(PATIENCE).build().unwrap()
}

pub async fn start<S: Store + Clone>(tasks: &Tasks<S>, name: &str) -> Task<S> {
    match tasks.resume(name).await.unwrap() {
        Resume::Running(task) => task,
        other => panic!("expected a running task, got {other:?}"),
    }
}

/// A task of the only holder that there is.
pub async fn task_in<S: Store + Clone>(store: &S) -> Task<S> {
    start(&Tasks::new(locks(), store.clone()), "order").await
}

/// Waits until `count` sessions of the database wait for a lock.
pub async fn await_waiting(database: &Database, count: i64) {
    let observer = store_at(database);
    let sql = "SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event_type = 'Lock'";
    eventually(PATIENCE, "sessions wait", || async { observer.unfenced(sql).await >= Some(count) })
        .await;
}

/// Stops every session that runs [`Latch::PASS`], until it is opened.
pub struct Latch(PgConnection);

impl Latch {
    pub const PASS: &str = "pg_advisory_xact_lock_shared(7)";

    pub async fn close(database: &Database) -> Self {
        let mut connection = database.connection().await;
        PostgresStore::run(&mut connection, "BEGIN; SELECT pg_advisory_xact_lock(7)")
            .await
            .unwrap();
        Self(connection)
    }

    pub async fn await_arrival(&mut self) {
        let stopped = "SELECT count(*) FROM pg_locks
            WHERE objid = 7 AND NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))";
        let connection = tokio::sync::Mutex::new(&mut self.0);
        eventually(PATIENCE, "a session is stopped", || async {
            PostgresStore::run(*connection.lock().await, stopped).await.unwrap() > Some(0)
        })
        .await;
    }

    pub async fn open(mut self) {
        PostgresStore::run(&mut self.0, "COMMIT").await.unwrap();
    }
}

/// The verdict and the words of one of `doctor`'s checks.
pub async fn finding(store: &PostgresStore, check: &str) -> (Verdict, String) {
    let findings = store.inspect(&Namespace::default(), PATIENCE).await;
    let found = findings.into_iter().find(|finding| finding.check == check).expect(check);
    (found.verdict, found.detail)
}

#[track_caller]
pub fn fails_with<T>(kind: ErrorKind, result: leasehold::Result<T>) -> Error {
    let error = result.err().unwrap_or_else(|| panic!("expected {kind:?}, but it succeeded"));
    assert_eq!(error.kind(), kind, "{error}");
    error
}

/// The SQLSTATE of a failure, or `ok`.
pub fn sqlstate<T>(result: sqlx::Result<T>) -> String {
    match result {
        Ok(_) => "ok".to_owned(),
        Err(sqlx::Error::Database(error)) => error.code().unwrap().into_owned(),
        Err(error) => panic!("not the database's error: {error}"),
    }
}
