//! The file of leases: its transactions, and the requests that are not a ticket's.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use leasehold::adapter::KeyRange;
use leasehold::{LockStatus, Name, Result, Token};
use sqlx::pool::PoolConnection;
use sqlx::{Connection, Sqlite, query, query_scalar};
use tokio::sync::OwnedMutexGuard;

use super::clock::Clock;
use super::generation::{Generation, Reading};
use super::lease_file::{LeaseFile, Opened};
use super::presence::Presence;
use super::rows::{Rows, load_live};
use crate::database::{Transaction, commit, signed};
use crate::errors::failure;

/// A write transaction that has removed all entries that were not live at its `reading`.
pub(super) struct Change {
    pub(super) transaction: Transaction,
    pub(super) reading: Reading,
    pub(super) last_token: Result<u64>,
    pub(super) presence: Arc<Presence>,
    stored: Generation,
    file: Arc<Opened>,
    turn: Option<OwnedMutexGuard<()>>,
}

impl Change {
    /// One that `gives_term` to a holder or a waiter is counted and shown to other processes.
    pub(super) async fn commit(self, gives_term: bool) -> Result<()> {
        let Self { mut transaction, last_token, presence, stored, file, turn: _turn, .. } = self;
        let (last_token, count) = (last_token.ok(), stored.changes + i64::from(gives_term));
        if gives_term || last_token != stored.last_token.ok() {
            let save = query(
                "UPDATE leasehold_generation SET last_token = coalesce(?, last_token), changes = ?",
            );
            let save = save.bind(last_token.map(signed)).bind(count);
            save.execute(&mut *transaction).await.map_err(failure)?;
        }
        if !gives_term {
            return file.commit(transaction).await;
        }
        presence.announce(count);
        let committed = file.commit(transaction).await;
        presence.settle(count, committed.is_ok());
        // If the file is replaced after this check, whoever opens the new one sees our presence.
        committed.and_then(|()| file.check_in_place())
    }
}

pub(super) struct Queues {
    pub(super) file: LeaseFile,
    clock: Clock,
    /// Of the file's clock, at this backend's latest change.
    offset_ms: AtomicI64,
}

impl Queues {
    pub(super) fn at(path: &Path) -> Result<Self> {
        let (file, clock) = (LeaseFile::at(path)?, Clock::of_this_process()?);
        Ok(Self { file, offset_ms: clock.offset_ms.into(), clock })
    }

    pub(super) fn path(&self) -> &Path {
        &self.file.path
    }

    /// By the clock of this backend's latest change, for reads that only give a hint.
    pub(super) fn now_ms(&self) -> Result<i64> {
        Ok(signed(self.clock.now_at(self.offset_ms.load(Ordering::Relaxed))?.as_millis()))
    }

    pub(super) async fn reader(&self, timeout: Duration) -> Result<PoolConnection<Sqlite>> {
        self.file.open(timeout).await?.database.reader(timeout).await
    }

    async fn writer(&self, timeout: Duration) -> Result<Transaction> {
        self.file.open(timeout).await?.database.writer(timeout).await
    }

    pub(super) async fn begin(&self, timeout: Duration) -> Result<Change> {
        let (file, own) = (self.file.open(timeout).await?, &self.clock);
        let turn = file.database.short_turn().await;
        let mut transaction = file.database.writer(timeout).await?;
        let (stored, presence) = (Generation::load(&mut transaction, own).await?, file.presence());
        file.check_knows_all(&presence, stored.changes)?;
        let reading = stored.read_clock(&mut transaction, own, &presence, self.path()).await?;
        let reading = stored.expire(&mut transaction, own, reading).await?;
        self.offset_ms.store(reading.offset_ms, Ordering::Relaxed);
        let last_token = stored.last_token.clone();
        Ok(Change { transaction, reading, last_token, presence, stored, file, turn })
    }

    pub(super) async fn raise_floor(&self, floor: Token, timeout: Duration) -> Result<()> {
        let mut transaction = self.writer(timeout).await?;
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
        let Change { mut transaction, reading, .. } = self.begin(timeout).await?;
        let now = reading.now;
        let mut queues = load_live(&mut transaction, prefix, name..=name, reading).await?;
        let revoked = queues.remove(name.as_str()).unwrap_or_default().queue()?.revoke(token, now);
        if revoked {
            Rows::of(&mut transaction, prefix, name).delete(token).await?;
        }
        commit(transaction).await.map(|()| revoked)
    }

    pub(super) async fn ask_to_stop(
        &self,
        prefix: &str,
        name: &Name,
        token: Token,
        timeout: Duration,
    ) -> Result<bool> {
        let Change { mut transaction, reading, .. } = self.begin(timeout).await?;
        let mut queues = load_live(&mut transaction, prefix, name..=name, reading).await?;
        let queue = queues.remove(name.as_str()).unwrap_or_default().queue()?;
        let holds = queue.holders(reading.now).any(|holder| holder.token == token);
        if holds {
            Rows::of(&mut transaction, prefix, name).ask_to_stop(token).await?;
        }
        commit(transaction).await.map(|()| holds)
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
        let (file, own) = (self.file.open(timeout).await?, &self.clock);
        let mut reader = file.database.reader(timeout).await?;
        let mut snapshot = reader.begin().await.map_err(failure)?;
        let stored = Generation::load(&mut snapshot, own).await?;
        let reading = stored.read_clock(&mut snapshot, own, &file.presence(), self.path()).await?;
        let mut queues = load_live(&mut snapshot, prefix, first..=last, reading).await?;
        let status = |name: &Name| {
            let queue = queues.remove(name.as_str())?.queue();
            queue.map(|queue| queue.status(name, reading.now)).transpose()
        };
        names.iter().filter_map(status).collect()
    }

    pub(super) async fn erase(&self, prefix: &str, timeout: Duration) -> Result<()> {
        let mut transaction = self.writer(timeout).await?;
        let delete = query("DELETE FROM leasehold_entries WHERE prefix = ?").bind(prefix);
        delete.execute(&mut *transaction).await.map_err(failure)?;
        commit(transaction).await
    }

    /// The owners whose turn has come and who do not know it yet. This is only a hint, which spares a
    /// poll from loading every queue: each of them asks again, and `Queue` decides.
    pub(super) async fn newly_granted(&self, timeout: Duration) -> Result<Vec<String>> {
        let mut reader = self.reader(timeout).await?;
        let owners = query_scalar(
            "SELECT owner FROM leasehold_entries entry WHERE waiting AND waiting = 1 AND NOT EXISTS (\
             SELECT 1 FROM leasehold_entries ahead \
             WHERE (ahead.prefix, ahead.name) = (entry.prefix, entry.name) AND ahead.token < entry.token \
             AND ahead.expires_ms > ? AND 'w' IN (ahead.mode, entry.mode))",
        );
        owners.bind(self.now_ms()?).fetch_all(&mut *reader).await.map_err(failure)
    }

    pub(super) async fn names(
        &self,
        prefix: &str,
        range: &KeyRange,
        timeout: Duration,
    ) -> Result<Vec<Name>> {
        let mut reader = self.reader(timeout).await?;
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
