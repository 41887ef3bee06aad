//! One plain lease: acquiring, renewing and releasing it, the same way on every backend.

pub(crate) mod acquire;
mod cleanup;
pub(crate) mod client;
mod departures;
pub(crate) mod entry;
pub(crate) mod grant_notes;
pub(crate) mod guard;
mod hold;
pub(crate) mod hosted;
pub(crate) mod own_thread;
mod renewer;
pub(crate) mod token_floor;
pub(crate) mod waiter;
