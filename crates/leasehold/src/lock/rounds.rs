//! Beginning again when one lock is lost during the wait for another.

use crate::error::{Error, ErrorKind, Result};
use crate::lease::waiter::Waiter;
use crate::name::Name;

/// How often that may happen, with no outage to explain it, before it is reported.
const MAX_LOSSES: u32 = 5;

#[derive(Default)]
pub(super) struct Rounds {
    losses: u32,
}

impl Rounds {
    /// Gives the `error` of a round back, unless there is to be another.
    pub(super) async fn after(&mut self, error: Error, name: &Name, waiter: &Waiter) -> Result<()> {
        if error.kind() != ErrorKind::LeaseLost {
            return waiter.ride_out(name, &error).await;
        }
        waiter.note_waiting();
        self.losses = if waiter.take_outage() { 1 } else { self.losses + 1 };
        if self.losses < MAX_LOSSES { Ok(()) } else { Err(error) }
    }
}
