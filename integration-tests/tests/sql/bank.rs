//! A table of accounts in each kind of database.

use integration_tests::{Database, Kind, MySqlDatabase, Target};
use leasehold_mysql::MySqlStore;
use leasehold_postgres::PostgresStore;
use leasehold_sqlite::SqliteStore;

use super::driver::Sql;

pub const ACCOUNTS: &str = "CREATE TABLE accounts (id bigint PRIMARY KEY, balance bigint NOT NULL);
    INSERT INTO accounts VALUES (1, 0), (2, 0)";
pub const ADD: &str = "UPDATE accounts SET balance = balance + 5 WHERE id = 1;
    SELECT balance FROM accounts WHERE id = 1";

pub fn select(id: u32) -> String {
    format!("SELECT balance FROM accounts WHERE id = {id}")
}

pub fn update(id: u32, balance: i64) -> String {
    format!("UPDATE accounts SET balance = {balance} WHERE id = {id}")
}

/// A new database with accounts 1 and 2.
pub async fn bank() -> Database {
    let database = Target::private(Kind::Postgres).await.database().clone();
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

/// Two stores on a new [`bank`].
pub async fn postgres_bank() -> [PostgresStore; 2] {
    let database = bank().await;
    [store_at(&database), store_at(&database)]
}

/// A new database with accounts 1 and 2, and two stores on it.
pub async fn mysql_bank(kind: Kind) -> (MySqlDatabase, [MySqlStore; 2]) {
    let database = Target::private(kind).await.mysql().1.clone();
    database.execute(ACCOUNTS).await;
    let stores = [(); 2].map(|()| MySqlStore::new(&database.url()).unwrap());
    (database, stores)
}

pub async fn mysql_stores(kind: Kind) -> [MySqlStore; 2] {
    mysql_bank(kind).await.1
}

/// Two stores on a new file with accounts 1 and 2.
pub async fn sqlite_bank() -> [SqliteStore; 2] {
    let target = Target::shared(Kind::Sqlite).await;
    let stores = [(); 2].map(|()| SqliteStore::new(target.data_file()).unwrap());
    stores[0].unfenced(ACCOUNTS).await;
    stores
}
