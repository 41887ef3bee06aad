//! Marks and values in a SQLite file.

mod rows;
mod transactions;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{
    Finding, Head, KeyRange, Lane, Layout, Mark, MarkAge, Removal, Values, View, Write, Written,
    async_trait, time_left,
};
use leasehold::{Fence, Name, Namespace, Page, Query, Result, Store, Value};
use sqlx::{Connection, SqlitePool};

use self::rows::Rows;
use crate::admin;
use crate::database::{Database, Schema, commit, signed};
use crate::errors::failure;

static SCHEMA: Schema = Schema {
    part: "store",
    layout: Layout::new(1, 1),
    sql: include_str!("schema.sql"),
    // A transaction may outlast an attempt, and a new attempt would go to the end of the line.
    lock_timeout: time_left,
};

/// Keeps data and enforces fences for processes on one host. The file must be on a local disk.
#[derive(Clone, Debug)]
pub struct SqliteStore(Arc<Database>);

impl SqliteStore {
    /// Uses the file at `path`, which is opened, or created, on first use. Its tables are named
    /// `leasehold_…`, so it can hold the application's own too.
    ///
    /// # Errors
    /// `Invalid` if `path` cannot be a file, as when its folder is missing, or if processes could
    /// miss each other's writes there, as on a network file system.
    pub fn new(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(Arc::new(Database::at(path.as_ref(), &SCHEMA)?)))
    }

    /// Uses the application's `pool`. Its file should be in WAL mode with `synchronous=FULL`.
    pub fn from_pool(pool: SqlitePool) -> Self {
        Self(Arc::new(Database::from_pool(pool, &SCHEMA)))
    }

    /// The pool on which transactions begin. Call this inside a tokio runtime.
    pub fn pool(&self) -> &SqlitePool {
        self.0.pool()
    }

    async fn write_after(
        &self,
        fence: &Fence,
        lane: Option<Lane>,
        write: Write<'_>,
        timeout: Duration,
    ) -> Result<Written> {
        let mut transaction = self.0.writer(timeout).await?;
        let mut rows = Rows::of(&mut transaction, fence);
        let (mark, mut head) = rows.mark().await?;
        mark.admit_write(fence)?;
        if let Some(lane) = lane {
            head = Head::of_lane(rows.value(&lane.key()).await?);
        }
        if head.version != write.follows {
            return Ok(Written::Moved(head));
        }
        let Some(version) = rows.apply(write.batch).await? else { return Ok(Written::Conflict) };
        match lane {
            Some(lane) => rows.set_lane(lane, version, write.receipts).await?,
            None => rows.set_head(version, write.receipts).await?,
        }
        commit(transaction).await.map(|()| Written::Applied(version))
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn claim(&self, fence: &Fence, timeout: Duration) -> Result<Head> {
        let mut transaction = self.0.writer(timeout).await?;
        let mut rows = Rows::of(&mut transaction, fence);
        let (mark, head) = rows.mark().await?;
        let raised = mark.claim(fence)?;
        if raised != mark {
            rows.set_mark(raised).await?;
        }
        commit(transaction).await.map(|()| head)
    }

    async fn head(&self, fence: &Fence, timeout: Duration) -> Result<Head> {
        let mut reader = self.0.reader(timeout).await?;
        let (mark, head) = Rows::of(&mut reader, fence).mark().await?;
        mark.admit(fence).map(|()| head)
    }

    async fn get(&self, view: View<'_>, key: &str, timeout: Duration) -> Result<Option<Value>> {
        let mut reader = self.0.reader(timeout).await?;
        let mut snapshot = reader.begin().await.map_err(failure)?;
        Rows::viewed(&mut snapshot, view).await?.value(key).await
    }

    async fn get_many(&self, view: View<'_>, keys: &[&str], timeout: Duration) -> Result<Values> {
        let mut reader = self.0.reader(timeout).await?;
        let mut snapshot = reader.begin().await.map_err(failure)?;
        let mut rows = Rows::named(&mut snapshot, view.namespace(), view.name());
        let (mark, head) = rows.mark().await?;
        view.fence().map_or(Ok(()), |fence| mark.admit(fence))?;
        let (mut values, mut bytes) = (Vec::new(), 0);
        for key in keys {
            let value = rows.value(key).await?;
            bytes += value.as_ref().map_or(0, |value| value.bytes.len());
            values.push(value);
            if bytes >= Values::ENOUGH_BYTES {
                break;
            }
        }
        Ok(Values::new(values, Some(head.version)))
    }

    async fn keys(
        &self,
        view: View<'_>,
        range: &KeyRange,
        timeout: Duration,
    ) -> Result<Vec<String>> {
        let mut reader = self.0.reader(timeout).await?;
        let mut snapshot = reader.begin().await.map_err(failure)?;
        Rows::viewed(&mut snapshot, view).await?.keys(range).await
    }

    async fn write(&self, fence: &Fence, write: Write<'_>, timeout: Duration) -> Result<Written> {
        self.write_after(fence, None, write, timeout).await
    }

    async fn write_in_lane(
        &self,
        fence: &Fence,
        lane: Lane,
        write: Write<'_>,
        timeout: Duration,
    ) -> Result<Option<Written>> {
        self.write_after(fence, Some(lane), write, timeout).await.map(Some)
    }

    async fn names(
        &self,
        namespace: &Namespace,
        state: &str,
        query: &Query,
        timeout: Duration,
    ) -> Result<Page<Name>> {
        let (mut reader, range) = (self.0.reader(timeout).await?, query.range());
        let names = sqlx::query_scalar(
            "SELECT name FROM leasehold_marks INDEXED BY leasehold_marks_by_state \
             WHERE namespace = ? AND state = ? \
             AND name >= ? AND name < coalesce(?, x'') ORDER BY name LIMIT ?",
        );
        let names = names.bind(namespace.as_str()).bind(state).bind(range.start).bind(range.end);
        let names: Vec<String> =
            names.bind(signed(range.limit)).fetch_all(&mut *reader).await.map_err(failure)?;
        let names = names.iter().map(|name| Name::from_stored(name)).collect::<Result<_>>()?;
        Ok(query.sorted_page(names, Name::as_str))
    }

    async fn marks(
        &self,
        namespace: &Namespace,
        query: &Query,
        timeout: Duration,
    ) -> Result<Page<MarkAge>> {
        let (mut reader, range) = (self.0.reader(timeout).await?, query.range());
        let marks = sqlx::query_as(
            "SELECT name, claimed_at_ms FROM leasehold_marks WHERE namespace = ? \
             AND name >= ? AND name < coalesce(?, x'') ORDER BY name LIMIT ?",
        );
        let marks = marks
            .bind(namespace.as_str())
            .bind(range.start)
            .bind(range.end)
            .bind(signed(range.limit));
        let marks: Vec<(String, u64)> = marks.fetch_all(&mut *reader).await.map_err(failure)?;
        let marks =
            marks.iter().map(|(name, at_ms)| Ok(MarkAge::new(Name::from_stored(name)?, *at_ms)));
        Ok(query.sorted_page(marks.collect::<Result<_>>()?, |mark: &MarkAge| mark.name.as_str()))
    }

    async fn prune(&self, fence: &Fence, timeout: Duration) -> Result<()> {
        let mut transaction = self.0.writer(timeout).await?;
        let mut rows = Rows::of(&mut transaction, fence);
        rows.mark().await?.0.admit_write(fence)?;
        rows.prune(fence.token().get()).await?;
        commit(transaction).await
    }

    async fn mark(
        &self,
        namespace: &Namespace,
        name: &Name,
        timeout: Duration,
    ) -> Result<Option<Mark>> {
        let mut reader = self.0.reader(timeout).await?;
        let mut snapshot = reader.begin().await.map_err(failure)?;
        Rows::named(&mut snapshot, namespace, name).own_mark().await
    }

    async fn remove(&self, removal: Removal<'_>, timeout: Duration) -> Result<bool> {
        let mut transaction = self.0.writer(timeout).await?;
        let mut rows = Rows::named(&mut transaction, removal.namespace, removal.name);
        if rows.own_mark().await? != Some(removal.mark)
            || (removal.only_if_empty && rows.has_keys().await?)
        {
            return Ok(false);
        }
        rows.prune(removal.mark.highest()).await?;
        commit(transaction).await.map(|()| true)
    }

    async fn inspect(&self, namespace: &Namespace, timeout: Duration) -> Vec<Finding> {
        let mut findings = admin::inspect_disk(self.0.path());
        findings.push(admin::inspect_settings(&self.0, timeout).await);
        findings.push(admin::inspect_marks(&self.0, namespace, timeout).await);
        findings
    }

    async fn erase(&self, namespace: &Namespace, timeout: Duration) -> Result<()> {
        let mut transaction = self.0.writer(timeout).await?;
        for table in ["values", "marks", "namespaces"] {
            let delete = sqlx::query(sqlx::AssertSqlSafe(format!(
                "DELETE FROM leasehold_{table} WHERE namespace = ?"
            )));
            delete.bind(namespace.as_str()).execute(&mut *transaction).await.map_err(failure)?;
        }
        commit(transaction).await
    }
}
