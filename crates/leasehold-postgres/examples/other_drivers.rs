//! Entering a fence from a transaction of tokio-postgres, and from one of diesel.
//!
//! ```sh
//! DATABASE_URL=postgres://app@127.0.0.1/bank cargo run -p leasehold-postgres --example other_drivers
//! ```
//!
//! It creates the table `example_wallets`, and adds to it on every run.

use diesel::sql_types::Text;
use diesel_async::{AsyncConnection, AsyncPgConnection, RunQueryDsl};
use leasehold::{Fence, Locks, MemoryBackend};
use leasehold_postgres::PostgresStore;
use tokio_postgres::{Client, NoTls};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const SET_UP: &str = "
    CREATE TABLE IF NOT EXISTS example_wallets (id bigint PRIMARY KEY, balance bigint NOT NULL);
    SELECT leasehold.protect('example_wallets', $$'example-wallet/' || id$$)";
const DEPOSIT: &str = "INSERT INTO example_wallets AS wallet VALUES (42, 10)
    ON CONFLICT (id) DO UPDATE SET balance = wallet.balance + 10";

async fn with_tokio_postgres(client: &mut Client, fence: &Fence) -> Result<()> {
    let transaction = client.transaction().await?;
    transaction.execute("SELECT leasehold.enter($1)", &[&fence.to_string()]).await?;
    transaction.execute(DEPOSIT, &[]).await?;
    Ok(transaction.commit().await?)
}

async fn with_diesel(connection: &mut AsyncPgConnection, fence: &Fence) -> Result<()> {
    let deposit = async |transaction: &mut AsyncPgConnection| {
        let enter = diesel::sql_query("SELECT leasehold.enter($1)");
        enter.bind::<Text, _>(fence.to_string()).execute(transaction).await?;
        diesel::sql_query(DEPOSIT).execute(transaction).await?;
        Ok(())
    };
    connection.transaction(deposit).await
}

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::var("DATABASE_URL")
        .map_err(|_| "set DATABASE_URL to postgres://USER:PASSWORD@HOST/DATABASE")?;
    // The store makes the claims. Workers on several machines would share a Redis or etcd backend.
    let (locks, store) = (Locks::new(MemoryBackend::new()), PostgresStore::connect(&url).await?);
    let (mut client, connection) = tokio_postgres::connect(&url, NoTls).await?;
    tokio::spawn(connection);
    client.batch_execute(SET_UP).await?;
    let mut diesel = AsyncPgConnection::establish(&url).await?;

    let first = locks.lock("example-wallet/42").claim(&store).await?;
    with_tokio_postgres(&mut client, first.fence()).await?;
    with_diesel(&mut diesel, first.fence()).await?;
    first.release().await?;

    // A holder that stalled past its lease would try the same, after its successor's claim.
    let second = locks.lock("example-wallet/42").claim(&store).await?;
    for (driver, stale) in [
        ("tokio-postgres", with_tokio_postgres(&mut client, first.fence()).await),
        ("diesel", with_diesel(&mut diesel, first.fence()).await),
    ] {
        let error = stale.err().ok_or("a stale fence has passed")?;
        println!("{driver}: {}", error.source().unwrap_or(&*error));
    }
    let row = client.query_one("SELECT balance FROM example_wallets", &[]).await?;
    println!("the balance is {}", row.try_get::<_, i64>(0)?);
    Ok(second.release().await?)
}
