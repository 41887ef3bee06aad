//! The SQL for one name's mark and values. Callers supply the transaction.

use leasehold::adapter::{Head, KeyRange, Lane, Mark, MarkAge, View};
use leasehold::{Batch, Error, Fence, Name, Namespace, Result, Value, Version};
use sqlx::{SqliteConnection, query, query_as, query_scalar};

use super::agenda::Agenda;
use crate::database::signed;
use crate::errors::failure;

/// The writer's token and owner, the reader token, the head and its receipts.
type MarkRow = (u64, Option<String>, u64, u64, Vec<u8>);

pub(super) struct Rows<'a> {
    connection: &'a mut SqliteConnection,
    namespace: &'a str,
    name: &'a str,
}

impl<'a> Rows<'a> {
    pub(super) fn named(
        connection: &'a mut SqliteConnection,
        namespace: &'a Namespace,
        name: &'a Name,
    ) -> Self {
        Self { connection, namespace: namespace.as_str(), name: name.as_str() }
    }

    pub(super) fn of_agenda(
        connection: &'a mut SqliteConnection,
        namespace: &'a Namespace,
    ) -> Self {
        Self { connection, namespace: namespace.as_str(), name: "" }
    }

    pub(super) fn of(connection: &'a mut SqliteConnection, fence: &'a Fence) -> Self {
        Self::named(connection, fence.namespace(), fence.name())
    }

    /// Checks the view's fence, if it has one.
    pub(super) async fn viewed(
        connection: &'a mut SqliteConnection,
        view: View<'a>,
    ) -> Result<Self> {
        let mut rows = Self::named(connection, view.namespace(), view.name());
        if let Some(fence) = view.fence() {
            rows.mark().await?.0.admit(fence)?;
        }
        Ok(rows)
    }

    pub(super) async fn mark(&mut self) -> Result<(Mark, Head)> {
        let mark = query_as(
            "SELECT writer_token, writer_owner, reader_token, head, receipts FROM leasehold_marks \
             WHERE namespace = ?1 AND name = ?2 \
             UNION ALL SELECT highest_pruned, NULL, 0, 0, x'' FROM leasehold_namespaces \
             WHERE namespace = ?1 \
             AND NOT EXISTS (SELECT 1 FROM leasehold_marks WHERE namespace = ?1 AND name = ?2)",
        );
        let row: Option<MarkRow> = mark
            .bind(self.namespace)
            .bind(self.name)
            .fetch_optional(&mut *self.connection)
            .await
            .map_err(failure)?;
        let (writer, owner, reader, head, receipts) = row.unwrap_or_default();
        let owner = owner.map(|owner| owner.parse()).transpose();
        let owner = owner.map_err(|_| Error::unreadable("a mark's owner"))?;
        Ok((Mark::new(writer, owner, reader), Head::new(head, receipts)))
    }

    /// Unlike [`Rows::mark`], this does not let the prune floor stand in.
    pub(super) async fn own_mark(&mut self) -> Result<Option<Mark>> {
        let row = query("SELECT 1 FROM leasehold_marks WHERE (namespace, name) = (?, ?)");
        let row = row.bind(self.namespace).bind(self.name).fetch_optional(&mut *self.connection);
        match row.await.map_err(failure)? {
            Some(_) => Ok(Some(self.mark().await?.0)),
            None => Ok(None),
        }
    }

    pub(super) async fn set_mark(&mut self, mark: Mark) -> Result<()> {
        let upsert = query(
            "INSERT INTO leasehold_marks \
             (namespace, name, writer_token, writer_owner, reader_token, claimed_at_ms) \
             VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE \
             SET writer_token = ?3, writer_owner = ?4, reader_token = ?5, claimed_at_ms = ?6",
        );
        let upsert = upsert.bind(self.namespace).bind(self.name).bind(signed(mark.writer));
        let upsert =
            upsert.bind(mark.owner.map(|owner| owner.to_string())).bind(signed(mark.reader));
        upsert
            .bind(signed(MarkAge::now_ms()))
            .execute(&mut *self.connection)
            .await
            .map(drop)
            .map_err(failure)
    }

    /// A deferred transaction takes the file's write lock with its first write, even an empty one.
    pub(super) async fn take_write_lock(&mut self) -> Result<()> {
        let write = query("UPDATE leasehold_marks SET head = head WHERE false");
        write.execute(&mut *self.connection).await.map(drop).map_err(failure)
    }

    pub(super) async fn set_head(&mut self, version: Version, receipts: &[u8]) -> Result<()> {
        let update = query(
            "UPDATE leasehold_marks SET head = ?3, receipts = ?4 WHERE (namespace, name) = (?1, ?2)",
        );
        let update =
            update.bind(self.namespace).bind(self.name).bind(signed(version.get())).bind(receipts);
        update.execute(&mut *self.connection).await.map(drop).map_err(failure)
    }

    pub(super) async fn set_lane(
        &mut self,
        lane: Lane,
        version: Version,
        receipts: &[u8],
    ) -> Result<()> {
        self.change(&lane.key(), version.get(), Some(receipts)).await
    }

    pub(super) async fn value(&mut self, key: &str) -> Result<Option<Value>> {
        let value = query_as(
            "SELECT value, version FROM leasehold_values WHERE (namespace, name, key) = (?, ?, ?)",
        );
        let value = value.bind(self.namespace).bind(self.name).bind(key);
        let row: Option<(Vec<u8>, u64)> =
            value.fetch_optional(&mut *self.connection).await.map_err(failure)?;
        Ok(row.map(|(bytes, version)| Value::new(bytes, Version::new(version))))
    }

    /// 0 if there is no value.
    pub(super) async fn size(&mut self, key: &str) -> Result<usize> {
        let size = query_scalar(
            "SELECT length(value) FROM leasehold_values WHERE (namespace, name, key) = (?, ?, ?)",
        );
        let size = size.bind(self.namespace).bind(self.name).bind(key);
        let size: Option<u32> =
            size.fetch_optional(&mut *self.connection).await.map_err(failure)?;
        Ok(size.unwrap_or(0) as usize)
    }

    pub(super) async fn keys(&mut self, range: &KeyRange) -> Result<Vec<String>> {
        // A blob sorts above all text.
        let keys = query_scalar(
            "SELECT key FROM leasehold_values WHERE namespace = ? AND name = ? \
             AND key >= ? AND key < coalesce(?, x'') ORDER BY key LIMIT ?",
        );
        let keys = keys.bind(self.namespace).bind(self.name).bind(&range.start).bind(&range.end);
        keys.bind(signed(range.limit)).fetch_all(&mut *self.connection).await.map_err(failure)
    }

    /// Lanes do not count.
    pub(super) async fn has_keys(&mut self) -> Result<bool> {
        let key =
            query("SELECT 1 FROM leasehold_values WHERE namespace = ? AND name = ? AND key >= ?");
        let key = key.bind(self.namespace).bind(self.name).bind(Lane::KEYS_END);
        Ok(key.fetch_optional(&mut *self.connection).await.map_err(failure)?.is_some())
    }

    /// Applies `batch` and gives its version, unless one of its conditions fails.
    pub(super) async fn apply(&mut self, batch: &Batch) -> Result<Option<Version>> {
        for (key, required) in batch.conditions() {
            let version = query_scalar(
                "SELECT version FROM leasehold_values WHERE (namespace, name, key) = (?, ?, ?)",
            );
            let version = version.bind(self.namespace).bind(self.name).bind(key);
            let version: Option<u64> =
                version.fetch_optional(&mut *self.connection).await.map_err(failure)?;
            if version.map(Version::new) != required {
                return Ok(None);
            }
        }
        let version = self.next_version().await?;
        for (key, value) in batch.changes() {
            self.change(key, version, value).await?;
        }
        if let Some(state) = batch.state() {
            let update =
                query("UPDATE leasehold_marks SET state = ?3 WHERE (namespace, name) = (?1, ?2)");
            let update = update.bind(self.namespace).bind(self.name).bind(state);
            update.execute(&mut *self.connection).await.map_err(failure)?;
        }
        let mut agenda = Agenda { connection: self.connection, namespace: self.namespace };
        for (entry, is_added) in batch.agenda() {
            agenda.set(entry, is_added).await?;
        }
        Ok(Some(Version::new(version)))
    }

    async fn change(&mut self, key: &str, version: u64, value: Option<&[u8]>) -> Result<()> {
        let change = query(match value {
            Some(_) => "INSERT OR REPLACE INTO leasehold_values VALUES (?1, ?2, ?3, ?4, ?5)",
            None => "DELETE FROM leasehold_values WHERE (namespace, name, key) = (?1, ?2, ?3)",
        });
        let change = change.bind(self.namespace).bind(self.name).bind(key);
        let change = change.bind(signed(version)).bind(value);
        change.execute(&mut *self.connection).await.map(drop).map_err(failure)
    }

    async fn next_version(&mut self) -> Result<u64> {
        let next = query_scalar(
            "INSERT INTO leasehold_namespaces (namespace, last_version) VALUES (?, 1) \
             ON CONFLICT DO UPDATE SET last_version = last_version + 1 RETURNING last_version",
        );
        let version = next
            .bind(self.namespace)
            .fetch_all(&mut *self.connection)
            .await
            .map_err(failure)?
            .pop();
        version.ok_or_else(|| Error::unreadable("the table leasehold_namespaces"))
    }

    pub(super) async fn prune(&mut self, token: u64) -> Result<()> {
        let statements = [
            "DELETE FROM leasehold_values WHERE (namespace, name) = (?1, ?2)",
            "DELETE FROM leasehold_marks WHERE (namespace, name) = (?1, ?2)",
            "INSERT INTO leasehold_namespaces (namespace, highest_pruned) VALUES (?1, ?3) \
             ON CONFLICT DO UPDATE SET highest_pruned = max(highest_pruned, ?3)",
        ];
        for statement in statements {
            let statement =
                query(statement).bind(self.namespace).bind(self.name).bind(signed(token));
            statement.execute(&mut *self.connection).await.map_err(failure)?;
        }
        Ok(())
    }
}
