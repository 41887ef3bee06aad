//! Marks and values in PostgreSQL. The rules for claims and writes are in `sql/`.

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{
    Finding, Head, KeyRange, Lane, Mark, MarkAge, Removal, Values, View, Write, Written,
    async_trait, retry,
};
use leasehold::{Error, Fence, Name, Namespace, Page, Query, Result, Store, Value, Version};
use sqlx::PgPool;

use crate::database::Database;
use crate::literal::{self, text};
use crate::{admin, writes};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_KEYS_PER_READ: usize = 2000;

/// Keeps data and enforces fences in PostgreSQL, for the application's own tables too: see
/// [`Fenced::begin`](leasehold::Fenced::begin). Clones share their connections.
#[derive(Clone, Debug)]
pub struct PostgresStore(pub(crate) Arc<Database>);

/// The mark's three fields and its head, and three columns that the read chooses.
type MarkWith<A, B, C> = (i64, Option<String>, i64, i64, A, B, C);

impl PostgresStore {
    /// Connects to `postgres://USER:PASSWORD@HOST:PORT/DATABASE`, and installs or upgrades the
    /// schema. TLS takes the options `sslmode`, `sslrootcert`, `sslcert` and `sslkey`.
    ///
    /// # Errors
    /// `Invalid` for a bad URL, `Denied` for a refused account, and `Unavailable` if the server does
    /// not answer within 5 s.
    pub async fn connect(url: &str) -> Result<Self> {
        let store = Self::new(url)?;
        retry(CONNECT_TIMEOUT, |limit| store.0.ensure_schema(limit))
            .await
            .map_err(Error::without_doubt)?;
        Ok(store)
    }

    /// Like [`PostgresStore::connect`], but connects on first use.
    ///
    /// # Errors
    /// `Invalid` for a bad URL.
    pub fn new(url: &str) -> Result<Self> {
        Database::at(url).map(Arc::new).map(Self)
    }

    /// Begins transactions on the application's `pool`. For claims, reads and writes it opens up to
    /// eight connections of its own with the pool's settings.
    pub fn from_pool(pool: PgPool) -> Self {
        Self(Arc::new(Database::from_pool(pool)))
    }

    /// The pool on which transactions begin. Call this inside a tokio runtime.
    pub fn pool(&self) -> &PgPool {
        self.0.transactions()
    }

    /// Reads `columns` of the mark `m` and of `join` in one snapshot, and checks the fence against it.
    async fn read<A, B, C>(
        &self,
        view: View<'_>,
        columns: &str,
        join: &str,
        limit: Duration,
    ) -> Result<Vec<MarkWith<A, B, C>>>
    where
        MarkWith<A, B, C>: for<'r> sqlx::FromRow<'r, sqlx::postgres::PgRow>,
    {
        let (namespace, name) = (text(view.namespace().as_str()), text(view.name().as_str()));
        let sql = format!(
            "SELECT m.writer_token, m.writer_owner, m.reader_token, m.head, {columns} \
             FROM leasehold.marks m {join} WHERE m.namespace = {namespace} AND m.name = {name}"
        );
        let rows: Vec<MarkWith<A, B, C>> = self.0.query(&sql, None, limit).await?;
        let mark = rows.first().map(|(writer, owner, reader, ..)| mark(*writer, owner, *reader));
        view.fence().map_or(Ok(()), |fence| mark.unwrap_or_default().admit(fence))?;
        Ok(rows)
    }

    /// `selection` is the end of the query.
    async fn list(
        &self,
        namespace: &Namespace,
        selection: &str,
        limit: Duration,
    ) -> Result<Vec<MarkAge>> {
        let namespace = text(namespace.as_str());
        let sql = format!(
            "SELECT name, (extract(epoch FROM claimed_at) * 1000)::bigint FROM leasehold.marks \
             WHERE namespace = {namespace} AND {selection}"
        );
        let rows: Vec<(String, i64)> = self.0.query(&sql, None, limit).await?;
        rows.iter()
            .map(|(name, at_ms)| Ok(MarkAge::new(Name::from_stored(name)?, at_ms.unsigned_abs())))
            .collect()
    }
}

/// The end of a query for the part of `column` that lies in `range`.
fn within(column: &str, range: &KeyRange) -> String {
    let below =
        range.end.as_ref().map(|end| format!("AND {column} < {}", text(end))).unwrap_or_default();
    format!("{column} >= {} {below} ORDER BY {column} LIMIT {}", text(&range.start), range.limit)
}

/// Like [`within`], for the names in `state`. Given `state = …` the planner would walk the primary
/// key, past every name in another state; only the index of states has this order.
fn in_state(state: &str, range: &KeyRange) -> String {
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

fn mark(writer: i64, owner: &Option<String>, reader: i64) -> Mark {
    let owner = owner.as_ref().and_then(|owner| owner.parse().ok());
    Mark::new(writer.unsigned_abs(), owner, reader.unsigned_abs())
}

fn head(row: Option<(i64, Vec<u8>)>) -> Result<Head> {
    let (version, receipts) = row.ok_or_else(unreadable)?;
    Ok(Head::new(version.unsigned_abs(), receipts))
}

fn unreadable() -> Error {
    Error::unreadable("a reply from PostgreSQL")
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

#[async_trait]
impl Store for PostgresStore {
    async fn claim(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        let sql = format!("SELECT * FROM leasehold.claim({})", literal::fence(fence));
        head(self.0.query(&sql, Some(fence), limit).await?.pop())
    }

    async fn head(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        // A claim ends old holders' sessions before it commits. One of them may be asking why.
        let sql = format!(
            "SELECT FROM pg_advisory_xact_lock_shared(leasehold.gate('c', {})); \
             SELECT writer_token, writer_owner, reader_token, head, receipts FROM leasehold.marks WHERE {}",
            literal::parsed_fence(fence),
            literal::is_name(fence.namespace(), fence.name())
        );
        let row = self.0.query(&sql, None, limit).await?.pop();
        let (writer, owner, reader, version, receipts) = row.unwrap_or_default();
        mark(writer, &owner, reader).admit(fence)?;
        head(Some((version, receipts)))
    }

    async fn get(&self, view: View<'_>, key: &str, limit: Duration) -> Result<Option<Value>> {
        Ok(self.get_many(view, &[key], limit).await?.values.pop().flatten())
    }

    async fn get_many(&self, view: View<'_>, keys: &[&str], limit: Duration) -> Result<Values> {
        let keys = keys.get(..MAX_KEYS_PER_READ).unwrap_or(keys);
        let (join, place) = values_of(keys);
        // The driver's own decoding is slow for large values.
        let columns = format!("{place}, encode(d.value, 'hex'), d.version");
        let rows: Vec<MarkWith<Option<i64>, Option<String>, Option<i64>>> =
            self.read(view, &columns, &join, limit).await?;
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

    async fn keys(&self, view: View<'_>, range: &KeyRange, limit: Duration) -> Result<Vec<String>> {
        let range = within("key", range);
        let keys = format!(
            "true, true, ARRAY(SELECT key FROM leasehold.data d WHERE (d.namespace, d.name) = (m.namespace, m.name) AND {range})"
        );
        let mut rows: Vec<MarkWith<bool, bool, _>> = self.read(view, &keys, "", limit).await?;
        Ok(rows.pop().map(|(.., keys)| keys).unwrap_or_default())
    }

    async fn write(&self, fence: &Fence, write: Write<'_>, limit: Duration) -> Result<Written> {
        fence.require_writer()?;
        writes::write(&self.0, fence, write, limit).await
    }

    async fn write_in_lane(
        &self,
        fence: &Fence,
        lane: Lane,
        write: Write<'_>,
        limit: Duration,
    ) -> Result<Option<Written>> {
        fence.require_writer()?;
        writes::write_in_lane(&self.0, fence, lane, write, limit).await.map(Some)
    }

    async fn names(
        &self,
        namespace: &Namespace,
        state: &str,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<Name>> {
        let marks = self.list(namespace, &in_state(state, &query.range()), limit).await?;
        Ok(query.sorted_page(marks.into_iter().map(|mark| mark.name).collect(), Name::as_str))
    }

    async fn marks(
        &self,
        namespace: &Namespace,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<MarkAge>> {
        Ok(query.sorted_page(
            self.list(namespace, &within("name", &query.range()), limit).await?,
            |mark| mark.name.as_str(),
        ))
    }

    async fn prune(&self, fence: &Fence, limit: Duration) -> Result<()> {
        fence.require_writer()?;
        let sql = format!("SELECT leasehold.prune({})", literal::fence(fence));
        self.0.query::<()>(&sql, Some(fence), limit).await.map(drop)
    }

    async fn mark(
        &self,
        namespace: &Namespace,
        name: &Name,
        limit: Duration,
    ) -> Result<Option<Mark>> {
        let sql = format!(
            "SELECT writer_token, writer_owner, reader_token FROM leasehold.marks WHERE {}",
            literal::is_name(namespace, name)
        );
        let row = self.0.query(&sql, None, limit).await?.pop();
        Ok(row.map(|(writer, owner, reader)| mark(writer, &owner, reader)))
    }

    async fn remove(&self, removal: Removal<'_>, limit: Duration) -> Result<bool> {
        writes::remove(&self.0, removal, limit).await
    }

    async fn inspect(&self, _: &Namespace, limit: Duration) -> Vec<Finding> {
        admin::inspect(&self.0, limit).await
    }

    async fn erase(&self, namespace: &Namespace, limit: Duration) -> Result<()> {
        admin::erase(&self.0, namespace, limit).await
    }
}
