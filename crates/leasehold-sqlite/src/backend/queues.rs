//! The SQL for lock queues.

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{Attempt, BatchSender, KeyRange, Layout, Request, Term, count_holders};
use leasehold::{Error, Holder, LockStatus, Mode, Name, Result, Token};
use sqlx::{SqliteConnection, query, query_as, query_scalar};
use tokio::time::Instant;

use super::clock::{boot_id, now_ms};
use crate::database::{Database, Schema, Transaction, commit, failure, signed};

static SCHEMA: Schema = Schema {
    part: "backend",
    layout: Layout::new(1, 1),
    sql: include_str!("schema.sql"),
    // A lease counts from when it was asked for, so a late grant would be a short one.
    patience: |limit| limit,
};

/// True for an `entry` that no live entry ahead of it excludes. `?1` is the time.
macro_rules! holds {
    () => {
        "NOT EXISTS (SELECT 1 FROM leasehold_entries ahead \
         WHERE (ahead.prefix, ahead.name) = (entry.prefix, entry.name) AND ahead.token < entry.token \
         AND ahead.expires_ms > ?1 AND 'w' IN (ahead.mode, entry.mode))"
    };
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

    /// A write transaction in which every entry is live, and the time at which that was so.
    async fn begin(&self, limit: Duration) -> Result<(Transaction, i64)> {
        let mut transaction = self.database.writer(limit).await?;
        let now = now_ms()?;
        let reboot = query("UPDATE leasehold_generation SET boot_id = ?1 WHERE boot_id <> ?1");
        let reboot =
            reboot.bind(&self.boot_id).execute(&mut *transaction).await.map_err(failure)?;
        let expired_by = if reboot.rows_affected() > 0 { i64::MAX } else { now };
        let expire = query("DELETE FROM leasehold_entries WHERE expires_ms <= ?").bind(expired_by);
        expire.execute(&mut *transaction).await.map_err(failure)?;
        Ok((transaction, now))
    }

    pub(super) async fn raise_floor(&self, floor: Token, limit: Duration) -> Result<()> {
        let mut transaction = self.database.writer(limit).await?;
        let raise = query("UPDATE leasehold_generation SET last_token = max(last_token, ?)");
        raise.bind(signed(floor.get())).execute(&mut *transaction).await.map_err(failure)?;
        commit(transaction).await
    }

    pub(super) async fn revoke(
        &self,
        prefix: &str,
        name: &Name,
        token: Token,
        limit: Duration,
    ) -> Result<bool> {
        let (mut transaction, now) = self.begin(limit).await?;
        let revoke = query(concat!(
            "DELETE FROM leasehold_entries AS entry WHERE (prefix, name, token) = (?2, ?3, ?4) AND ",
            holds!()
        ));
        let revoke = revoke.bind(now).bind(prefix).bind(name.as_str()).bind(signed(token.get()));
        let revoked = revoke.execute(&mut *transaction).await.map_err(failure)?;
        commit(transaction).await.map(|()| revoked.rows_affected() > 0)
    }

    pub(super) async fn erase(&self, prefix: &str, limit: Duration) -> Result<()> {
        let mut transaction = self.database.writer(limit).await?;
        let delete = query("DELETE FROM leasehold_entries WHERE prefix = ?").bind(prefix);
        delete.execute(&mut *transaction).await.map_err(failure)?;
        commit(transaction).await
    }

    /// The owners whose turn has come and who do not know it yet.
    pub(super) async fn newly_granted(&self, limit: Duration) -> Result<Vec<String>> {
        let mut reader = self.database.reader(limit).await?;
        let owners = query_scalar(concat!(
            "SELECT owner FROM leasehold_entries entry WHERE waiting AND ",
            holds!()
        ));
        owners.bind(now_ms()?).fetch_all(&mut *reader).await.map_err(failure)
    }

    pub(super) async fn names(
        &self,
        prefix: &str,
        range: &KeyRange,
        limit: Duration,
    ) -> Result<Vec<Name>> {
        let mut reader = self.database.reader(limit).await?;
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

    pub(super) async fn status(
        &self,
        prefix: &str,
        name: &Name,
        limit: Duration,
    ) -> Result<Option<LockStatus>> {
        let (mut reader, now) = (self.database.reader(limit).await?, now_ms()?);
        let queue = query_as(
            "SELECT mode, token, label, expires_ms - ?1 FROM leasehold_entries, leasehold_generation \
             WHERE (prefix, name, boot_id) = (?2, ?3, ?4) AND expires_ms > ?1 ORDER BY token",
        );
        let queue = queue.bind(now).bind(prefix).bind(name.as_str()).bind(&self.boot_id);
        let queue: Vec<(String, u64, String, u64)> =
            queue.fetch_all(&mut *reader).await.map_err(failure)?;
        let entries = queue.into_iter().map(|(mode, token, label, remaining_ms)| {
            let mode =
                Mode::from_letter(&mode).ok_or_else(|| Error::unreadable("a holder's mode"))?;
            Ok(Holder::new(
                mode,
                Token::from_stored(token)?,
                label,
                Duration::from_millis(remaining_ms),
            ))
        });
        let mut holders: Vec<Holder> = entries.collect::<Result<_>>()?;
        let waiters =
            holders.split_off(count_holders(holders.iter().map(|holder| holder.mode))).len();
        Ok((!holders.is_empty()).then(|| LockStatus::new(name.clone(), holders, waiters)))
    }
}

pub(super) enum Step {
    Acquire,
    Renew,
    Release,
}

pub(super) enum Outcome {
    Attempt(Attempt),
    Queued(Token, Term),
    Renewed(Term),
    Released,
    Missing,
}

/// Applies the steps of many tickets in one transaction.
pub(super) struct Steps(pub(super) Arc<Queues>);

impl BatchSender for Steps {
    type Call = (Step, Arc<Request>);
    type Reply = Outcome;

    const MAX_CALLS: usize = 64;
    const MAX_IN_FLIGHT: usize = 1;

    async fn send(&self, batch: Vec<Self::Call>, limit: Duration) -> Result<Vec<Result<Outcome>>> {
        let before_begin = Instant::now();
        let (mut transaction, now) = self.0.begin(limit).await?;
        let mut outcomes = Vec::with_capacity(batch.len());
        for (step, request) in batch {
            let term = Term::new(before_begin, request.ttl);
            let mut entry = EntryRow { connection: &mut transaction, request: &request, now, term };
            outcomes.push(Ok(match step {
                Step::Acquire => entry.acquire().await?,
                Step::Renew => {
                    entry.extend().await?.map_or(Outcome::Missing, |_| Outcome::Renewed(term))
                }
                Step::Release if entry.remove().await? => Outcome::Released,
                Step::Release => Outcome::Missing,
            }));
        }
        commit(transaction).await.map(|()| outcomes)
    }
}

struct EntryRow<'a> {
    connection: &'a mut SqliteConnection,
    request: &'a Request,
    now: i64,
    term: Term,
}

impl EntryRow<'_> {
    fn expires_ms(&self) -> i64 {
        self.now + signed(self.request.ttl.as_millis())
    }

    async fn acquire(&mut self) -> Result<Outcome> {
        let token = match self.extend().await? {
            Some(token) => token,
            None => self.insert().await?,
        };
        let waiting = query_scalar(concat!(
            "UPDATE leasehold_entries AS entry SET waiting = NOT ",
            holds!(),
            " WHERE owner = ?2 RETURNING waiting"
        ));
        let waiting = waiting.bind(self.now).bind(self.request.owner.to_string());
        let waiting: Vec<bool> = waiting.fetch_all(&mut *self.connection).await.map_err(failure)?;
        let token = Token::from_stored(token)?;
        if waiting == [false] {
            Ok(Outcome::Attempt(Attempt::Held { token, term: self.term }))
        } else if self.request.queue {
            Ok(Outcome::Queued(token, self.term))
        } else {
            self.remove().await.map(|_| Outcome::Attempt(Attempt::Busy))
        }
    }

    /// Gives the entry's token, if there is an entry.
    async fn extend(&mut self) -> Result<Option<u64>> {
        let extend = query_scalar(
            "UPDATE leasehold_entries SET expires_ms = ? WHERE owner = ? RETURNING token",
        );
        let extend = extend.bind(self.expires_ms()).bind(self.request.owner.to_string());
        Ok(extend.fetch_all(&mut *self.connection).await.map_err(failure)?.pop())
    }

    async fn insert(&mut self) -> Result<u64> {
        let next = query_scalar(
            "UPDATE leasehold_generation SET last_token = last_token + 1 RETURNING last_token",
        );
        let token: Option<u64> =
            next.fetch_all(&mut *self.connection).await.map_err(failure)?.pop();
        let token = token.ok_or_else(|| Error::unreadable("the table leasehold_generation"))?;
        let Request { keyspace, name, owner, mode, label, .. } = self.request;
        query("INSERT INTO leasehold_entries VALUES (?, ?, ?, ?, ?, ?, ?, 0)")
            .bind(keyspace.lock_prefix())
            .bind(name.as_str())
            .bind(signed(token))
            .bind(owner.to_string())
            .bind(mode.letter())
            .bind(&**label)
            .bind(self.expires_ms())
            .execute(&mut *self.connection)
            .await
            .map_err(failure)?;
        Ok(token)
    }

    async fn remove(&mut self) -> Result<bool> {
        let remove = query("DELETE FROM leasehold_entries WHERE owner = ?")
            .bind(self.request.owner.to_string());
        Ok(remove.execute(&mut *self.connection).await.map_err(failure)?.rows_affected() > 0)
    }
}
