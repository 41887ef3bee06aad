//! The kinds of lock, each made of plain leases.

pub(crate) mod election;
pub(crate) mod locks;
pub(crate) mod markers;
pub(crate) mod multi;
pub(crate) mod request;
pub(crate) mod revoke;
mod rounds;
mod semaphore;
