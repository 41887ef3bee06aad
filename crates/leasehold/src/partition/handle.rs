//! What a partition's handler is given.

use tokio_util::sync::CancellationToken;

use crate::lease::guard::Guard;

/// One partition, for as long as this worker holds it. See [`Locks::partitions`](crate::Locks::partitions).
#[derive(Clone, Debug)]
pub struct Partition {
    pub(super) number: u32,
    pub(super) guard: Guard,
    pub(super) stop: CancellationToken,
}

impl Partition {
    /// From 0 to one below the number of partitions.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// The guard of the lock `NAME/partition/NUMBER`. [Claim](Guard::claim) a store with it.
    pub fn guard(&self) -> &Guard {
        &self.guard
    }

    /// Whether the handler is to finish what it is doing, and return.
    pub fn is_stopping(&self) -> bool {
        self.stop.is_cancelled() || self.guard.is_asked_to_stop()
    }

    /// Waits until the partition is to be handed over, the worker shuts down, or an operator
    /// [asks](crate::Locks::ask_to_stop). The handler then has the [grace](crate::Partitions::grace) to return.
    ///
    /// # Cancel safety
    /// Dropping the future has no effect.
    pub async fn stopping(&self) {
        self.stop.run_until_cancelled(self.guard.asked_to_stop()).await;
    }
}
