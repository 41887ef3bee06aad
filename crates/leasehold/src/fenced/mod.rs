//! Reading and writing a lock's data, the same way on every store.
//!
//! A write waits in the [`write_queue`] until the [`writer`] sends it, with others, as one
//! [`commit`]. The [`line`](mod@line) makes that take effect at most once.

pub(crate) mod access;
mod backlog;
mod claim;
mod commit;
pub(crate) mod handle;
mod line;
mod link;
pub(crate) mod multi;
mod overtake;
mod reader;
pub(crate) mod reads;
mod receipts;
pub(crate) mod revoke;
pub(crate) mod slow_link;
mod transactions;
pub(crate) mod unfenced;
mod update;
mod write_queue;
mod writer;
