//! The file of leases: its transactions, and the requests that are not a ticket's.

use std::time::Duration;

use leasehold::adapter::{KeyRange, Layout};
use leasehold::{Error, LockStatus, Name, Result, Token};
use sqlx::{query, query_as, query_scalar};

use super::clock::{boot_id, since_boot};
use super::rows::{Rows, load_live};
use crate::database::{Database, Schema, Transaction, commit, failure, signed};

static SCHEMA: Schema = Schema {
    part: "backend",
    layout: Layout::new(1, 1),
    sql: include_str!("schema.sql"),
    // A lease counts from when it was asked for, so a late grant would be a short one.
    lock_timeout: |timeout| timeout,
};

/// A write transaction that has removed all entries that were not live at `now`.
pub(super) struct Change {
    pub(super) transaction: Transaction,
    pub(super) now: Duration,
    pub(super) last_token: Result<u64>,
}

#[derive(Debug)]
pub(super) struct Queues {
    database: Database,
    boot_id: String,
}

impl Queues {
    pub(super) fn at(path: &std::path::Path) -> Result<Self> {
        Ok(Self { database: Database::at(path, &SCHEMA)?, boot_id: boot_id()? })
    }

    pub(super) async fn begin(&self, timeout: Duration) -> Result<Change> {
        let mut transaction = self.database.writer(timeout).await?;
        let now = since_boot()?;
        let generation = query_as("SELECT last_token, boot_id FROM leasehold_generation");
        let generation: Option<(i64, String)> =
            generation.fetch_optional(&mut *transaction).await.map_err(failure)?;
        let mut expired_by = signed(now.as_millis());
        if generation.as_ref().is_some_and(|(_, boot_id)| *boot_id != self.boot_id) {
            let reboot = query("UPDATE leasehold_generation SET boot_id = ?").bind(&self.boot_id);
            reboot.execute(&mut *transaction).await.map_err(failure)?;
            expired_by = i64::MAX;
        }
        let expire = query("DELETE FROM leasehold_entries WHERE expires_ms <= ?").bind(expired_by);
        expire.execute(&mut *transaction).await.map_err(failure)?;
        let last_token = generation
            .and_then(|(last_token, _)| u64::try_from(last_token).ok())
            .ok_or_else(|| Error::unreadable("the table leasehold_generation"));
        Ok(Change { transaction, now, last_token })
    }

    pub(super) async fn raise_floor(&self, floor: Token, timeout: Duration) -> Result<()> {
        let mut transaction = self.database.writer(timeout).await?;
        let raise = query("UPDATE leasehold_generation SET last_token = max(last_token, ?)");
        raise.bind(signed(floor.get())).execute(&mut *transaction).await.map_err(failure)?;
        commit(transaction).await
    }

    pub(super) async fn revoke(
        &self,
        prefix: &str,
        name: &Name,
        token: Token,
        timeout: Duration,
    ) -> Result<bool> {
        let Change { mut transaction, now, .. } = self.begin(timeout).await?;
        let mut queues =
            load_live(&mut transaction, prefix, name..=name, &self.boot_id, now).await?;
        let revoked = queues.remove(name.as_str()).unwrap_or_default().queue()?.revoke(token, now);
        if revoked {
            Rows::of(&mut transaction, prefix, name).delete(token).await?;
        }
        commit(transaction).await.map(|()| revoked)
    }

    /// Those of `names` that are not free, from one query. `names` are neighbours, in byte order.
    pub(super) async fn statuses(
        &self,
        prefix: &str,
        names: &[Name],
        timeout: Duration,
    ) -> Result<Vec<LockStatus>> {
        let (Some(first), Some(last)) = (names.first(), names.last()) else {
            return Ok(Vec::new());
        };
        let (mut reader, now) = (self.database.reader(timeout).await?, since_boot()?);
        let mut queues = load_live(&mut reader, prefix, first..=last, &self.boot_id, now).await?;
        let status = |name: &Name| {
            let queue = queues.remove(name.as_str())?.queue();
            queue.map(|queue| queue.status(name, now)).transpose()
        };
        names.iter().filter_map(status).collect()
    }

    pub(super) async fn erase(&self, prefix: &str, timeout: Duration) -> Result<()> {
        let mut transaction = self.database.writer(timeout).await?;
        let delete = query("DELETE FROM leasehold_entries WHERE prefix = ?").bind(prefix);
        delete.execute(&mut *transaction).await.map_err(failure)?;
        commit(transaction).await
    }

    /// The owners whose turn has come and who do not know it yet. This is only a hint, which spares a
    /// poll from loading every queue: each of them asks again, and `Queue` decides.
    pub(super) async fn newly_granted(&self, timeout: Duration) -> Result<Vec<String>> {
        let mut reader = self.database.reader(timeout).await?;
        let owners = query_scalar(
            "SELECT owner FROM leasehold_entries entry WHERE waiting AND NOT EXISTS (\
             SELECT 1 FROM leasehold_entries ahead \
             WHERE (ahead.prefix, ahead.name) = (entry.prefix, entry.name) AND ahead.token < entry.token \
             AND ahead.expires_ms > ? AND 'w' IN (ahead.mode, entry.mode))",
        );
        owners
            .bind(signed(since_boot()?.as_millis()))
            .fetch_all(&mut *reader)
            .await
            .map_err(failure)
    }

    pub(super) async fn names(
        &self,
        prefix: &str,
        range: &KeyRange,
        timeout: Duration,
    ) -> Result<Vec<Name>> {
        let mut reader = self.database.reader(timeout).await?;
        // A blob sorts above all text.
        let names = query_scalar(
            "SELECT DISTINCT name FROM leasehold_entries \
             WHERE prefix = ? AND name >= ? AND name < coalesce(?, x'') ORDER BY name LIMIT ?",
        );
        let names =
            names.bind(prefix).bind(&range.start).bind(&range.end).bind(signed(range.limit));
        let names: Vec<String> = names.fetch_all(&mut *reader).await.map_err(failure)?;
        names.iter().map(|name| Name::from_stored(name)).collect()
    }
}
