//! Where the members of a semaphore stand. These only read, so they never wait for the file.

use std::collections::HashSet;
use std::time::Duration;

use leasehold::Result;
use leasehold::adapter::{Request, Turn};
use sqlx::{SqliteConnection, query_as, query_scalar};

use super::queues::Queues;
use crate::errors::failure;

impl Queues {
    pub(super) async fn turn(&self, member: &Request, timeout: Duration) -> Result<Turn> {
        let (mut reader, now_ms) = (self.reader(timeout).await?, self.now_ms()?);
        let counts = query_as(
            "SELECT count(ahead.token), count(ahead.token) FILTER (WHERE ahead.label <> own.label) \
             FROM leasehold_entries own LEFT JOIN leasehold_entries ahead \
             ON (ahead.prefix, ahead.name) = (own.prefix, own.name) AND ahead.token < own.token \
             AND ahead.expires_ms > ? WHERE own.owner = ? GROUP BY own.token",
        );
        let counts = counts.bind(now_ms).bind(member.owner.to_string());
        let counts: Option<(u32, u32)> =
            counts.fetch_optional(&mut *reader).await.map_err(failure)?;
        match counts.zip(member.permits) {
            Some(((ahead, 0), permits)) if ahead >= permits => Ok(Turn::Wait { recheck: None }),
            Some(((_, 0), permits)) => {
                Ok(Turn::among_free(permits, &taken_slots(&mut reader, member, now_ms).await?))
            }
            _ => Ok(Turn::Unknown),
        }
    }

    /// The highest token whose turn has come in the semaphore of `member`.
    pub(super) async fn last_in_turn(&self, member: &Request, timeout: Duration) -> Result<u64> {
        let mut reader = self.reader(timeout).await?;
        let last = query_scalar(
            "SELECT token FROM leasehold_entries WHERE (prefix, name) = (?, ?) AND expires_ms > ? \
             ORDER BY token LIMIT 1 OFFSET ? - 1",
        );
        let last = last.bind(member.keyspace.lock_prefix()).bind(member.name.as_str());
        let last = last.bind(self.now_ms()?).bind(member.permits).fetch_optional(&mut *reader);
        Ok(last.await.map_err(failure)?.unwrap_or(u64::MAX))
    }
}

async fn taken_slots(
    reader: &mut SqliteConnection,
    member: &Request,
    now_ms: i64,
) -> Result<HashSet<u32>> {
    // `:` is the character after `9`.
    let numbers = query_scalar(
        "SELECT coalesce(group_concat(substr(name, length(?2))), '') FROM leasehold_entries \
         WHERE prefix = ?1 AND name >= ?2 AND name < rtrim(?2, '0') || ':' AND expires_ms > ?3",
    );
    let first_slot = member.name.slot(0);
    let numbers = numbers.bind(member.keyspace.lock_prefix()).bind(first_slot.as_str());
    let numbers: String = numbers.bind(now_ms).fetch_one(reader).await.map_err(failure)?;
    Ok(numbers.split(',').filter_map(|number| number.parse().ok()).collect())
}
