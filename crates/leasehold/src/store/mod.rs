//! Reading and writing a lock's data, the same way on every store.
//!
//! A write waits in the [`write_queue`] until the [`writer`] sends it, with others, as one
//! [`commit`]. The [`line`](mod@line) makes that take effect at most once.

pub(crate) mod batch;
mod commit;
pub(crate) mod fenced;
pub(crate) mod fenced_all;
mod line;
mod link;
mod reader;
pub(crate) mod reads;
mod receipts;
mod transactions;
pub(crate) mod unfenced;
mod write_queue;
mod writer;
