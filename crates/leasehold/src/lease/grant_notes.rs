//! How long a lock has been held.
//!
//! An entry tells when it was made, which is the time of its grant unless it had to wait. So a holder
//! that has waited makes a second entry, its *note*: a reader of the internal lock `NAME/granted`, whose
//! label has the holder's token and how long it had held by then. That needs nothing of the backend.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::acquire::{Leases, Settings};
use super::client::Client;
use super::guard::Guard;
use super::hold::Companion;
use super::waiter::Waiter;
use crate::contract::status::LockStatus;
use crate::error::Result;
use crate::fence::{Mode, Token};
use crate::name::Name;

const PART: &str = "granted";
/// A shorter wait is counted as held.
const SHORT_WAIT: Duration = Duration::from_millis(250);
/// A client that is granted locks more often notes only those that it keeps for this long.
const BUSY_PAUSE: Duration = Duration::from_secs(1);

impl Leases {
    /// [`Leases::acquire`], which leaves the note in the background after a long wait.
    pub(crate) async fn acquire_noted(
        self: &Arc<Self>,
        name: &Name,
        settings: &Settings,
        waiter: &Waiter,
    ) -> Result<Guard> {
        let asked_at = Instant::now();
        let guard = self.acquire(name, settings, waiter).await?;
        // A grant that was only slow gets none, or notes would double the load that has slowed it.
        if waiter.has_waited() && asked_at.elapsed() >= SHORT_WAIT {
            self.note_grant(&guard);
        }
        Ok(guard)
    }

    fn note_grant(self: &Arc<Self>, guard: &Guard) {
        let granted_at = Instant::now();
        let last = self.client.last_late_grant.lock().replace(granted_at);
        let is_busy = last.is_some_and(|last| granted_at - last < BUSY_PAUSE);
        let (leases, hold, ttl) = (Arc::clone(self), guard.hold(), guard.ttl());
        tokio::spawn(async move {
            let pause = if is_busy { BUSY_PAUSE } else { Duration::ZERO };
            if timeout(pause, hold.wait_for_end()).await.is_ok() {
                return;
            }
            let held_ms = granted_at.elapsed().as_millis();
            let settings = Settings {
                mode: Mode::Reader,
                ttl,
                max_hold: None,
                grace: Duration::ZERO,
                label: format!(
                    "{} {held_ms}",
                    subject(hold.fence.token(), hold.fence.name().slot_number())
                )
                .into(),
                is_metered: false,
                permits: None,
                kin: None,
            };
            let (name, once) =
                (hold.fence.name().with_part(PART), Waiter::new(Some(Duration::ZERO)));
            tokio::select! {
                biased;
                _ = hold.wait_for_end() => {}
                note = leases.acquire(&name, &settings, &once) => match note {
                    Ok(note) => hold.attach(note),
                    Err(error) => tracing::debug!(%error, "could not note the time of a grant"),
                },
            }
        });
    }
}

/// Two slots of a semaphore can have the same token.
fn subject(token: Token, permit: Option<u32>) -> String {
    permit.map_or_else(|| token.to_string(), |permit| format!("{token}/{permit}"))
}

/// Turns the ages of the entries of `lock` into the times for which they have held it.
pub(crate) async fn discount_waits(client: &Client, mut lock: LockStatus) -> Result<LockStatus> {
    if lock.holders.iter().all(|holder| holder.held < Some(SHORT_WAIT)) {
        return Ok(lock);
    }
    let notes = client.status(&lock.name.with_part(PART)).await?;
    for note in notes.into_iter().flat_map(|notes| notes.holders) {
        let Some((noted, held_ms)) = note.label.as_ref().and_then(|it| it.split_once(' ')) else {
            continue;
        };
        let held = held_ms.parse().ok().map(Duration::from_millis).zip(note.held);
        for holder in &mut lock.holders {
            if holder.token.is_some_and(|token| subject(token, holder.permit) == noted) {
                holder.held = held.map(|(before, since)| before.saturating_add(since));
            }
        }
    }
    Ok(lock)
}
