//! Loads and saves the entries of queues.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use leasehold::adapter::{Queue, QueueEntry};
use leasehold::{Error, Mode, Name, Owner, Result, Token};
use sqlx::query::Query;
use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{FromRow, Row, Sqlite, SqliteConnection, query};

use super::generation::Reading;
use crate::database::signed;
use crate::errors::failure;

/// `?1`, `?2` and `?3` are the prefix, the name and an owner.
macro_rules! select_where {
    ($condition:literal) => {
        query(concat!(
            "SELECT owner, mode, token, label, expires_ms, waiting FROM leasehold_entries \
             WHERE (prefix, name) = (?1, ?2) AND ",
            $condition
        ))
    };
}

type Select = Query<'static, Sqlite, SqliteArguments>;

/// Rows that have been fetched. Reading them is apart, since a damaged one leaves the transaction sound.
#[derive(Default)]
pub(super) struct Loaded(Vec<SqliteRow>);

impl Loaded {
    pub(super) fn highest_token(&self) -> u64 {
        self.0.iter().filter_map(|row| row.try_get("token").ok()).max().unwrap_or(0)
    }

    /// For the rows of [`Rows::load_own`].
    pub(super) fn is_asked_to_stop(&self) -> bool {
        self.0.iter().any(|row| matches!(row.try_get("waiting"), Ok(2)))
    }

    pub(super) fn queue(self) -> Result<Queue<Duration>> {
        self.0.iter().map(entry).collect::<Result<_>>().map(Queue::new)
    }
}

/// The live entries of each name from the first of `names` to the last.
pub(super) async fn load_live(
    connection: &mut SqliteConnection,
    prefix: &str,
    names: RangeInclusive<&Name>,
    reading: Reading,
) -> Result<BTreeMap<String, Loaded>> {
    let select = query(
        "SELECT owner, mode, token, label, expires_ms, name FROM leasehold_entries \
         WHERE prefix = ? AND name BETWEEN ? AND ? AND expires_ms > ? AND expires_ms <= ?",
    );
    let select = select.bind(prefix).bind(names.start().as_str()).bind(names.end().as_str());
    let select = select.bind(signed(reading.now.as_millis())).bind(reading.horizon_ms);
    let mut queues = BTreeMap::<String, Loaded>::new();
    for row in select.fetch_all(connection).await.map_err(failure)? {
        queues.entry(row.try_get("name").map_err(failure)?).or_default().0.push(row);
    }
    Ok(queues)
}

pub(super) struct Rows<'a> {
    connection: &'a mut SqliteConnection,
    prefix: &'a str,
    name: &'a Name,
}

impl<'a> Rows<'a> {
    pub(super) fn of(
        connection: &'a mut SqliteConnection,
        prefix: &'a str,
        name: &'a Name,
    ) -> Self {
        Self { connection, prefix, name }
    }

    /// The entry of `owner` alone, which is all that a renewal or a release needs.
    pub(super) async fn load_own(&mut self, owner: Owner) -> Result<Loaded> {
        self.load(select_where!("owner = ?3"), owner).await
    }

    /// The entry of `owner`, the first one, the first writer's and the last, which decide an acquire
    /// if all entries are live. With the whole queue, a crowd's cost would grow with its square.
    pub(super) async fn load_deciding(&mut self, owner: Owner) -> Result<Loaded> {
        let select = select_where!(
            "token IN (\
             (SELECT token FROM leasehold_entries WHERE owner = ?3), \
             (SELECT min(token) FROM leasehold_entries WHERE (prefix, name) = (?1, ?2)), \
             (SELECT max(token) FROM leasehold_entries WHERE (prefix, name) = (?1, ?2)), \
             (SELECT min(token) FROM leasehold_entries WHERE (prefix, name, mode) = (?1, ?2, 'w')))"
        );
        self.load(select, owner).await
    }

    async fn load(&mut self, select: Select, owner: Owner) -> Result<Loaded> {
        let select = select.bind(self.prefix).bind(self.name.as_str()).bind(owner.to_string());
        select.fetch_all(&mut *self.connection).await.map(Loaded).map_err(failure)
    }

    /// Adds `entry`, or extends it. `is_waiting` says whether its owner is told to wait.
    pub(super) async fn save(
        &mut self,
        entry: &QueueEntry<Duration>,
        is_waiting: bool,
    ) -> Result<()> {
        let save = query(
            "INSERT INTO leasehold_entries VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (owner) \
             DO UPDATE SET expires_ms = excluded.expires_ms, waiting = iif(waiting = 2, 2, excluded.waiting)",
        );
        save.bind(self.prefix)
            .bind(self.name.as_str())
            .bind(signed(entry.token.get()))
            .bind(entry.owner.to_string())
            .bind(entry.mode.letter())
            .bind(&*entry.label)
            .bind(signed(entry.expires.as_millis()))
            .bind(is_waiting)
            .execute(&mut *self.connection)
            .await
            .map(drop)
            .map_err(failure)
    }

    pub(super) async fn ask_to_stop(&mut self, token: Token) -> Result<()> {
        let ask = query(
            "UPDATE leasehold_entries SET waiting = 2 WHERE (prefix, name, token) = (?, ?, ?)",
        );
        let ask = ask.bind(self.prefix).bind(self.name.as_str()).bind(signed(token.get()));
        ask.execute(&mut *self.connection).await.map(drop).map_err(failure)
    }

    pub(super) async fn delete(&mut self, token: Token) -> Result<()> {
        let delete = query("DELETE FROM leasehold_entries WHERE (prefix, name, token) = (?, ?, ?)");
        let delete = delete.bind(self.prefix).bind(self.name.as_str()).bind(signed(token.get()));
        delete.execute(&mut *self.connection).await.map(drop).map_err(failure)
    }
}

fn entry(row: &SqliteRow) -> Result<QueueEntry<Duration>> {
    let (owner, mode, token, label, expires_ms) =
        <(String, String, u64, String, u64)>::from_row(row).map_err(failure)?;
    Ok(QueueEntry::new(
        // An entry that is nobody's still counts, until it expires or is revoked.
        owner.parse().unwrap_or_else(|_| Owner::random()),
        Mode::from_letter(&mode).ok_or_else(|| Error::unreadable("a holder's mode"))?,
        Token::from_stored(token)?,
        label.into(),
        Duration::from_millis(expires_ms),
    ))
}
