//! A ledger whose table refuses every write that is not under its account's lock.
//!
//! ```sh
//! DATABASE_URL=postgres://app@127.0.0.1/bank cargo run -p leasehold-postgres --example ledger
//! ```
//!
//! It creates the table `example_ledger`, and adds to it on every run.

use leasehold::{ErrorKind, Fenced, Locks, MemoryBackend};
use leasehold_postgres::{PostgresStore, sqlx};
use tokio::task::JoinSet;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const SET_UP: &str = "
    CREATE TABLE IF NOT EXISTS example_ledger (id bigint PRIMARY KEY, balance bigint NOT NULL);
    SELECT leasehold.protect('example_ledger', $$'example-account/' || id$$)";
const LOCK: &str = "example-account/42";

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::var("DATABASE_URL")
        .map_err(|_| "set DATABASE_URL to postgres://USER:PASSWORD@HOST/DATABASE")?;
    let store = PostgresStore::connect(&url).await?;
    sqlx::raw_sql(SET_UP).execute(store.pool()).await?;
    // Workers on several machines would share a Redis or etcd backend instead.
    let locks = Locks::new(MemoryBackend::new());

    let mut tellers = JoinSet::new();
    for _ in 0..5 {
        let (locks, store) = (locks.clone(), store.clone());
        tellers.spawn(async move { deposit(&locks.lock(LOCK).claim(&store).await?, 10).await });
    }
    for balance in tellers.join_all().await {
        println!("deposited 10: the balance is {}", balance?);
    }

    // A holder that stalled past its lease still has its fence, and no idea that it is stale.
    let first = locks.lock(LOCK).claim(&store).await?;
    let stalled = Fenced::attach(store.clone(), first.fence().clone());
    first.release().await?;
    let successor = locks.lock(LOCK).claim(&store).await?;
    match stalled.begin().await {
        Err(error) if error.kind() == ErrorKind::Fenced => println!("a stale holder: {error}"),
        other => return Err(format!("a stale holder was not refused: {other:?}").into()),
    }

    match sqlx::query("UPDATE example_ledger SET balance = 0").execute(store.pool()).await {
        Err(sqlx::Error::Database(error)) => println!("code that forgot the lock: {error}"),
        other => return Err(format!("an unfenced write was not refused: {other:?}").into()),
    }

    println!("the successor deposited 1: the balance is {}", deposit(&successor, 1).await?);
    Ok(successor.release().await?)
}

/// Reads, computes and writes back, which only the lock and its fence make safe.
async fn deposit(account: &Fenced<PostgresStore>, amount: i64) -> Result<i64> {
    let mut tx = account.begin().await?;
    let old: Option<i64> = sqlx::query_scalar("SELECT balance FROM example_ledger WHERE id = 42")
        .fetch_optional(&mut *tx)
        .await?;
    let new = old.unwrap_or(0) + amount;
    let save =
        "INSERT INTO example_ledger VALUES (42, $1) ON CONFLICT (id) DO UPDATE SET balance = $1";
    sqlx::query(save).bind(new).execute(&mut *tx).await?;
    tx.commit().await?;
    Ok(new)
}
