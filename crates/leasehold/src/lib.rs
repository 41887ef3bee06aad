//! Distributed locks that stay safe when a holder stalls.
//!
//! A *lease* from a [`Backend`] decides who holds a lock. A rising *token* lets a [`Store`] refuse
//! a holder that stalled past its lease. Any backend goes with any store.
//!
//! # Protect data with a lock
//!
//! ```
//! use leasehold::{Locks, MemoryBackend, MemoryStore};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> leasehold::Result<()> {
//! let locks = Locks::new(MemoryBackend::new());
//! let store = MemoryStore::new();
//!
//! // One value: lock, read, compute, write and release in one call.
//! let deposit = async |old: Option<i64>| Ok::<_, leasehold::Error>(old.unwrap_or(0) + 100);
//! locks.lock("account/42").update_json(&store, "balance", deposit).await?;
//!
//! // Anything more: hold the lock, and use its keys.
//! let account = locks.lock("account/42").claim(&store).await?;
//! assert_eq!(account.get("balance").await?.unwrap(), b"100");
//! account.put("status", "open").await?;
//! account.release().await?;
//! # Ok(())
//! # }
//! ```
//!
//! # Run work on one machine at a time
//!
//! ```
//! use std::time::Duration;
//! # use leasehold::{Locks, MemoryBackend};
//! # async fn build_report() {}
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> leasehold::Result<()> {
//! # let locks = Locks::new(MemoryBackend::new());
//!
//! let guard = locks.lock("report").wait(Duration::from_secs(30)).await?;
//! guard.run(build_report()).await?; // dropped if the lease is lost
//! guard.release().await?;
//! # Ok(())
//! # }
//! ```
//!
//! # Keep side effects from being repeated
//!
//! See [`Tasks`].
//!
//! # Share work among replicas
//!
//! See [`Locks::partitions`].
//!
//! # Without a runtime, or with one that stalls
//!
//! See [`blocking`] and [`LocksBuilder::own_thread`].
//!
//! # Operate
//!
//! See [`Locks::list`], [`Locks::revoke_and_fence`], [`Locks::shutdown`], [`Tasks::check`],
//! [`Transfer`] and [`describe_metrics`].
//!
//! # Add a backend or a store
//!
//! See [`adapter`]. What these docs do not show is not part of the API.

pub mod adapter;
pub mod blocking;
mod contract;
mod error;
mod fence;
mod fenced;
mod finite;
mod json;
mod lease;
mod listing;
mod lock;
mod memory;
mod meter;
mod name;
mod page;
mod partition;
mod random;
mod retry;
mod serialized;
mod task;
mod transfer;

pub use contract::backend::Backend;
pub use contract::batch::{Batch, Value, Version};
pub use contract::status::{Holder, LockStatus};
pub use contract::store::Store;
pub use error::{Error, ErrorKind, Result};
pub use fence::{Fence, Mode, Owner, Token};
pub use fenced::handle::Fenced;
pub use fenced::multi::FencedAll;
pub use fenced::revoke::Revoked;
pub use fenced::unfenced::Unfenced;
pub use lease::guard::Guard;
pub use listing::Listing;
pub use lock::election::{Election, Leader, LeaderChanges};
pub use lock::locks::{Locks, LocksBuilder};
pub use lock::markers::{ReadOnly, ReadWrite};
pub use lock::multi::{AcquireAll, Guards};
pub use lock::request::Acquire;
pub use memory::{MemoryBackend, MemoryStore};
pub use meter::describe_metrics;
pub use name::{Name, Namespace};
pub use page::{Page, Query};
pub use partition::{Partition, Partitions};
#[doc(hidden)]
pub use random::seed_this_thread;
pub use task::{
    Action, ActionInfo, Backoff, Checking, Ending, History, IdempotencyKey, Json, Problem, Prune,
    Pruned, Receiving, Resume, RetryingStep, RunInfo, Sending, Step, StepError, StepInfo,
    StepOrder, StepState, Task, TaskInfo, TaskStatus, Tasks, Waiting, Worker,
};
pub use transfer::{Exported, Imported, Transfer};
