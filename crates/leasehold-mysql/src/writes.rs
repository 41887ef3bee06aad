//! Changes to a name's data, to the agenda and to the floors.

use std::time::Duration;

use leasehold::adapter::{Floors, Head, Lane, Move, Removal, View, Write, Written};
use leasehold::{Batch, Fence, Name, Namespace, Result, Version};

use crate::database::Database;
use crate::errors::unreadable;
use crate::request::{Request, first};
use crate::{encoding, reads};

const REMOVE: &str = "CALL leasehold_remove(?, ?, ?, ?, ?, ?)";

pub(crate) async fn write(
    database: &Database,
    (fence, lane): (&Fence, Option<Lane>),
    write: Write<'_>,
    timeout: Duration,
) -> Result<Written> {
    fence.require_writer()?;
    let sql = "CALL leasehold_write(?, ?, ?, ?, ?, ?, ?, ?, ?)";
    let mut request = Request::about(sql, fence.namespace(), fence.name())
        .fence(fence)
        .bytes_or_null(lane.map(Lane::key))
        .number(write.follows)
        .bytes(write.receipts)
        .bytes_or_null(write.batch.state())
        .bytes(encoding::batch(write.batch));
    request.is_urgent = write.is_urgent;
    let rows = database.call(request, timeout).await?;
    let row = first(&rows)?;
    match (row.text(0)?, row.number(1)?) {
        ("applied", version) => Ok(Written::Applied(Version::new(version))),
        ("moved", version) => Ok(Written::Moved(Head::new(version, row.bytes(2)?.to_vec()))),
        ("conflict", _) => Ok(Written::Conflict),
        ("fenced", to_beat) => Err(fence.refused(to_beat)),
        _ => Err(unreadable()),
    }
}

pub(crate) async fn post(
    database: &Database,
    (namespace, name): (&Namespace, &Name),
    batch: &Batch,
    timeout: Duration,
) -> Result<bool> {
    let request = Request::about("CALL leasehold_post(?, ?, ?)", namespace, name);
    is_done(database, request.bytes(encoding::batch(batch)), timeout).await
}

pub(crate) async fn reschedule(
    database: &Database,
    namespace: &Namespace,
    moves: &[Move],
    timeout: Duration,
) -> Result<Vec<bool>> {
    let entries = moves.iter().flat_map(|it| [&it.from, &it.to]);
    let entries = encoding::texts(entries.map(|entry| entry.as_deref().unwrap_or_default()));
    let request = Request::new("CALL leasehold_reschedule(?, ?)").bytes(namespace.as_str());
    let rows = database.call(request.bytes(entries), timeout).await?;
    Ok(first(&rows)?.bytes(0)?.iter().map(|digit| *digit == b'1').collect())
}

pub(crate) async fn prune(database: &Database, fence: &Fence, timeout: Duration) -> Result<()> {
    fence.require_writer()?;
    let request = Request::about(REMOVE, fence.namespace(), fence.name()).fence(fence);
    if is_done(database, request.number_or_null(None).bytes_or_null(None::<&str>), timeout).await? {
        return Ok(());
    }
    reads::look(database, View::fenced(fence), timeout).await?;
    Err(fence.refused(0))
}

pub(crate) async fn remove(
    database: &Database,
    Removal { namespace, name, mark, only_if_empty, .. }: Removal<'_>,
    timeout: Duration,
) -> Result<bool> {
    let request = Request::about(REMOVE, namespace, name).number(mark.writer).owner(mark.owner);
    let request =
        request.number(mark.reader).bytes_or_null(only_if_empty.then_some(Lane::KEYS_END));
    is_done(database, request, timeout).await
}

pub(crate) async fn raise_floors(
    database: &Database,
    namespace: &Namespace,
    Floors { token, version, .. }: Floors,
    timeout: Duration,
) -> Result<()> {
    // The count makes it a change, whose commit waits for the disk.
    let sql = "INSERT INTO leasehold_floors VALUES (?, ?, ?, 0) ON DUPLICATE KEY UPDATE flushes = flushes + 1, \
        highest_token = GREATEST(highest_token, ?), highest_version = GREATEST(highest_version, ?)";
    let request = Request::new(sql).bytes(namespace.as_str());
    let request = [token, version, token, version].into_iter().fold(request, Request::number);
    database.call(request, timeout).await.map(drop)
}

async fn is_done(database: &Database, request: Request, timeout: Duration) -> Result<bool> {
    Ok(first(&database.call(request, timeout).await?)?.number(0)? != 0)
}
