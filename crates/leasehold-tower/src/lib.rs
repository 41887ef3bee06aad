//! Fences for HTTP and gRPC services, as tower layers for axum, tonic and hyper.
//!
//! [`HoldLockLayer`] takes a lock for each request, and holds it until the response has ended.
//!
//! Where the caller holds the lock, [`SendFenceLayer`] sends a guard's fence with each request. [`RequireFenceLayer`] claims that
//! fence in a store before the handler runs, so a caller that stalled past its lease is refused.
//! A fence is not a credential: put the server layer behind authentication.
//!
//! # A lock for each request
//!
//! ```
//! use axum::{Extension, Router, routing::post};
//! use leasehold::{Fenced, Locks, MemoryBackend, MemoryStore};
//! use leasehold_tower::{HoldLockLayer, Refusal};
//!
//! async fn deposit(account: Extension<Fenced<MemoryStore>>) -> Result<(), Refusal> {
//!     let balance: i64 = account.get_json("balance").await?.unwrap_or(0);
//!     account.put_json("balance", &(balance + 100)).await?;
//!     Ok(())
//! }
//!
//! let (locks, store) = (Locks::new(MemoryBackend::new()), MemoryStore::new());
//! let hold = HoldLockLayer::new(locks, |request| Some(request.uri.path().to_owned())).claim(store);
//! let app: Router = Router::new().route("/accounts/{id}", post(deposit)).route_layer(hold);
//! ```
//!
//! # Fence a service
//!
//! ```
//! use axum::{Extension, Router, routing::put};
//! use leasehold::{Fenced, MemoryStore};
//! use leasehold_tower::{Refusal, RequireFenceLayer};
//!
//! async fn set(account: Extension<Fenced<MemoryStore>>, balance: String) -> Result<(), Refusal> {
//!     account.put("balance", balance).await?;
//!     Ok(())
//! }
//!
//! let fences = RequireFenceLayer::new(MemoryStore::new(), |request| {
//!     Some(format!("account/{}", request.uri.path().strip_prefix("/accounts/")?))
//! });
//! let app: Router = Router::new().route("/accounts/{id}", put(set)).route_layer(fences);
//! ```
//!
//! # Call it
//!
//! ```
//! use leasehold_tower::SendFenceLayer;
//! use tower::Layer;
//!
//! # async fn call(locks: leasehold::Locks, channel: tonic::transport::Channel) -> leasehold::Result<()> {
//! let guard = locks.lock("account/42").await?;
//! let channel = SendFenceLayer::new().guard(guard).layer(channel);
//! # Ok(())
//! # }
//! ```

mod client;
mod future;
mod headers;
mod hold;
mod refusal;
mod server;

pub use client::{SendFence, SendFenceLayer, WatchedBody};
pub use headers::{FENCE, TOKEN_TO_BEAT};
pub use hold::{HeldBody, HoldLock, HoldLockLayer};
pub use refusal::Refusal;
pub use server::{FencedBody, RequireFence, RequireFenceLayer, Turn};
