//! The contract tests that every leasehold backend and store must pass.
//!
//! Each macro expands to plain `#[test]` functions, so give each call a module of its own:
//!
//! ```
//! mod backend {
//!     leasehold_conformance::backend_tests!(async { leasehold::MemoryBackend::new() });
//! }
//!
//! mod store {
//!     leasehold_conformance::store_tests!(async { leasehold::MemoryStore::new() });
//! }
//!
//! mod together {
//!     use leasehold::{MemoryBackend, MemoryStore};
//!     leasehold_conformance::takeover_test!(async { (MemoryBackend::new(), MemoryStore::new()) });
//! }
//! # fn main() {}
//! ```
//!
//! Every test has its own tokio runtime and a random namespace, so all can share one server. Use
//! one that you can throw away: the tests leave data behind and raise token floors.
//!
//! They run in real time, with leases of 2 s or more, and break no connection. An adapter that
//! talks to a server must also meet the contract in [`connection`].
//!
//! To test your own code against failing requests, see [`fault`].

// This crate is test code, which fails by panicking.
#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod awkward;
#[doc(hidden)]
pub mod backend;
mod cases;
pub mod connection;
pub mod fault;
#[doc(hidden)]
pub mod pair;
pub mod proxy;
#[doc(hidden)]
pub mod run;
#[cfg(test)]
mod self_test;
#[doc(hidden)]
pub mod store;
mod support;
#[doc(hidden)]
pub mod task;
