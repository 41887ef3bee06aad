//! Tells a person at a terminal whom the command waits for.

use std::convert::Infallible;
use std::io::{IsTerminal, stderr};
use std::time::Duration;

use leasehold::{LockStatus, Locks, Name};
use tokio::time::sleep;

use crate::{listing, output};

/// Most locks are free, and are had by then.
const QUIET_FOR: Duration = Duration::from_millis(300);
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(1);
const HOLDERS_NAMED: usize = 3;

/// Says it once, and never ends.
pub(super) async fn tell_of_the_wait(locks: &Locks, name: &Name, own_label: &str) -> Infallible {
    if stderr().is_terminal() {
        sleep(QUIET_FOR).await;
        loop {
            match locks.status(name.as_str()).await {
                Ok(Some(lock)) if is_waiting(&lock, own_label) => {
                    break output::say(describe(&lock));
                }
                _ => sleep(LOOK_AGAIN_AFTER).await,
            }
        }
    }
    std::future::pending().await
}

/// Not if it has the lock, and is claiming a slow store.
fn is_waiting(lock: &LockStatus, own_label: &str) -> bool {
    let is_another = |label: Option<&str>| label != Some(own_label);
    lock.waiter_labels.iter().any(|label| label == own_label)
        || (lock.waiters > 0
            && lock.holders.iter().all(|holder| is_another(holder.label.as_deref())))
}

fn describe(lock: &LockStatus) -> String {
    let mut holders = Vec::from_iter(lock.holders.iter().take(HOLDERS_NAMED).map(|holder| {
        let held = holder.held.map(|held| format!(" for {}", listing::span(held)));
        listing::holder(holder) + &held.unwrap_or_default()
    }));
    if let more @ 1.. = lock.holders.len().saturating_sub(HOLDERS_NAMED) {
        holders.push(format!("{more} more"));
    }
    let held_by = if holders.is_empty() {
        String::new()
    } else {
        format!(", held by {}", holders.join(" and "))
    };
    format!("waiting for {:?}{held_by}; waiters: {}", lock.name, lock.waiters)
}
