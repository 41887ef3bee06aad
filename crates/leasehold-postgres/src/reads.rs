//! The queries for values, keys and listings.

use std::time::Duration;

use leasehold::adapter::{KeyRange, Mark, MarkAge, Values, View};
use leasehold::{Error, Name, Namespace, Result, Value, Version};
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgTypeInfo, PgValueRef};
use sqlx::{Decode, Postgres, Type};

use crate::crowd::{Crowd, MAX_SHARED_BYTES};
use crate::database::Database;
use crate::errors::{is_out_of_memory, too_large};
use crate::literal::{self, text};
use crate::request::{Columns, Reply, Request};
use crate::scratch::LARGE_BYTES;
use crate::standbys::Server;

const MAX_KEYS_PER_READ: usize = 2000;
const PIECE_BYTES: usize = 256 << 10;
/// The start of the condition for a row `d` of the mark `m`. The key and a bracket complete it.
const IS_KEY: &str = "(d.namespace, d.name, d.key) = (m.namespace, m.name,";

/// The mark's three fields and its head, and three columns that the read chooses.
type MarkWith<A, B, C> = (i64, Option<String>, i64, i64, A, B, C);

/// Bytes that were sent as hexadecimal text. The driver's own decoding of `bytea` is slow.
pub(crate) struct Hex(Vec<u8>);

impl Type<Postgres> for Hex {
    fn type_info() -> PgTypeInfo {
        <str as Type<Postgres>>::type_info()
    }
}

impl Decode<'_, Postgres> for Hex {
    fn decode(digits: PgValueRef<'_>) -> Result<Self, BoxDynError> {
        let digits = digits.as_bytes()?;
        let mut bytes = vec![0; digits.len() / 2];
        faster_hex::hex_decode(digits, &mut bytes)?;
        Ok(Self(bytes))
    }
}

/// A value's place among the keys, its bytes or a piece of them, and its version.
pub(crate) type Found = MarkWith<Option<i64>, Option<Hex>, Option<i64>>;

pub(crate) async fn get_many(
    (database, crowd): (&Database, &Crowd<Found>),
    view: View<'_>,
    keys: &[&str],
    timeout: Duration,
) -> Result<Values> {
    if let ([key], false) = (keys, view.is_durable())
        && let Some(values) = get_shared(crowd, view, key, timeout).await?
    {
        return Ok(values);
    }
    let keys = keys.get(..MAX_KEYS_PER_READ).unwrap_or(keys);
    let (join, place) = values_of(keys);
    let columns = found_columns(place, LARGE_BYTES);
    let Reply::<Found> { rows, server, .. } =
        read(database, view, &columns, &join, timeout).await?;
    let (mut values, mut bytes, mut end) = (vec![None; keys.len()], 0, keys.len());
    let head = head_of(&rows);
    for row in rows {
        let (.., Some(place), value, Some(version)) = row else { continue };
        let index = usize::try_from(place - 1).map_err(|_| unreadable())?;
        match (value, keys.first()) {
            (Some(Hex(value)), _) => {
                bytes += value.len();
                *values.get_mut(index).ok_or_else(unreadable)? =
                    Some(Value::new(value, Version::new(version.unsigned_abs())));
            }
            (None, Some(key)) if index == 0 => {
                return Box::pin(get_large(database, view, key, timeout)).await;
            }
            // The caller asks for a large one again, and then it is the first.
            (None, _) => end = index,
        }
    }
    if bytes >= Values::ENOUGH_BYTES {
        // The keys after the last value were left out, and may be there.
        end = values.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    }
    values.truncate(end);
    confirmed(database, server, Values::new(values, head), timeout).await
}

/// A larger value has its version, but no bytes.
fn found_columns(place: &str, most_bytes: usize) -> String {
    format!(
        "{place}, CASE WHEN octet_length(d.value) <= {most_bytes} THEN encode(d.value, 'hex') END, d.version"
    )
}

/// `None` if it has to be read alone.
async fn get_shared(
    crowd: &Crowd<Found>,
    view: View<'_>,
    key: &str,
    timeout: Duration,
) -> Result<Option<Values>> {
    let sql = || {
        let (join, place) = values_of(&[key]);
        select(view, &found_columns(place, MAX_SHARED_BYTES), &join)
    };
    let Some(mut rows) = crowd.share(view.name(), sql, false, timeout).await? else {
        return Ok(None);
    };
    check_fence(view, &rows)?;
    let head = head_of(&rows);
    let value = match rows.pop() {
        Some((.., Some(Hex(bytes)), Some(version))) => {
            Some(Value::new(bytes, Version::new(version.unsigned_abs())))
        }
        Some((.., None, Some(_))) => return Ok(None),
        _ => None,
    };
    Ok(Some(Values::new(vec![value], head)))
}

/// Reads a value in pieces of one snapshot. Whole, it would take either side many times its size.
async fn get_large(
    database: &Database,
    view: View<'_>,
    key: &str,
    timeout: Duration,
) -> Result<Values> {
    // The subquery loads the value once. Otherwise each piece would decompress all before it.
    let join = format!(
        "LEFT JOIN LATERAL (SELECT version, substr(value, 1) AS value FROM leasehold.data d \
            WHERE {IS_KEY} {}) OFFSET 0) d ON true",
        text(key)
    );
    let columns = format!(
        "1::bigint, encode(substr(d.value, generate_series(1, greatest(octet_length(d.value), 1), \
            {PIECE_BYTES}), {PIECE_BYTES}), 'hex'), d.version"
    );
    let reply = read(database, view, &columns, &join, timeout).await;
    let Reply::<Found> { rows, server, .. } =
        reply.map_err(|error| if is_out_of_memory(&error) { too_large(&error) } else { error })?;
    let (head, version) = (head_of(&rows), rows.first().and_then(|(.., version)| *version));
    let mut bytes = Vec::with_capacity(rows.len() * PIECE_BYTES);
    rows.into_iter().filter_map(|(.., piece, _)| piece).for_each(|Hex(piece)| bytes.extend(piece));
    let value = version.map(|version| Value::new(bytes, Version::new(version.unsigned_abs())));
    confirmed(database, server, Values::new(vec![value], head), timeout).await
}

fn head_of(rows: &[Found]) -> Option<u64> {
    rows.first().map(|(.., head, _, _, _)| head.unsigned_abs())
}

/// Only a durable view has a `server`.
async fn confirmed(
    database: &Database,
    server: Option<Server>,
    found: Values,
    timeout: Duration,
) -> Result<Values> {
    if found.values.iter().any(Option::is_some) {
        database.confirm(server, timeout).await?;
    }
    Ok(found)
}

pub(crate) async fn keys(
    database: &Database,
    view: View<'_>,
    range: &KeyRange,
    timeout: Duration,
) -> Result<Vec<String>> {
    let range = within("key", range);
    let keys = format!(
        "true, true, ARRAY(SELECT key FROM leasehold.data d WHERE (d.namespace, d.name) = (m.namespace, m.name) AND {range})"
    );
    let mut rows = read::<bool, bool, _>(database, view, &keys, "", timeout).await?.rows;
    Ok(rows.pop().map(|(.., keys)| keys).unwrap_or_default())
}

/// Reads `columns` of the mark `m` and of `join` in one snapshot, and checks the fence against it.
async fn read<A, B, C>(
    database: &Database,
    view: View<'_>,
    columns: &str,
    join: &str,
    timeout: Duration,
) -> Result<Reply<MarkWith<A, B, C>>>
where
    MarkWith<A, B, C>: Columns,
{
    let server = if view.is_durable() { Server::query() } else { String::new() };
    let sql = format!("{}; {server}", select(view, columns, join));
    database.ensure_schema(timeout).await?;
    let reply = database.run(Request::new(&sql), timeout).await?;
    check_fence(view, &reply.rows).map(|()| reply)
}

fn select(view: View<'_>, columns: &str, join: &str) -> String {
    let (namespace, name) = (text(view.namespace().as_str()), text(view.name().as_str()));
    format!(
        "SELECT m.writer_token, m.writer_owner, m.reader_token, m.head, {columns} \
         FROM leasehold.marks m {join} WHERE m.namespace = {namespace} AND m.name = {name}"
    )
}

fn check_fence<A, B, C>(view: View<'_>, rows: &[MarkWith<A, B, C>]) -> Result<()> {
    let mark = rows.first().map(|(writer, owner, reader, ..)| mark(*writer, owner, *reader));
    view.fence().map_or(Ok(()), |fence| mark.unwrap_or_default().admit(fence))
}

/// A join that gives the rows `d` of those `keys` that are there, until they are enough for one reply,
/// and the column for the place of each among the keys, from 1.
fn values_of(keys: &[&str]) -> (String, &'static str) {
    if let [key] = keys {
        return (format!("LEFT JOIN leasehold.data d ON {IS_KEY} {})", text(key)), "1::bigint");
    }
    // LIMIT makes it look up each key, whatever the statistics say. A length does not load its value.
    let join = format!(
        "LEFT JOIN LATERAL (SELECT k.place, d.version, d.value, \
                sum(octet_length(d.value)) OVER (ORDER BY k.place) - octet_length(d.value) AS before \
            FROM unnest({}) WITH ORDINALITY k (key, place), \
                LATERAL (SELECT version, value FROM leasehold.data d WHERE {IS_KEY} k.key) LIMIT 1) d \
         ) d ON d.before < {}",
        literal::texts(keys.iter().copied()),
        Values::ENOUGH_BYTES
    );
    (join, "d.place")
}

/// `selection` is the end of the query.
pub(crate) async fn list(
    database: &Database,
    namespace: &Namespace,
    selection: &str,
    timeout: Duration,
) -> Result<Vec<MarkAge>> {
    let namespace = text(namespace.as_str());
    let sql = format!(
        "SELECT name, (extract(epoch FROM claimed_at) * 1000)::bigint FROM leasehold.marks \
         WHERE namespace = {namespace} AND {selection}"
    );
    let rows: Vec<(String, i64)> = database.query(&sql, timeout).await?;
    rows.iter()
        .map(|(name, at_ms)| Ok(MarkAge::new(Name::from_stored(name)?, at_ms.unsigned_abs())))
        .collect()
}

/// The end of a query for the part of `column` that lies in `range`.
pub(crate) fn within(column: &str, range: &KeyRange) -> String {
    let below =
        range.end.as_ref().map(|end| format!("AND {column} < {}", text(end))).unwrap_or_default();
    format!("{column} >= {} {below} ORDER BY {column} LIMIT {}", text(&range.start), range.limit)
}

/// Like [`within`], for the names in `state`. Given `state = …` the planner would walk the primary
/// key, past every name in another state; only the index of states has this order.
pub(crate) fn in_state(state: &str, range: &KeyRange) -> String {
    let (state, start) = (text(state), text(&range.start));
    let below = match &range.end {
        Some(end) => format!("(state, name) < ({state}, {})", text(end)),
        None => "true".to_owned(),
    };
    format!(
        "(state, name) >= ({state}, {start}) AND state <= {state} AND {below} \
         ORDER BY state, name LIMIT {}",
        range.limit
    )
}

pub(crate) fn mark(writer: i64, owner: &Option<String>, reader: i64) -> Mark {
    let owner = owner.as_ref().and_then(|owner| owner.parse().ok());
    Mark::new(writer.unsigned_abs(), owner, reader.unsigned_abs())
}

pub(crate) fn unreadable() -> Error {
    Error::unreadable("a reply from PostgreSQL")
}
