//! One plain lease: acquiring, renewing and releasing it, the same way on every backend.

pub(crate) mod acquire;
pub(crate) mod client;
pub(crate) mod entry;
pub(crate) mod guard;
mod hold;
mod renewer;
pub(crate) mod token_floor;
