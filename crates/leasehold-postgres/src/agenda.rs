//! The agenda: the keys of the empty name in `leasehold.data`, so that it needs no table and no grant.

use std::time::Duration;

use leasehold::adapter::{KeyRange, Move};
use leasehold::{Batch, Namespace, Result};

use crate::database::Database;
use crate::literal::{text, texts};
use crate::reads::within;

fn is_agenda(namespace: &Namespace) -> String {
    format!("namespace = {} AND name = ''", text(namespace.as_str()))
}

/// Leaves out an entry that another transaction is moving or adding, so that no two wait for each other.
fn delete(namespace: &Namespace, entries: &str, condition: &str) -> String {
    format!(
        "DELETE FROM leasehold.data WHERE ctid = ANY (ARRAY(SELECT locked.ctid FROM unnest({entries}) AS e (entry), \
            LATERAL (SELECT ctid FROM leasehold.data WHERE {} AND key = entry FOR UPDATE SKIP LOCKED) locked \
            WHERE {condition})) RETURNING key",
        is_agenda(namespace)
    )
}

/// More parts of a `WITH`, which change the agenda as `batch` says if `is_applied` holds.
pub(crate) fn changes(namespace: &Namespace, batch: &Batch, is_applied: &str) -> String {
    let entries = |is_added: bool| batch.agenda().filter(move |it| it.1 == is_added).map(|it| it.0);
    let mut parts = String::new();
    if entries(false).next().is_some() {
        let delete = delete(namespace, &texts(entries(false)), is_applied);
        parts += &format!(", unscheduled AS ({delete})");
    }
    if entries(true).next().is_some() {
        // The update locks an entry that is there. Otherwise a worker could take it, and look too early.
        parts += &format!(
            ", scheduled AS (INSERT INTO leasehold.data SELECT {}, '', entry, 0, '' FROM unnest({}) AS entry \
                WHERE {is_applied} ON CONFLICT (namespace, name, key) DO UPDATE SET version = 0)",
            text(namespace.as_str()),
            texts(entries(true)),
        );
    }
    parts
}

pub(crate) async fn list(
    database: &Database,
    namespace: &Namespace,
    range: &KeyRange,
    timeout: Duration,
) -> Result<Vec<String>> {
    let sql = format!(
        "SELECT ARRAY(SELECT key FROM leasehold.data WHERE {} AND {})",
        is_agenda(namespace),
        within("key", range)
    );
    Ok(database.query::<(Vec<String>,)>(&sql, timeout).await?.pop().unwrap_or_default().0)
}

pub(crate) async fn reschedule(
    database: &Database,
    namespace: &Namespace,
    moves: &[Move],
    timeout: Duration,
) -> Result<Vec<bool>> {
    let old = texts(moves.iter().map(|it| it.from.as_deref().unwrap_or_default()));
    let new = texts(moves.iter().map(|it| it.to.as_deref().unwrap_or_default()));
    // A move that a crash undoes is simply made again.
    let sql = format!(
        "SET LOCAL synchronous_commit = off; WITH removed AS ({}), \
            added AS (INSERT INTO leasehold.data SELECT {}, '', added_entry, 0, '' \
                FROM unnest({old}, {new}) AS m (removed_entry, added_entry) \
                WHERE added_entry <> '' AND (removed_entry = '' OR removed_entry IN (SELECT key FROM removed)) \
                ORDER BY added_entry ON CONFLICT DO NOTHING) \
         SELECT ARRAY(SELECT key FROM removed)",
        delete(namespace, &old, "true"),
        text(namespace.as_str()),
    );
    let (removed,): (Vec<String>,) = database.query(&sql, timeout).await?.pop().unwrap_or_default();
    Ok(moves.iter().map(|it| it.from.as_ref().is_none_or(|old| removed.contains(old))).collect())
}
