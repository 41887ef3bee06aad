//! Granting permits one at a time, with nothing but plain locks.
//!
//! Callers line up at a *queue lock*, and only the first looks for a slot. Clients of 0.1.0 always do.

use futures_util::future::select_all;
use tokio::time::{Instant, sleep, sleep_until};

use super::RECHECK;
use super::slots::Slots;
use crate::error::{Error, Result};
use crate::lease::acquire::{Settings, busy};
use crate::lease::guard::Guard;
use crate::lease::waiter::Waiter;

/// The part of its name, as backends have it.
const QUEUE_LOCK: &str = "gate";

/// `guess` is the slot to try first. By default a random one.
pub(super) async fn take_permit(
    slots: &Slots<'_>,
    guess: Option<u32>,
    waiter: &Waiter,
) -> Result<Guard> {
    let name = slots.name.with_part(QUEUE_LOCK);
    let settings = Settings { max_hold: None, is_metered: false, ..slots.settings.clone() };
    let patient = Waiter::new(None);
    let queue_lock = tokio::select! {
        biased;
        taken = slots.leases.acquire(&name, &settings, &patient) => taken?,
        error = full_after_wait(slots, waiter.deadline) => return Err(error),
    };
    let permit = take_slot(slots, guess, waiter).await;
    queue_lock.let_go().await;
    permit
}

/// A taken queue lock is not yet "busy": those ahead may all find a slot, and leave one for this caller.
async fn full_after_wait(slots: &Slots<'_>, deadline: Option<Instant>) -> Error {
    let Some(deadline) = deadline else { return std::future::pending().await };
    sleep_until(deadline).await;
    loop {
        sleep(RECHECK).await;
        match slots.free().await {
            Ok(free) if !free.is_empty() && deadline.elapsed() < slots.leases.client.timeout => {}
            Ok(_) => return busy(slots.name),
            Err(error) => return error,
        }
    }
}

async fn take_slot(slots: &Slots<'_>, guess: Option<u32>, waiter: &Waiter) -> Result<Guard> {
    // One guess usually saves looking at them all.
    let guess = guess.unwrap_or_else(crate::random::random) % slots.permits.max(1);
    if let Some(permit) = slots.try_one(guess).await? {
        return Ok(permit);
    }
    if let Some(permit) = slots.try_all().await? {
        return Ok(permit);
    }
    if waiter.is_overdue() {
        return Err(busy(slots.name));
    }
    select_all((0..slots.permits).map(|number| Box::pin(slots.acquire(number, waiter)))).await.0
}
