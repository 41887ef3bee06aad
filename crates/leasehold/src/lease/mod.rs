//! Leases: acquiring, keeping and releasing them, the same way on every backend.

pub(crate) mod acquire;
mod client;
mod entry;
pub(crate) mod guard;
mod hold;
mod keeper;
pub(crate) mod locks;
pub(crate) mod status;
pub(crate) mod timing;
