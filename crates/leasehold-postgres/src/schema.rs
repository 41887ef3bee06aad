//! Installing the schema, and upgrading its functions.

use std::time::Duration;

use leasehold::adapter::Layout;
use leasehold::{Error, ErrorKind, Result};

use crate::database::Database;
use crate::standbys::Server;

/// The SQL that installs or upgrades the schema `leasehold`, for migration tools. It is safe to run
/// again. A store runs it on first use if the schema is missing, or is older and its role may.
pub const SCHEMA: &str = concat!(
    include_str!("sql/prologue.sql"),
    include_str!("sql/tables.sql"),
    include_str!("sql/upgrade.sql"),
    include_str!("sql/fence.sql"),
    include_str!("sql/claim.sql"),
    include_str!("sql/data.sql"),
    include_str!("sql/protect.sql"),
    include_str!("sql/epilogue.sql"),
);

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

/// Makes the schema usable. Every request also works with older functions, without their fixes.
pub(crate) async fn prepare(database: &Database, timeout: Duration) -> Result<()> {
    let found = installed(database, timeout).await?;
    if found.is_none() {
        database.send::<()>(SCHEMA, timeout).await.map_err(explain_install)?;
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

fn explain_install(error: Error) -> Error {
    if error.kind() != ErrorKind::Denied {
        return error;
    }
    let fix = "have a role that may create it run the output of `leasehold schema postgres`";
    Error::new(ErrorKind::Denied, format!("the schema leasehold is missing ({error}): {fix}"))
}
