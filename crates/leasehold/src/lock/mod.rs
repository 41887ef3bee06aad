//! The kinds of lock, each made of plain leases.

pub(crate) mod election;
pub(crate) mod locks;
pub(crate) mod markers;
pub(crate) mod multi;
pub(crate) mod request;
pub(crate) mod revoke;
mod semaphore;

/// How often one lock may be lost during the wait for another before that is reported.
const MAX_ROUNDS: u32 = 5;
