//! Installing the tables and procedures.

use std::collections::HashSet;
use std::time::Duration;

use leasehold::adapter::Layout;
use leasehold::{Error, ErrorKind, Result};

use crate::database::Database;
use crate::errors::{ALREADY_THERE, number};
use crate::request::Request;

macro_rules! definitions {
    () => {
        concat!(
            include_str!("sql/tables.sql"),
            include_str!("sql/fence.sql"),
            include_str!("sql/reads.sql"),
            include_str!("sql/claim.sql"),
            include_str!("sql/writes.sql"),
        )
    };
}

/// A script for the `mysql` or `mariadb` client, or a migration tool that knows `DELIMITER`. It installs
/// the tables and procedures in the current database, and is safe to run again. A store installs those
/// that are missing on first use, if its account may.
pub const SCHEMA: &str =
    concat!(include_str!("sql/prologue.sql"), definitions!(), include_str!("sql/epilogue.sql"));

/// As in `sql/epilogue.sql`.
const LAYOUT: Layout = Layout::new(1, 1);
pub(crate) const LAYOUT_TABLE: &str = "leasehold_layout";

/// The name of each table and procedure, and the statement that creates it.
fn definitions() -> impl Iterator<Item = (&'static str, &'static str)> {
    definitions!().split(" //").filter_map(|statement| {
        let (_, rest) = statement.split_once(" IF NOT EXISTS ")?;
        Some((rest.split([' ', '(']).next()?, statement))
    })
}

/// The tables and procedures that this account can see. A dump has no procedures unless asked to.
pub(crate) async fn installed(database: &Database, timeout: Duration) -> Result<HashSet<String>> {
    let sql = "SELECT table_name FROM information_schema.tables \
            WHERE table_schema = DATABASE() AND table_name LIKE 'leasehold%'; \
        SELECT routine_name FROM information_schema.routines \
            WHERE routine_schema = DATABASE() AND routine_name LIKE 'leasehold%'";
    let rows = database.send(Request::new(sql), timeout).await?;
    rows.iter().map(|row| row.text(0).map(str::to_owned)).collect()
}

/// Others may be doing the same. That needs no lock, which a frozen one would keep.
pub(crate) async fn prepare(database: &Database, timeout: Duration) -> Result<()> {
    for _ in 0..=definitions().count() {
        let found = installed(database, timeout).await?;
        if found.contains(LAYOUT_TABLE) {
            let sql = Request::new("SELECT layout FROM leasehold_layout");
            for row in database.send(sql, timeout).await? {
                LAYOUT.accept(row.text(0)?, "the table leasehold_layout")?;
            }
        }
        let missing = Vec::from_iter(definitions().filter(|(name, _)| !found.contains(*name)));
        let Some((first, _)) = missing.first() else { return Ok(()) };
        // MySQL knows IF NOT EXISTS for a procedure only from 8.0.29 on.
        let statements = missing
            .iter()
            .map(|(_, sql)| sql.replace("PROCEDURE IF NOT EXISTS", "PROCEDURE") + ";");
        let sql = format!(
            "{} INSERT IGNORE INTO {LAYOUT_TABLE} VALUES ('{LAYOUT}')",
            String::from_iter(statements)
        );
        match database.send(Request::new(sql), timeout).await {
            Err(error) if number(&error) == Some(ALREADY_THERE) => {}
            Err(error) if error.kind() == ErrorKind::Denied => {
                return Err(not_installed(first, &error));
            }
            installed => return installed.map(drop),
        }
    }
    let message = "leasehold's procedures are there, but not for this account: grant it EXECUTE";
    Err(Error::new(ErrorKind::Denied, message))
}

fn not_installed(missing: &str, error: &Error) -> Error {
    let message = format!(
        "{missing} is missing or not granted ({error}): have an account that may create tables and \
         procedures run the output of `leasehold schema mysql`, and grant their use"
    );
    Error::new(ErrorKind::Denied, message)
}
