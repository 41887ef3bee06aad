//! A request and its reply, as a hook sees them.

use std::any::{Any, type_name};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use leasehold::adapter::{Request, Write};
use leasehold::{Batch, Error, Fence, Name, Result};

use super::Hook;

/// A kind of request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// A ticket's `acquire`.
    Acquire,
    /// The backend's message to a waiter: the call is made when a ticket's `woken` has returned.
    /// If it fails, the waiter gets `None`.
    Wake,
    /// A ticket's `renew`.
    Renew,
    /// A ticket's `release`. No acquire takes one along, so each is a call of its own.
    Release,
    /// A backend's `raise_floor`, or a store's `raise_floors`.
    RaiseFloor,
    /// A backend's `status`, `list` or `usage`, or a member's `turn`.
    Status,
    /// A backend's `revoke` or `ask_to_stop`.
    Revoke,
    /// A store's `claim` or `claim_and_get`.
    Claim,
    /// A store's `get`, or any other of its requests that only look.
    Read,
    /// A store's `write`, `write_in_lane`, `prune` or `remove`.
    Write,
    /// The `inspect` of either. If it fails, the caller gets one finding that tells the error.
    Inspect,
    /// The `erase` of either.
    Erase,
    /// A store's `post`.
    Post,
    /// A store's `reschedule`.
    Reschedule,
    /// A store's `announce`.
    Announce,
}

/// One request to an adapter. It owns its arguments, so it can be kept and sent again.
///
/// It is displayed as one line that leaves out stored values.
#[derive(Clone)]
pub struct Call {
    op: Op,
    method: &'static str,
    timeout: Duration,
    name: Option<Name>,
    request: Option<Arc<Request>>,
    fence: Option<Fence>,
    write: Option<Arc<OwnedWrite>>,
    /// The other arguments, for display.
    detail: Option<String>,
    send: Arc<dyn Fn() -> BoxFuture<'static, Result<Reply>> + Send + Sync>,
}

impl Call {
    /// The kind of request.
    pub fn op(&self) -> Op {
        self.op
    }

    /// The name of the trait's method, such as `write_in_lane`.
    pub fn method(&self) -> &'static str {
        self.method
    }

    /// How long the caller lets the adapter wait for its server. `Duration::MAX` for [`Op::Wake`].
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// The lock, if the call is about one.
    pub fn name(&self) -> Option<&Name> {
        self.name.as_ref()
    }

    /// The ticket's request, if the call is a ticket's.
    pub fn request(&self) -> Option<&Request> {
        self.request.as_deref()
    }

    /// The fence that the store is to check, if any.
    pub fn fence(&self) -> Option<&Fence> {
        self.fence.as_ref()
    }

    /// What a `write` or a `write_in_lane` writes.
    pub fn write(&self) -> Option<Write<'_>> {
        self.write.as_deref().map(OwnedWrite::borrow)
    }

    /// Hands the request to the adapter, once the future is polled.
    ///
    /// # Errors
    /// The adapter's.
    pub fn send(&self) -> impl Future<Output = Result<Reply>> + Send + use<> {
        (self.send)()
    }

    /// Each copy of the request runs a clone of `send`.
    pub(super) fn new<T: Any + Send, F: Future<Output = Result<T>> + Send + 'static>(
        op: Op,
        method: &'static str,
        timeout: Duration,
        send: impl FnOnce() -> F + Clone + Send + Sync + 'static,
    ) -> Self {
        let send = Arc::new(move || send.clone()().map_ok(Reply::new).boxed());
        let (name, request, fence, write, detail) = Default::default();
        Self { op, method, timeout, name, request, fence, write, detail, send }
    }

    pub(super) fn with_name(self, name: &Name) -> Self {
        Self { name: Some(name.clone()), ..self }
    }

    pub(super) fn with_request(self, request: &Arc<Request>) -> Self {
        Self { request: Some(Arc::clone(request)), ..self.with_name(&request.name) }
    }

    pub(super) fn with_fence(self, fence: &Fence) -> Self {
        Self { fence: Some(fence.clone()), ..self.with_name(fence.name()) }
    }

    pub(super) fn with_write(self, write: Arc<OwnedWrite>) -> Self {
        Self { write: Some(write), ..self }
    }

    pub(super) fn with_detail(self, detail: impl fmt::Debug) -> Self {
        Self { detail: Some(format!("{detail:?}")), ..self }
    }

    pub(super) async fn through<T: Any>(self, hook: &impl Hook) -> Result<T> {
        let method = self.method;
        let reply = hook.send(self).await?.0.downcast().map_err(|_| {
            Error::invalid(format!("the hook must answer {method} with a {}", type_name::<T>()))
        })?;
        Ok(*reply)
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.method)?;
        if let Some(name) = &self.name {
            write!(f, " {name}")?;
        }
        if let Some(request) = &self.request {
            write!(f, " for {}", request.owner)?;
        }
        if let Some(fence) = &self.fence {
            write!(f, " under {}", fence.token())?;
        }
        if let Some(write) = &self.write {
            write!(f, " after {} {:?}", write.follows, write.batch)?;
        }
        self.detail.iter().try_for_each(|detail| write!(f, " {detail}"))
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Call({self})")
    }
}

pub(super) struct OwnedWrite {
    batch: Batch,
    follows: u64,
    receipts: Vec<u8>,
    is_urgent: bool,
}

impl OwnedWrite {
    pub(super) fn new(Write { batch, follows, receipts, is_urgent, .. }: Write<'_>) -> Arc<Self> {
        Arc::new(Self { batch: batch.clone(), follows, receipts: receipts.to_vec(), is_urgent })
    }

    pub(super) fn borrow(&self) -> Write<'_> {
        let mut write = Write::new(&self.batch, self.follows, &self.receipts);
        write.is_urgent = self.is_urgent;
        write
    }
}

/// What the method of a [`Call`] returns when it succeeds, such as a `bool` for `release`.
#[derive(Debug)]
pub struct Reply(Box<dyn Any + Send>);

impl Reply {
    /// A reply that a hook has made up. If `T` is not the method's type, the call fails as `Invalid`.
    pub fn new<T: Any + Send>(value: T) -> Self {
        Self(Box::new(value))
    }

    /// The value, if it is a `T`.
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.downcast_ref()
    }

    /// Like [`Reply::get`], to change it.
    pub fn get_mut<T: Any>(&mut self) -> Option<&mut T> {
        self.0.downcast_mut()
    }
}
