//! The queries for values, keys and listings.

use std::time::Duration;

use leasehold::adapter::{KeyRange, Mark, MarkAge, Values, View};
use leasehold::{Error, Name, Namespace, Result, Value, Version};

use crate::database::Database;
use crate::literal::{self, text};

const MAX_KEYS_PER_READ: usize = 2000;

/// The mark's three fields and its head, and three columns that the read chooses.
type MarkWith<A, B, C> = (i64, Option<String>, i64, i64, A, B, C);

pub(crate) async fn get_many(
    database: &Database,
    view: View<'_>,
    keys: &[&str],
    timeout: Duration,
) -> Result<Values> {
    let keys = keys.get(..MAX_KEYS_PER_READ).unwrap_or(keys);
    let (join, place) = values_of(keys);
    // The driver's own decoding is slow for large values.
    let columns = format!("{place}, encode(d.value, 'hex'), d.version");
    let rows: Vec<MarkWith<Option<i64>, Option<String>, Option<i64>>> =
        read(database, view, &columns, &join, timeout).await?;
    let head = rows.first().map(|(.., head, _, _, _)| head.unsigned_abs());
    let (mut values, mut bytes) = (vec![None; keys.len()], 0);
    for row in rows {
        let (.., Some(place), Some(digits), Some(version)) = row else { continue };
        let mut value = vec![0; digits.len() / 2];
        faster_hex::hex_decode(digits.as_bytes(), &mut value).map_err(|_| unreadable())?;
        bytes += value.len();
        let index = usize::try_from(place).ok().and_then(|place| place.checked_sub(1));
        *index.and_then(|index| values.get_mut(index)).ok_or_else(unreadable)? =
            Some(Value::new(value, Version::new(version.unsigned_abs())));
    }
    if bytes >= Values::ENOUGH_BYTES {
        // The keys after the last value were left out, and may be there.
        values.truncate(values.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
    }
    Ok(Values::new(values, head))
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
    let mut rows: Vec<MarkWith<bool, bool, _>> = read(database, view, &keys, "", timeout).await?;
    Ok(rows.pop().map(|(.., keys)| keys).unwrap_or_default())
}

/// Reads `columns` of the mark `m` and of `join` in one snapshot, and checks the fence against it.
async fn read<A, B, C>(
    database: &Database,
    view: View<'_>,
    columns: &str,
    join: &str,
    timeout: Duration,
) -> Result<Vec<MarkWith<A, B, C>>>
where
    MarkWith<A, B, C>: for<'r> sqlx::FromRow<'r, sqlx::postgres::PgRow>,
{
    let (namespace, name) = (text(view.namespace().as_str()), text(view.name().as_str()));
    let sql = format!(
        "SELECT m.writer_token, m.writer_owner, m.reader_token, m.head, {columns} \
         FROM leasehold.marks m {join} WHERE m.namespace = {namespace} AND m.name = {name}"
    );
    let rows: Vec<MarkWith<A, B, C>> = database.query(&sql, None, timeout).await?;
    let mark = rows.first().map(|(writer, owner, reader, ..)| mark(*writer, owner, *reader));
    view.fence().map_or(Ok(()), |fence| mark.unwrap_or_default().admit(fence))?;
    Ok(rows)
}

/// A join that gives the rows `d` of those `keys` that are there, until they are enough for one reply,
/// and the column for the place of each among the keys, from 1.
fn values_of(keys: &[&str]) -> (String, &'static str) {
    let is_key = "(d.namespace, d.name, d.key) = (m.namespace, m.name,";
    if let [key] = keys {
        return (format!("LEFT JOIN leasehold.data d ON {is_key} {})", text(key)), "1::bigint");
    }
    // LIMIT makes it look up each key, whatever the statistics say. A length does not load its value.
    let join = format!(
        "LEFT JOIN LATERAL (SELECT k.place, d.version, d.value, \
                sum(octet_length(d.value)) OVER (ORDER BY k.place) - octet_length(d.value) AS before \
            FROM unnest({}) WITH ORDINALITY k (key, place), \
                LATERAL (SELECT version, value FROM leasehold.data d WHERE {is_key} k.key) LIMIT 1) d \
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
    let rows: Vec<(String, i64)> = database.query(&sql, None, timeout).await?;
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
