//! Where a test decides what becomes of each request.

use std::fmt::Debug;
use std::sync::Arc;

use leasehold::adapter::{Limits, Request, async_trait};
use leasehold::{Backend, Fence, Result};

use super::{Call, Reply};

/// Stands between the caller and the adapter in a [`Faulty`](super::Faulty). By default each method
/// changes nothing.
///
/// ```
/// use leasehold::adapter::async_trait;
/// use leasehold::{Error, ErrorKind, Locks, MemoryBackend, Result};
/// use leasehold_conformance::fault::{Call, Faulty, Hook, Reply};
///
/// #[derive(Debug)]
/// struct DeniesOneLock;
///
/// #[async_trait]
/// impl Hook for DeniesOneLock {
///     async fn send(&self, call: Call) -> Result<Reply> {
///         if call.name().is_some_and(|name| name.as_str() == "secret") {
///             return Err(Error::new(ErrorKind::Denied, "not this one"));
///         }
///         call.send().await
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let locks = Locks::new(Faulty::new(MemoryBackend::new(), DeniesOneLock));
/// assert!(locks.lock("open").await.is_ok());
/// assert_eq!(locks.lock("secret").await.unwrap_err().kind(), ErrorKind::Denied);
/// # }
/// ```
#[async_trait]
pub trait Hook: Debug + Send + Sync + 'static {
    /// Gives the caller's answer to `call`. It may [send](Call::send) the call any number of times,
    /// at once or later.
    async fn send(&self, call: Call) -> Result<Reply> {
        call.send().await
    }

    /// The backend that gets a new ticket or call. Another than `wrapped` stands for a failover.
    fn backend(&self, wrapped: Arc<dyn Backend>) -> Arc<dyn Backend> {
        wrapped
    }

    /// What the backend gets in place of the caller's `request` for a ticket.
    fn request(&self, request: Request) -> Request {
        request
    }

    /// What the store gets in place of the caller's `fence`.
    fn fence(&self, fence: Fence) -> Fence {
        fence
    }

    /// What the caller gets in place of the store's `limits`.
    fn limits(&self, limits: Limits) -> Limits {
        limits
    }
}
