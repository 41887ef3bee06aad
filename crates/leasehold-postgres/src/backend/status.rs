//! Who holds and waits.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{BatchSender, KeyRange, Keyspace, count_holders, subject_of};
use leasehold::{Holder, LockStatus, Mode, Name, Result};

use super::BY_INDEX;
use super::changes::token;
use crate::database::Database;
use crate::literal::{text, texts};
use crate::reads::{unreadable, within};

const IS_LIVE: &str = "expires_at > statement_timestamp()";

/// An entry's name, token, owner, whether it is a writer's, label, time left and age, and how long
/// its queue is.
type Row = (String, i64, String, bool, String, i64, i64, i64);

pub(super) struct Statuses(pub(super) Arc<Database>);

impl BatchSender for Statuses {
    type Call = (Keyspace, Name);
    type Reply = Option<LockStatus>;

    const MAX_CALLS: usize = 256;
    const MAX_IN_FLIGHT: usize = 1;
    const MAY_MIX_TIMEOUTS: bool = false;

    fn fits(batch: &[Self::Call], (keyspace, _): &Self::Call) -> bool {
        batch.first().is_none_or(|(first, _)| first == keyspace)
    }

    fn subject((_, name): &Self::Call) -> Option<u64> {
        Some(subject_of(name))
    }

    async fn send(
        &self,
        locks: Vec<Self::Call>,
        timeout: Duration,
    ) -> Result<Vec<Result<Self::Reply>>> {
        let Some((keyspace, _)) = locks.first() else { return Ok(Vec::new()) };
        let names = texts(locks.iter().map(|(_, name)| name.as_str()));
        let names = format!("SELECT DISTINCT unnest({names}) COLLATE \"C\" AS name");
        let found = statuses(&self.0, keyspace, &names, timeout).await?;
        let found: HashMap<_, _> = found.iter().map(|lock| (&lock.name, lock)).collect();
        Ok(locks.iter().map(|(_, name)| Ok(found.get(name).copied().cloned())).collect())
    }
}

pub(super) async fn list(
    database: &Database,
    keyspace: &Keyspace,
    range: &KeyRange,
    timeout: Duration,
) -> Result<Vec<LockStatus>> {
    let names = format!(
        "SELECT DISTINCT name FROM leasehold.leases WHERE prefix = {} AND {IS_LIVE} AND {}",
        text(keyspace.lock_prefix()),
        within("name", range)
    );
    statuses(database, keyspace, &names, timeout).await
}

/// Of those that the query `names` gives, in order. An expiry may have let waiters in that are not yet
/// stored as holders, so this goes by the modes.
async fn statuses(
    database: &Database,
    keyspace: &Keyspace,
    names: &str,
    timeout: Duration,
) -> Result<Vec<LockStatus>> {
    let sql = format!(
        "{BY_INDEX}SELECT name, token, replace(owner::text, '-', ''), is_writer, label, \
            ceil(date_part('epoch', expires_at - statement_timestamp()) * 1000)::bigint, \
            greatest(date_part('epoch', statement_timestamp() - joined_at) * 1000, 0)::bigint, entries \
         FROM ({names}) names (wanted), LATERAL ( \
            SELECT *, count(*) FILTER (WHERE is_behind) OVER (ORDER BY token) AS place FROM ( \
                SELECT *, count(*) OVER () AS entries, \
                    bool_or(is_writer) OVER (ORDER BY token) AND token > min(token) OVER () AS is_behind \
                FROM leasehold.leases WHERE prefix = {} AND name = wanted AND {IS_LIVE}) live) queue \
         WHERE place <= {} ORDER BY name, token",
        text(keyspace.lock_prefix()),
        LockStatus::MAX_WAITER_LABELS
    );
    let rows: Vec<Row> = database.query(&sql, timeout).await?;
    rows.chunk_by(|one, next| one.0 == next.0).map(status).collect()
}

fn status(queue: &[Row]) -> Result<LockStatus> {
    let (name, .., entries) = queue.first().ok_or_else(unreadable)?;
    let (holders, waiters) = queue.split_at(count_holders(queue.iter().map(mode)));
    let waiting = usize::try_from(*entries).unwrap_or(0).saturating_sub(holders.len());
    let holders = holders.iter().map(holder).collect::<Result<_>>()?;
    let labels = waiters.iter().map(|(_, _, _, _, label, ..)| label);
    Ok(LockStatus::new(Name::from_stored(name)?, holders, waiting).with_waiter_labels(labels))
}

fn mode((_, _, _, is_writer, ..): &Row) -> Mode {
    if *is_writer { Mode::Writer } else { Mode::Reader }
}

fn holder(row @ (_, granted, owner, _, label, left_ms, age_ms, _): &Row) -> Result<Holder> {
    let [left, age] = [left_ms, age_ms].map(|ms| Duration::from_millis(ms.unsigned_abs()));
    let holder = Holder::new(mode(row), token(Some(*granted))?, label, left);
    Ok(holder.owned_by(owner.parse().map_err(|_| unreadable())?).aged(age))
}
