//! What the members of a semaphore tell of it.

use tokio::time::{Instant, sleep};

use super::slots::statuses;
use super::{MAX_PERMITS, RECHECK};
use crate::contract::status::{Holder, LockStatus};
use crate::error::{Error, Result};
use crate::lease::client::Client;
use crate::lease::guard::Guard;
use crate::name::INTERNAL;

pub(super) fn label(permits: u32) -> String {
    format!("{INTERNAL}{permits}")
}

/// The number of permits that `holder` asked for, if it is a member.
fn permits_of(holder: &Holder) -> Option<u32> {
    let permits = holder.label.as_ref()?.strip_prefix(INTERNAL)?.parse().ok();
    permits.filter(|permits| *permits <= MAX_PERMITS)
}

/// The first member's number counts. A later one with another number is about to leave, and is waited for.
pub(super) async fn agree(client: &Client, member: &Guard, ours: u32) -> Result<()> {
    let (name, deadline) = (member.name(), Instant::now() + client.timeout);
    loop {
        let members = client.status(name).await?.map(|lock| lock.holders).unwrap_or_default();
        let earlier = members
            .iter()
            .filter(|other| other.token < Some(member.token()))
            .filter_map(permits_of);
        match earlier.enumerate().find(|(_, theirs)| *theirs != ours) {
            None => return Ok(()),
            Some((1.., _)) if Instant::now() < deadline => sleep(RECHECK).await,
            Some((_, theirs)) => {
                return Err(Error::invalid(format!(
                    "{name:?} is in use with {theirs} permits, not {ours}: use one number everywhere"
                )));
            }
        }
    }
}

/// Shows the holders of slots in place of the members, and counts the other members as waiters.
pub(crate) async fn unfold(client: &Client, mut lock: LockStatus) -> Result<LockStatus> {
    lock.waiter_labels.retain(|label| !label.starts_with(INTERNAL));
    let Some(permits) = lock.holders.iter().find_map(permits_of) else { return Ok(lock) };
    let entries = lock.holders.len() + lock.waiters;
    lock.holders.retain(|holder| permits_of(holder).is_none());
    for (number, slot) in (0..).zip(statuses(client, &lock.name, permits).await?) {
        let holders = slot.into_iter().flat_map(|slot| slot.holders);
        lock.holders.extend(holders.map(|holder| Holder { permit: Some(number), ..holder }));
    }
    lock.holders.sort_by_key(|holder| holder.token);
    lock.waiters = entries.saturating_sub(lock.holders.len());
    Ok(lock)
}
