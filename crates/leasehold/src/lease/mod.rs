//! Leases: acquiring, keeping and releasing them, the same way on every backend.

pub(crate) mod acquire;
mod client;
pub(crate) mod election;
mod entry;
pub(crate) mod floor;
pub(crate) mod guard;
mod hold;
mod keeper;
pub(crate) mod locks;
mod overtake;
mod permits;
pub(crate) mod revoke;
pub(crate) mod several;
pub(crate) mod status;
pub(crate) mod timing;
