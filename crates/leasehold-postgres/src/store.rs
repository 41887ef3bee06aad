//! Marks and values in PostgreSQL. The rules for claims and writes are in `sql/`.

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{
    Finding, Head, KeyRange, Mark, MarkAge, View, Write, Written, async_trait, retry,
};
use leasehold::{Error, Fence, Name, Namespace, Page, Query, Result, Store, Value, Version};
use sqlx::PgPool;

use crate::admin;
use crate::database::Database;
use crate::literal::{self, array, bytes, or_null, signed, text};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Keeps data and enforces fences in PostgreSQL, for the application's own tables too: see
/// [`Fenced::begin`](leasehold::Fenced::begin). Clones share their connections.
#[derive(Clone, Debug)]
pub struct PostgresStore(pub(crate) Arc<Database>);

/// The mark's three fields, and two columns that the read chooses.
type MarkWith<A, B> = (i64, Option<String>, i64, A, B);

impl PostgresStore {
    /// Connects to `postgres://USER:PASSWORD@HOST:PORT/DATABASE`, and installs the schema if it is
    /// missing. TLS takes the options `sslmode`, `sslrootcert`, `sslcert` and `sslkey`.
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
    async fn read<A, B>(
        &self,
        view: View<'_>,
        columns: &str,
        join: &str,
        limit: Duration,
    ) -> Result<Vec<(A, B)>>
    where
        MarkWith<A, B>: for<'r> sqlx::FromRow<'r, sqlx::postgres::PgRow>,
    {
        let (namespace, name) = (text(view.namespace().as_str()), text(view.name().as_str()));
        let sql = format!(
            "SELECT m.writer_token, m.writer_owner, m.reader_token, {columns} FROM leasehold.marks m {join} \
             WHERE m.namespace = {namespace} AND m.name = {name}"
        );
        let rows: Vec<MarkWith<A, B>> = self.0.query(&sql, None, limit).await?;
        let mark = rows.first().map_or(Mark::default(), |(writer, owner, reader, ..)| {
            Mark::new(
                writer.unsigned_abs(),
                owner.as_ref().and_then(|owner| owner.parse().ok()),
                reader.unsigned_abs(),
            )
        });
        view.fence().map_or(Ok(()), |fence| mark.admit(fence))?;
        Ok(rows.into_iter().map(|(.., a, b)| (a, b)).collect())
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

fn head(rows: Vec<(i64, Vec<u8>)>) -> Result<Head> {
    let (version, receipts) =
        rows.into_iter().next().ok_or_else(|| Error::unreadable("a reply from PostgreSQL"))?;
    Ok(Head::new(version.unsigned_abs(), receipts))
}

#[async_trait]
impl Store for PostgresStore {
    async fn claim(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        let sql = format!("SELECT * FROM leasehold.claim({})", literal::fence(fence));
        head(self.0.query(&sql, Some(fence), limit).await?)
    }

    async fn head(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        head(self.read(View::fenced(fence), "m.head, m.receipts", "", limit).await?)
    }

    async fn get(&self, view: View<'_>, key: &str, limit: Duration) -> Result<Option<Value>> {
        let join = format!(
            "LEFT JOIN leasehold.data d ON (d.namespace, d.name, d.key) = (m.namespace, m.name, {})",
            text(key)
        );
        // The driver's own decoding is slow for large values.
        let mut found: Vec<(Option<String>, Option<i64>)> =
            self.read(view, "encode(d.value, 'hex'), d.version", &join, limit).await?;
        let Some((Some(digits), Some(version))) = found.pop() else { return Ok(None) };
        let mut value = vec![0; digits.len() / 2];
        faster_hex::hex_decode(digits.as_bytes(), &mut value)
            .map_err(|_| Error::unreadable("a reply from PostgreSQL"))?;
        Ok(Some(Value::new(value, Version::new(version.unsigned_abs()))))
    }

    async fn keys(&self, view: View<'_>, range: &KeyRange, limit: Duration) -> Result<Vec<String>> {
        let range = within("key", range);
        let keys = format!(
            "ARRAY(SELECT key FROM leasehold.data d WHERE (d.namespace, d.name) = (m.namespace, m.name) AND {range}), true"
        );
        let mut found: Vec<(Vec<String>, bool)> = self.read(view, &keys, "", limit).await?;
        Ok(found.pop().map(|(keys, _)| keys).unwrap_or_default())
    }

    async fn write(&self, fence: &Fence, write: Write<'_>, limit: Duration) -> Result<Written> {
        fence.require_writer()?;
        let Write { batch, follows, receipts, .. } = write;
        let number = |version: Version| signed(version.get()).to_string();
        let arguments = [
            literal::fence(fence),
            signed(follows).to_string(),
            bytes(receipts),
            or_null(batch.state(), text),
            array("text", batch.conditions().map(|(key, _)| text(key))),
            array("bigint", batch.conditions().map(|(_, version)| or_null(version, number))),
            array("text", batch.changes().map(|(key, _)| text(key))),
            array("bytea", batch.changes().map(|(_, value)| or_null(value, bytes))),
        ];
        let sql = format!("SELECT * FROM leasehold.write({})", arguments.join(", "));
        let row: Option<(String, Option<i64>, Option<Vec<u8>>)> =
            self.0.query(&sql, Some(fence), limit).await?.pop();
        let (outcome, number, receipts) = row.unwrap_or_default();
        let number = number.unwrap_or(0).unsigned_abs();
        match outcome.as_str() {
            "applied" => Ok(Written::Applied(Version::new(number))),
            "moved" => Ok(Written::Moved(Head::new(number, receipts.unwrap_or_default()))),
            "conflict" => Ok(Written::Conflict),
            "fenced" => Err(fence.refused(number)),
            _ => Err(Error::unreadable("a reply from PostgreSQL")),
        }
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

    async fn inspect(&self, _: &Namespace, limit: Duration) -> Vec<Finding> {
        admin::inspect(&self.0, limit).await
    }

    async fn erase(&self, namespace: &Namespace, limit: Duration) -> Result<()> {
        admin::erase(&self.0, namespace, limit).await
    }
}
