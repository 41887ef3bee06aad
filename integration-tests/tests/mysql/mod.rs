//! What is particular to MySQL and MariaDB. `sql` has what they share with the other SQL stores.

mod accounts;
mod any_client;
mod innodb;
mod schema;
mod steps;
mod takeovers;
mod transactions;

use integration_tests::MySqlDatabase;
use leasehold::Fence;
use leasehold_mysql::MySqlStore;
use sqlx::MySqlConnection;
use sqlx::mysql::MySqlDatabaseError;

use crate::sql::driver::Sql;

const LEVELS: [&str; 3] = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"];

/// The first column of the last row, or the number of the server's error.
async fn run(connection: &mut MySqlConnection, sql: &str) -> Result<Option<i64>, u16> {
    MySqlStore::run(connection, sql).await.map_err(|error| {
        let reply = error.as_database_error().unwrap_or_else(|| panic!("{sql}: {error}"));
        reply.downcast_ref::<MySqlDatabaseError>().number()
    })
}

async fn begin_at(database: &MySqlDatabase, level: &str) -> MySqlConnection {
    let mut connection = database.connection().await;
    let begin = format!("SET SESSION TRANSACTION ISOLATION LEVEL {level}; BEGIN");
    run(&mut connection, &begin).await.unwrap();
    connection
}

fn enter(fence: &Fence) -> String {
    format!("CALL leasehold_enter('{fence}')")
}
