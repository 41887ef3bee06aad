//! Installing the schema, and upgrading its functions.

use std::time::Duration;

use leasehold::adapter::Layout;
use leasehold::{Error, ErrorKind, Result};

use crate::database::Database;

const LAYOUT: Layout = Layout::new(1, 1);
/// Of the functions, as in `sql/upgrade.sql` and `sql/epilogue.sql`. The first has no number.
const REVISION: i32 = 2;

pub(crate) const HOW_TO_UPGRADE: &str =
    "have the schema's owner run the output of `leasehold schema postgres`";

/// What the catalog says of the schema.
pub(crate) struct Installed {
    pub(crate) is_current: bool,
    may_upgrade: bool,
}

pub(crate) async fn installed(database: &Database, limit: Duration) -> Result<Option<Installed>> {
    let sql = "SELECT max(substring(obj_description(p.oid, 'pg_proc') FROM '^leasehold revision ([0-9]+)$')::integer), \
            bool_and(pg_has_role(p.proowner, 'USAGE') AND has_schema_privilege(n.oid, 'CREATE')) \
                AND current_setting('transaction_read_only') = 'off' \
        FROM pg_catalog.pg_namespace n JOIN pg_catalog.pg_proc p ON p.pronamespace = n.oid \
        WHERE n.nspname = 'leasehold' AND p.proname IN ('enter', 'apply') \
        HAVING EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'leasehold' AND tablename = 'layout')";
    let found: Option<(Option<i32>, Option<bool>)> = database.send(sql, None, limit).await?.pop();
    Ok(found.map(|(revision, may_upgrade)| Installed {
        is_current: revision >= Some(REVISION),
        may_upgrade: may_upgrade == Some(true),
    }))
}

/// Makes the schema usable. Every request also works with older functions, without their fixes.
pub(crate) async fn prepare(database: &Database, limit: Duration) -> Result<()> {
    let found = installed(database, limit).await?;
    if found.is_none() {
        database.send::<()>(crate::SCHEMA, None, limit).await.map_err(explain_install)?;
    }
    let stored: Vec<(String,)> =
        database.send("SELECT layout FROM leasehold.layout", None, limit).await?;
    LAYOUT.accept(stored.first().map_or("", |(layout,)| layout), "the schema leasehold")?;
    match found {
        Some(Installed { is_current: false, may_upgrade: true }) => upgrade(database, limit).await,
        _ => Ok(()),
    }
}

async fn upgrade(database: &Database, limit: Duration) -> Result<()> {
    // A migration tool may be running the same in a long transaction.
    let wait_ms = (limit / 2).as_millis().clamp(1, 1000);
    let sql = format!("SET LOCAL lock_timeout = {wait_ms}; {}", crate::SCHEMA);
    match database.send::<()>(&sql, None, limit).await {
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
