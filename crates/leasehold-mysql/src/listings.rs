//! Reads of a whole namespace, which check no fence.

use std::time::{Duration, SystemTime};

use leasehold::adapter::{Floors, KeyRange, MarkAge, Usage};
use leasehold::{Name, Namespace, Result};

use crate::database::Database;
use crate::errors::unreadable;
use crate::request::{Request, first};
use crate::schema::{LAYOUT_TABLE, installed};

pub(crate) async fn agenda(
    database: &Database,
    namespace: &Namespace,
    range: &KeyRange,
    timeout: Duration,
) -> Result<Vec<String>> {
    let sql = "SELECT entry FROM leasehold_agenda \
        WHERE namespace = ? AND entry >= ? AND entry < ? ORDER BY entry LIMIT ?";
    let rows = database.call(Request::new(sql).bytes(namespace.as_str()).range(range), timeout);
    rows.await?.iter().map(|row| row.text(0).map(str::to_owned)).collect()
}

pub(crate) async fn names(
    database: &Database,
    (namespace, state): (&Namespace, &str),
    range: &KeyRange,
    timeout: Duration,
) -> Result<Vec<Name>> {
    let sql = "SELECT name FROM leasehold_names FORCE INDEX (by_state) \
        WHERE namespace = ? AND state = ? AND name >= ? AND name < ? ORDER BY name LIMIT ?";
    let request = Request::new(sql).bytes(namespace.as_str()).bytes(state).range(range);
    database
        .call(request, timeout)
        .await?
        .iter()
        .map(|row| Name::from_stored(row.text(0)?))
        .collect()
}

pub(crate) async fn marks(
    database: &Database,
    namespace: &Namespace,
    range: &KeyRange,
    timeout: Duration,
) -> Result<Vec<MarkAge>> {
    let sql = "SELECT name, claimed_at_ms FROM leasehold_names FORCE INDEX (by_name) \
        WHERE namespace = ? AND name >= ? AND name < ? ORDER BY name LIMIT ?";
    let rows =
        database.call(Request::new(sql).bytes(namespace.as_str()).range(range), timeout).await?;
    rows.iter()
        .map(|row| Ok(MarkAge::new(Name::from_stored(row.text(0)?)?, row.number(1)?)))
        .collect()
}

pub(crate) async fn floors(
    database: &Database,
    namespace: &Namespace,
    timeout: Duration,
) -> Result<Floors> {
    let sql = "SELECT highest_token, highest_version FROM leasehold_floors WHERE namespace = ?";
    match database.call(Request::new(sql).bytes(namespace.as_str()), timeout).await?.first() {
        Some(row) => Ok(Floors::new(row.number(0)?, row.number(1)?)),
        None => Ok(Floors::default()),
    }
}

pub(crate) async fn time(database: &Database, timeout: Duration) -> Result<SystemTime> {
    let sql = "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3))";
    let micros = first(&database.send(Request::new(sql), timeout).await?)?.number(0)?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_micros(micros)).ok_or_else(unreadable)
}

pub(crate) async fn usage(
    database: &Database,
    namespace: &Namespace,
    timeout: Duration,
) -> Result<Usage> {
    if !installed(database, timeout).await?.contains(LAYOUT_TABLE) {
        return Ok(Usage::NotSetUp);
    }
    let sql = "SELECT EXISTS (SELECT 1 FROM leasehold_names WHERE namespace = ?) \
        OR EXISTS (SELECT 1 FROM leasehold_floors WHERE namespace = ?)";
    let request = Request::new(sql).bytes(namespace.as_str()).bytes(namespace.as_str());
    let is_used = first(&database.send(request, timeout).await?)?.number(0)? != 0;
    Ok(if is_used { Usage::Used } else { Usage::Unused })
}
