//! The floors of a namespace, and whether it has been used at all.

use std::time::Duration;

use leasehold::adapter::{Floors, Usage};
use leasehold::{Error, Namespace, Result};

use crate::database::Database;
use crate::literal::{signed, text};
use crate::request::Request;
use crate::schema::{HOW_TO_UPGRADE, REVISION, installed};

/// The rows of the token and of the version in `leasehold.floors`.
fn rows(namespace: &Namespace) -> [String; 2] {
    [text(namespace.as_str()), text(&format!("{namespace}\u{1f}"))]
}

pub(crate) async fn read(
    database: &Database,
    namespace: &Namespace,
    timeout: Duration,
) -> Result<Floors> {
    let [token, version] = rows(namespace).map(|row| {
        format!(
            "coalesce((SELECT highest_pruned FROM leasehold.floors WHERE namespace = {row}), 0)"
        )
    });
    let found = database.query(&format!("SELECT {token}, {version}"), timeout).await?.pop();
    let (token, version): (i64, i64) = found.unwrap_or_default();
    Ok(Floors::new(token.unsigned_abs(), version.unsigned_abs()))
}

pub(crate) async fn raise(
    database: &Database,
    namespace: &Namespace,
    floors: Floors,
    timeout: Duration,
) -> Result<()> {
    database.ensure_schema(timeout).await?;
    // The functions of 0.1.0 draw versions from the sequence alone.
    if floors.version > 0
        && installed(database, timeout).await?.is_some_and(|it| it.revision < REVISION)
    {
        return Err(Error::invalid(format!("an import needs the latest schema: {HOW_TO_UPGRADE}")));
    }
    let [token, version] = rows(namespace);
    let sql = format!(
        "SELECT FROM set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'; \
         INSERT INTO leasehold.floors AS p VALUES ({token}, {}), ({version}, {}) \
         ON CONFLICT (namespace) DO UPDATE SET highest_pruned = greatest(p.highest_pruned, excluded.highest_pruned)",
        signed(floors.token),
        signed(floors.version)
    );
    database.change::<()>(Request::new(&sql), timeout).await.map(drop)
}

pub(crate) async fn usage(
    database: &Database,
    namespace: &Namespace,
    timeout: Duration,
) -> Result<Usage> {
    if installed(database, timeout).await?.is_none() {
        return Ok(Usage::NotSetUp);
    }
    let [marks, floors] = ["marks", "floors"].map(|table| {
        format!(
            "EXISTS (SELECT FROM leasehold.{table} WHERE namespace = {})",
            text(namespace.as_str())
        )
    });
    let is_used =
        database.query::<(bool,)>(&format!("SELECT {marks} OR {floors}"), timeout).await?
            == [(true,)];
    Ok(if is_used { Usage::Used } else { Usage::Unused })
}
