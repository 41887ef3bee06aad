//! Reading and writing a lock's data, the same way on every store.

pub(crate) mod batch;
pub(crate) mod fenced;
pub(crate) mod fenced_all;
pub(crate) mod reads;
mod receipts;
mod transactions;
pub(crate) mod unfenced;
mod writer;
