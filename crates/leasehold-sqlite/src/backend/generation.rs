//! The file's one row about itself: its last token, its count of changes and its clock.
//!
//! Expiry times count on one clock: that of a process that found no entry in the file. A container
//! may have a boot id or a time namespace of its own, so another id does not prove a reboot.

use std::path::Path;
use std::time::Duration;

use leasehold::{Error, Result};
use sqlx::{SqliteConnection, query, query_as, query_scalar, raw_sql};

use super::byte_locks::is_open_elsewhere;
use super::clock::Clock;
use super::presence::Presence;
use crate::database::signed;
use crate::errors::failure;

/// No lease has more time left.
const LONGEST_LEASE_MS: i64 = 24 * 60 * 60 * 1000;
/// An entry under another boot id may be an earlier release's, which shows no presence. If it
/// expires this soon and its process may still run, it is left to do so.
const WAITED_OUT_MS: i64 = 10 * 60 * 1000;

pub(super) struct Generation {
    pub(super) last_token: Result<u64>,
    /// How many transactions have granted or extended a lease. Earlier releases do not count theirs.
    pub(super) changes: i64,
    clock: Clock,
    /// An earlier release made the file, without the count and the clock's offset.
    lacks_columns: bool,
}

/// The time on the file's clock. An entry is live if it expires after `now` and by `horizon_ms`.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub(super) now: Duration,
    /// Entries beyond it are from before a reboot.
    pub(super) horizon_ms: i64,
    pub(super) offset_ms: i64,
}

impl Generation {
    /// If the row is gone, no token can be given, and the clock is taken to be our `own`.
    pub(super) async fn load(connection: &mut SqliteConnection, own: &Clock) -> Result<Self> {
        let all = "SELECT last_token, boot_id, offset_ms, changes FROM leasehold_generation";
        let first = "SELECT last_token, boot_id, 0, 0 FROM leasehold_generation";
        let (row, lacks_columns): (Option<(i64, String, i64, i64)>, _) =
            match query_as(all).fetch_optional(&mut *connection).await {
                Err(error) if error.to_string().contains("no such column") => {
                    (query_as(first).fetch_optional(connection).await.map_err(failure)?, true)
                }
                row => (row.map_err(failure)?, false),
            };
        let (last_token, boot_id, offset_ms, changes) =
            row.unwrap_or_else(|| (-1, own.boot_id.clone(), own.offset_ms, 0));
        let last_token = u64::try_from(last_token)
            .map_err(|_| Error::unreadable("the table leasehold_generation"));
        // It becomes part of a byte's position.
        let changes = changes.clamp(0, i64::MAX / 4);
        Ok(Self { last_token, changes, clock: Clock { boot_id, offset_ms }, lacks_columns })
    }

    pub(super) async fn read_clock(
        &self,
        connection: &mut SqliteConnection,
        own: &Clock,
        presence: &Presence,
        path: &Path,
    ) -> Result<Reading> {
        let reading = |offset_ms, horizon_ms| {
            own.now_at(offset_ms).map(|now| Reading { now, horizon_ms, offset_ms })
        };
        let (stored_ms, same_boot) = (self.clock.offset_ms, self.clock.boot_id == own.boot_id);
        if (self.clock == *own && stored_ms == 0) || presence.has_anyone() {
            return reading(stored_ms, i64::MAX);
        }
        // An earlier release records no offset. Its entries show on which clock they are live.
        let recorded = Some(stored_ms).filter(|stored_ms| *stored_ms != 0);
        for offset_ms in recorded.into_iter().chain([own.offset_ms, 0]) {
            let now_ms = signed(own.now_at(offset_ms)?.as_millis());
            let soon_ms =
                now_ms.saturating_add(if same_boot { LONGEST_LEASE_MS } else { WAITED_OUT_MS });
            let live = query_scalar(
                "SELECT EXISTS (SELECT 1 FROM leasehold_entries WHERE expires_ms > ? AND expires_ms <= ?)",
            );
            let live = live.bind(now_ms).bind(soon_ms).fetch_one(&mut *connection);
            if live.await.map_err(failure)? && is_open_elsewhere(path) {
                return reading(offset_ms, if same_boot { i64::MAX } else { soon_ms });
            }
        }
        reading(stored_ms, if same_boot { i64::MAX } else { i64::MIN })
    }

    /// Deletes the entries that are not live. If none is left, the file takes our `own` clock.
    pub(super) async fn expire(
        &self,
        transaction: &mut SqliteConnection,
        own: &Clock,
        reading: Reading,
    ) -> Result<Reading> {
        if self.lacks_columns {
            let add = raw_sql(
                "ALTER TABLE leasehold_generation ADD offset_ms INTEGER NOT NULL DEFAULT 0; \
                 ALTER TABLE leasehold_generation ADD changes INTEGER NOT NULL DEFAULT 0",
            );
            add.execute(&mut *transaction).await.map_err(failure)?;
        }
        let expire = query("DELETE FROM leasehold_entries WHERE expires_ms <= ?");
        let expire = expire.bind(signed(reading.now.as_millis()));
        expire.execute(&mut *transaction).await.map_err(failure)?;
        if self.clock == *own && reading.offset_ms == own.offset_ms {
            return Ok(reading);
        }
        let reboot = query("DELETE FROM leasehold_entries WHERE expires_ms > ?");
        reboot.bind(reading.horizon_ms).execute(&mut *transaction).await.map_err(failure)?;
        let any = query_scalar("SELECT EXISTS (SELECT 1 FROM leasehold_entries)");
        let (boot_id, offset_ms) = if any.fetch_one(&mut *transaction).await.map_err(failure)? {
            (&self.clock.boot_id, reading.offset_ms)
        } else {
            (&own.boot_id, own.offset_ms)
        };
        let save = query("UPDATE leasehold_generation SET boot_id = ?, offset_ms = ?");
        save.bind(boot_id).bind(offset_ms).execute(transaction).await.map_err(failure)?;
        Ok(Reading { now: own.now_at(offset_ms)?, horizon_ms: i64::MAX, offset_ms })
    }
}
