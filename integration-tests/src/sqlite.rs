//! SQLite files, opened beside the library.

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, SqliteConnection};

use crate::SOON;

/// A connection of the test's own to the file of a `sqlite:` URL; `None` for other URLs.
pub async fn open_sqlite(url: &str) -> Option<SqliteConnection> {
    let options = SqliteConnectOptions::new().filename(url.strip_prefix("sqlite:")?);
    Some(SqliteConnection::connect_with(&options.busy_timeout(SOON)).await.expect("open the file"))
}
