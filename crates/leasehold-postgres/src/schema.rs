//! Installing the schema, and upgrading its functions.

use std::time::Duration;

use leasehold::adapter::Layout;
use leasehold::{Error, ErrorKind, Result};

use crate::database::Database;
use crate::standbys::Server;

macro_rules! installer {
    ($($file:literal),*) => {
        concat!(include_str!("sql/prologue.sql"), $(include_str!($file),)* "END $install$;\n")
    };
}

/// The SQL that installs or upgrades the store's part of the schema `leasehold`, for migration tools. It is
/// safe to run again. A store runs it on first use if the schema is missing, or is older and its role may.
pub const SCHEMA: &str = installer!(
    "sql/tables.sql",
    "sql/upgrade.sql",
    "sql/fence.sql",
    "sql/claim.sql",
    "sql/data.sql",
    "sql/protect.sql",
    "sql/epilogue.sql"
);

/// Like [`SCHEMA`], for the backend's part. It is apart so that upgrading a store adds no table, which the
/// role that makes backups might not be allowed to read.
pub const BACKEND_SCHEMA: &str = installer!("sql/leases.sql");

/// Whose tables and functions are needed.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    Store,
    Backend,
}

const LAYOUT: Layout = Layout::new(1, 1);
/// Of the functions, as in `sql/upgrade.sql` and `sql/epilogue.sql`. The first has no number.
pub(crate) const REVISION: i32 = 4;

pub(crate) const HOW_TO_UPGRADE: &str =
    "have the schema's owner run the output of `leasehold schema postgres`";

/// What the catalog says of the schema.
pub(crate) struct Installed {
    pub(crate) revision: i32,
    may_upgrade: bool,
}

pub(crate) async fn installed(database: &Database, timeout: Duration) -> Result<Option<Installed>> {
    let sql = "SELECT max(substring(obj_description(p.oid, 'pg_proc') FROM '^leasehold revision ([0-9]+)$')::integer), \
            bool_and(pg_has_role(p.proowner, 'USAGE') AND has_schema_privilege(n.oid, 'CREATE')) \
                AND current_setting('transaction_read_only') = 'off' \
        FROM pg_catalog.pg_namespace n JOIN pg_catalog.pg_proc p ON p.pronamespace = n.oid \
        WHERE n.nspname = 'leasehold' AND p.proname IN ('enter', 'apply') \
        HAVING EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'leasehold' AND tablename = 'layout')";
    // The first change must know already whether it is to wait for standbys.
    let sql = format!("{sql}; {}", Server::query());
    let found: Option<(Option<i32>, Option<bool>)> = database.send(&sql, timeout).await?.pop();
    Ok(found.map(|(revision, may_upgrade)| Installed {
        revision: revision.unwrap_or(1),
        may_upgrade: may_upgrade == Some(true),
    }))
}

/// Makes the schema usable.
pub(crate) async fn prepare(database: &Database, part: Part, timeout: Duration) -> Result<()> {
    match part {
        Part::Store => prepare_store(database, timeout).await,
        Part::Backend if has_leases(database, timeout).await? => Ok(()),
        Part::Backend => install(database, part, timeout).await,
    }
}

/// Fails if the backend's part is there, and too new.
pub(crate) async fn has_leases(database: &Database, timeout: Duration) -> Result<bool> {
    let sql = format!(
        "SELECT substring(obj_description(c.oid, 'pg_class') FROM '^leasehold layout (.*)') \
         FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace \
         WHERE n.nspname = 'leasehold' AND c.relname = 'leases'; {}",
        Server::query()
    );
    let found: Option<(Option<String>,)> = database.send(&sql, timeout).await?.pop();
    // A dump may lack comments.
    if let Some((Some(layout),)) = &found {
        LAYOUT.accept(layout, "the table leasehold.leases")?;
    }
    Ok(found.is_some())
}

/// Every request also works with older functions, without their fixes.
async fn prepare_store(database: &Database, timeout: Duration) -> Result<()> {
    let found = installed(database, timeout).await?;
    if found.is_none() {
        install(database, Part::Store, timeout).await?;
    }
    let stored: Option<(String,)> =
        database.send("SELECT layout FROM leasehold.layout", timeout).await?.pop();
    let Installed { revision, may_upgrade } =
        found.unwrap_or(Installed { revision: REVISION, may_upgrade: false });
    // A dump of the schema alone has no row here. Then the functions tell the layout.
    if stored.is_some() || revision > REVISION {
        LAYOUT.accept(stored.as_ref().map_or("", |(layout,)| layout), "the schema leasehold")?;
    }
    if may_upgrade && (revision < REVISION || stored.is_none()) {
        return upgrade(database, timeout).await;
    }
    Ok(())
}

async fn upgrade(database: &Database, timeout: Duration) -> Result<()> {
    // A migration tool may be running the same in a long transaction.
    let wait_ms = (timeout / 2).as_millis().clamp(1, 1000);
    let sql = format!("SET LOCAL lock_timeout = {wait_ms}; {SCHEMA}");
    match database.send::<()>(&sql, timeout).await {
        Ok(_) => Ok(()),
        Err(error) if !crate::errors::is_refusal(&error) => Err(error),
        Err(error) => {
            tracing::warn!(%error, "could not upgrade the schema leasehold: {HOW_TO_UPGRADE}");
            Ok(())
        }
    }
}

async fn install(database: &Database, part: Part, timeout: Duration) -> Result<()> {
    let (sql, what, script) = match part {
        Part::Store => (SCHEMA, "the schema leasehold", "postgres"),
        Part::Backend => (BACKEND_SCHEMA, "the table leasehold.leases", "postgres-backend"),
    };
    database.send::<()>(sql, timeout).await.map(drop).map_err(|error| {
        if error.kind() != ErrorKind::Denied {
            return error;
        }
        let fix =
            format!("have a role that may create it run the output of `leasehold schema {script}`");
        Error::new(ErrorKind::Denied, format!("{what} is missing ({error}): {fix}"))
    })
}
