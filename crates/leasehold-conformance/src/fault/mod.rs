//! Makes the requests of any backend or store fail on demand.
//!
//! A request that fails as [`Unavailable`](leasehold::ErrorKind::Unavailable) was not applied. One
//! that fails as [`Indeterminate`](leasehold::ErrorKind::Indeterminate) perhaps was, or will be. To
//! see whether your code tells them apart, wrap the adapter in [`Faulty`] and choose the faults with
//! a [`Plan`]. For faults that a plan does not have, implement [`Hook`].
//!
//! ```
//! use leasehold::{ErrorKind, Locks, MemoryBackend, MemoryStore};
//! use leasehold_conformance::fault::{Fault, Faulty, Op, Plan};
//!
//! // On a paused clock, the retries before each failure take no time.
//! #[tokio::main(flavor = "current_thread", start_paused = true)]
//! async fn main() -> leasehold::Result<()> {
//!     let plan = Plan::new();
//!     let store = Faulty::new(MemoryStore::new(), plan.clone());
//!     let locks = Locks::new(MemoryBackend::new());
//!     let account = locks.lock("account").claim(&store).await?;
//!
//!     // A write that could not be sent has changed nothing.
//!     plan.always(Op::Write, Fault::Refuse);
//!     assert_eq!(account.put("balance", "1").await.unwrap_err().kind(), ErrorKind::Unavailable);
//!     plan.heal();
//!     assert_eq!(account.get("balance").await?, None);
//!
//!     // A write whose replies were lost fails too, although the store has applied it.
//!     plan.always(Op::Write, Fault::LoseReply);
//!     assert_eq!(account.put("balance", "2").await.unwrap_err().kind(), ErrorKind::Indeterminate);
//!     plan.heal();
//!     assert_eq!(account.get("balance").await?.unwrap(), b"2");
//!     Ok(())
//! }
//! ```
//!
//! Before it reads, a handle settles a write that is in doubt by sending an empty one. That is an
//! [`Op::Write`] too, so the last read above would fail if the plan had not been healed.
//!
//! A wrapped store is not a [`SqlStore`](leasehold::adapter::SqlStore), since a transaction's statements
//! do not pass through the store.
//!
//! The faults happen between the caller and the adapter. To test how an adapter classifies a broken
//! connection to its server, break that connection.

// The rest of this crate fails by panicking, but this module runs inside the code under test.
#![warn(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod backend;
mod call;
mod faulty;
mod hook;
mod pause;
mod plan;
mod store;
#[cfg(test)]
mod tests;

pub use self::call::{Call, Op, Reply};
pub use self::faulty::Faulty;
pub use self::hook::Hook;
pub use self::pause::Pause;
pub use self::plan::{Fault, Plan};
