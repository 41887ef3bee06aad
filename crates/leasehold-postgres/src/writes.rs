//! The statements that change a name's keys, or remove the name.

use std::time::Duration;

use leasehold::adapter::{Head, Lane, Removal, Write, Written};
use leasehold::{Batch, Error, Fence, Name, Namespace, Result, Version};

use crate::agenda;
use crate::crowd::{Crowd, MAX_SHARED_BYTES};
use crate::database::Database;
use crate::literal::{self, bytes, or_null, signed, text};
use crate::request::Request;
use crate::scratch::{self, Upload};

/// The outcome, its number, and the receipts of a head that has moved.
pub(crate) type Outcome = (String, Option<i64>, Option<Vec<u8>>);

/// The last four arguments of `leasehold.write` and `leasehold.apply`.
fn operations<'a>(
    batch: &'a Batch,
    upload: Option<&'a Upload<'_>>,
    also_put: Option<(&'a str, &'a [u8])>,
) -> String {
    let also_put = also_put.map(|(key, value)| (key, Some(value)));
    let changes = || scratch::changes(batch, upload).chain(also_put);
    let arrays = [
        literal::texts(batch.conditions().map(|(key, _)| key)),
        literal::numbers(batch.conditions().map(|(_, version)| version.map(Version::get))),
        literal::texts(changes().map(|(key, _)| key)),
        literal::byte_strings(changes().map(|(_, value)| value)),
    ];
    arrays.join(", ")
}

pub(crate) async fn write(
    (database, crowd): (&Database, &Crowd<Outcome>),
    fence: &Fence,
    Write { batch, follows, receipts, is_urgent, .. }: Write<'_>,
    timeout: Duration,
) -> Result<Written> {
    let upload = Upload::of(fence, batch);
    let mut sql = format!(
        "SELECT * FROM leasehold.write({}, {}, {}, {}, {})",
        literal::fence(fence),
        signed(follows),
        bytes(receipts),
        or_null(batch.state(), text),
        operations(batch, upload.as_ref(), None),
    );
    if batch.agenda().len() > 0 {
        let is_applied = "(SELECT outcome = 'applied' FROM written)";
        let agenda = agenda::changes(fence.namespace(), batch, is_applied);
        sql = format!("WITH written AS ({sql}){agenda} SELECT * FROM written");
    }
    if upload.is_none()
        && sql.len() <= MAX_SHARED_BYTES
        && let Some(mut rows) =
            crowd.share(fence.name(), || sql.clone(), is_urgent, timeout).await?
    {
        return written(fence, rows.pop());
    }
    let request = Request { upload: upload.as_ref(), ..Request::fenced(&sql, fence) };
    written(fence, database.change(request, timeout).await?.pop())
}

/// Does what `leasehold.write` does, with a lane's key for the head. It needs no function of its own,
/// and so runs on every revision of the schema.
pub(crate) async fn write_in_lane(
    database: &Database,
    fence: &Fence,
    lane: Lane,
    Write { batch, follows, receipts, .. }: Write<'_>,
    timeout: Duration,
) -> Result<Written> {
    let (key, upload) = (lane.key(), Upload::of(fence, batch));
    let operations = operations(batch, upload.as_ref(), Some((&key, receipts)));
    let (f, name) =
        (literal::parsed_fence(fence), literal::is_name(fence.namespace(), fence.name()));
    let (key, follows) = (text(&key), signed(follows));
    let set_state = batch.state().map(|state| {
        format!(
            ", filed AS (UPDATE leasehold.marks SET state = {} FROM tried WHERE applied IS NOT NULL AND {name})",
            text(state)
        )
    });
    let agenda =
        agenda::changes(fence.namespace(), batch, "(SELECT applied IS NOT NULL FROM tried)");
    // The locks come first, in the order of `write`, so that the last statement sees what they waited for.
    let sql = format!(
        "SELECT FROM pg_advisory_xact_lock(leasehold.gate('d', {f})); \
         SELECT FROM leasehold.marks WHERE {name} FOR NO KEY UPDATE; \
         WITH mark AS (SELECT leasehold.admits(m, {f}) AS admitted, greatest(writer_token, reader_token) AS to_beat \
                FROM leasehold.marks m WHERE {name} FOR NO KEY UPDATE), \
            tried AS (SELECT mark.*, coalesce(lane.version, 0) AS lane_head, lane.value AS lane_receipts, \
                    CASE WHEN admitted AND coalesce(lane.version, 0) = {follows} \
                        THEN leasehold.apply({f}, {operations}) END AS applied \
                FROM mark LEFT JOIN leasehold.data lane ON {name} AND key = {key}) {}{agenda} \
         SELECT CASE WHEN NOT admitted THEN 'fenced' WHEN lane_head <> {follows} THEN 'moved' \
                WHEN applied IS NULL THEN 'conflict' ELSE 'applied' END, \
            CASE WHEN admitted THEN coalesce(applied, lane_head) ELSE to_beat END, \
            CASE WHEN applied IS NULL THEN lane_receipts END FROM tried",
        set_state.unwrap_or_default(),
    );
    let request = Request { upload: upload.as_ref(), ..Request::fenced(&sql, fence) };
    let reply = database.change(request, timeout).await?.pop();
    written(fence, Some(reply.ok_or_else(|| fence.refused(0))?))
}

/// Needs no function of its own either. The locks are those of a write, and the second also keeps a prune out.
pub(crate) async fn post(
    database: &Database,
    namespace: &Namespace,
    name: &Name,
    batch: &Batch,
    timeout: Duration,
) -> Result<bool> {
    let (columns, is_name) = (
        format!("{}, {}", text(namespace.as_str()), text(name.as_str())),
        literal::is_name(namespace, name),
    );
    let version_of =
        format!("(SELECT version FROM leasehold.data d WHERE {is_name} AND d.key = used.key)");
    let required_keys = literal::texts(batch.conditions().map(|(key, _)| key));
    let versions = literal::numbers(batch.conditions().map(|(_, it)| it.map(Version::get)));
    let keys = literal::texts(batch.changes().map(|(key, _)| key));
    let values = literal::byte_strings(batch.changes().map(|(_, value)| value));
    let agenda = agenda::changes(namespace, batch, "EXISTS (SELECT FROM allowed)");
    let sql = format!(
        "SELECT FROM pg_advisory_xact_lock(leasehold.gate('d', ROW('w', 0, '', {columns})::leasehold.fence)); \
         SELECT FROM leasehold.marks WHERE {is_name} FOR NO KEY UPDATE; \
         SELECT FROM set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'; \
         WITH allowed AS (SELECT greatest(nextval('leasehold.versions'), \
                    (SELECT head + 1 FROM leasehold.marks WHERE {is_name}), \
                    (SELECT max({version_of}) + 1 FROM unnest({keys}) AS used (key))) AS version \
                WHERE NOT EXISTS (SELECT FROM unnest({required_keys}, {versions}) AS used (key, required) \
                    WHERE required IS DISTINCT FROM {version_of})), \
            posted AS (INSERT INTO leasehold.data SELECT {columns}, change.key, allowed.version, change.value \
                FROM allowed, unnest({keys}, {values}) AS change (key, value) \
                ON CONFLICT (namespace, name, key) DO UPDATE SET version = excluded.version, value = excluded.value) {agenda} \
         SELECT EXISTS (SELECT FROM allowed)"
    );
    Ok(database.change::<(bool,)>(Request::new(&sql), timeout).await? == [(true,)])
}

fn written(fence: &Fence, reply: Option<Outcome>) -> Result<Written> {
    let (outcome, number, receipts) = reply.unwrap_or_default();
    let number = number.unwrap_or(0).unsigned_abs();
    match outcome.as_str() {
        "applied" => Ok(Written::Applied(Version::new(number))),
        "moved" => Ok(Written::Moved(Head::new(number, receipts.unwrap_or_default()))),
        "conflict" => Ok(Written::Conflict),
        "fenced" => Err(fence.refused(number)),
        _ => Err(Error::unreadable("a reply from PostgreSQL")),
    }
}

pub(crate) async fn remove(
    database: &Database,
    Removal { namespace, name, mark, only_if_empty, .. }: Removal<'_>,
    timeout: Duration,
) -> Result<bool> {
    let owner = mark.owner.map(|owner| format!(" {owner}")).unwrap_or_default();
    let sql = format!(
        "DO $remove$ DECLARE f leasehold.fence := ROW('w', 0, '', {}, {}); \
            expected text := '{} {}{owner}'; keys_from text COLLATE \"C\" := {};\n{} $remove$; \
         SELECT current_setting('leasehold.removed')::boolean",
        text(namespace.as_str()),
        text(name.as_str()),
        mark.writer,
        mark.reader,
        or_null(only_if_empty.then_some(Lane::KEYS_END), text),
        include_str!("sql/remove.sql"),
    );
    let is_removed = database.change::<(bool,)>(Request::new(&sql), timeout).await? == [(true,)];
    if !is_removed && database.connector().standbys.are_awaited() {
        // It may have written nothing, and so not waited for a removal that it has seen.
        database.change::<()>(Request::new(&scratch::empty_change()), timeout).await?;
    }
    Ok(is_removed)
}
