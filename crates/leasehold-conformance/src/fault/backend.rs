//! [`Faulty`] as a backend, and its tickets.

use std::any::Any;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::BoxStream;
use leasehold::adapter::{
    Attempt, Finding, Keyspace, Member, Request, Term, Ticket, Turn, Usage, async_trait,
};
use leasehold::{Backend, Holder, LockStatus, Name, Namespace, Page, Query, Result, Token};

use super::{Call, Faulty, Hook, Op};

impl<T: Backend, H: Hook, const OPTIONAL: bool> Faulty<T, H, OPTIONAL> {
    fn backend(&self) -> Arc<dyn Backend> {
        self.hook.backend(self.inner.clone())
    }
}

/// Implements the required methods and the given ones. Only a method that is left out keeps its default.
macro_rules! impl_backend {
    ($optional:literal, { $($methods:tt)* }) => {
        #[async_trait]
        impl<T: Backend, H: Hook> Backend for Faulty<T, H, $optional> {
            fn ticket(&self, request: Request) -> Arc<dyn Ticket> {
                let request = self.hook.request(request);
                Arc::new(FaultyTicket::<H, $optional> {
                    inner: self.backend().ticket(request.clone()),
                    hook: Arc::clone(&self.hook),
                    request: Arc::new(request),
                })
            }

            async fn raise_floor(
                &self,
                keyspace: &Keyspace,
                name: &Name,
                floor: Token,
                timeout: Duration,
            ) -> Result<()> {
                let (backend, keyspace, lock) = (self.backend(), keyspace.clone(), name.clone());
                let call = Call::new(Op::RaiseFloor, "raise_floor", timeout, move || async move {
                    backend.raise_floor(&keyspace, &lock, floor, timeout).await
                });
                call.with_name(name).with_detail(floor).through(self.hook()).await
            }

            async fn status(
                &self,
                keyspace: &Keyspace,
                name: &Name,
                timeout: Duration,
            ) -> Result<Option<LockStatus>> {
                let (backend, keyspace, lock) = (self.backend(), keyspace.clone(), name.clone());
                let call = Call::new(Op::Status, "status", timeout, move || async move {
                    backend.status(&keyspace, &lock, timeout).await
                });
                call.with_name(name).through(self.hook()).await
            }

            async fn list(
                &self,
                keyspace: &Keyspace,
                query: &Query,
                timeout: Duration,
            ) -> Result<Page<LockStatus>> {
                let (backend, keyspace, query) = (self.backend(), keyspace.clone(), query.clone());
                let call = Call::new(Op::Status, "list", timeout, move || async move {
                    backend.list(&keyspace, &query, timeout).await
                });
                call.through(self.hook()).await
            }

            async fn revoke(
                &self,
                keyspace: &Keyspace,
                name: &Name,
                token: Token,
                timeout: Duration,
            ) -> Result<bool> {
                let (backend, keyspace, lock) = (self.backend(), keyspace.clone(), name.clone());
                let call = Call::new(Op::Revoke, "revoke", timeout, move || async move {
                    backend.revoke(&keyspace, &lock, token, timeout).await
                });
                call.with_name(name).with_detail(token).through(self.hook()).await
            }

            $($methods)*
        }
    };
}

impl_backend!(false, {});

impl_backend!(true, {
    fn separate(&self) -> Result<Option<Arc<dyn Backend>>> {
        let hook = Arc::clone(&self.hook);
        let wrap = |inner| Arc::new(Faulty::<_, H> { inner: Arc::new(inner), hook }) as _;
        Ok(self.inner.separate()?.map(wrap))
    }

    async fn holders(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        timeout: Duration,
    ) -> Result<Vec<Holder>> {
        let (backend, keyspace, lock) = (self.backend(), keyspace.clone(), name.clone());
        let call = Call::new(Op::Status, "holders", timeout, move || async move {
            backend.holders(&keyspace, &lock, timeout).await
        });
        call.with_name(name).through(self.hook()).await
    }

    async fn watch(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        timeout: Duration,
    ) -> Result<Option<BoxStream<'static, ()>>> {
        self.backend().watch(keyspace, name, timeout).await
    }

    async fn announce(&self, keyspace: &Keyspace, name: &Name, timeout: Duration) -> Result<()> {
        let (backend, keyspace, lock) = (self.backend(), keyspace.clone(), name.clone());
        let call = Call::new(Op::Wake, "announce", timeout, move || async move {
            backend.announce(&keyspace, &lock, timeout).await
        });
        call.with_name(name).through(self.hook()).await
    }

    async fn ask_to_stop(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        token: Token,
        timeout: Duration,
    ) -> Result<bool> {
        let (backend, keyspace, lock) = (self.backend(), keyspace.clone(), name.clone());
        let call = Call::new(Op::Revoke, "ask_to_stop", timeout, move || async move {
            backend.ask_to_stop(&keyspace, &lock, token, timeout).await
        });
        call.with_name(name).with_detail(token).through(self.hook()).await
    }

    async fn usage(&self, namespace: &Namespace, timeout: Duration) -> Result<Usage> {
        let (backend, namespace) = (self.backend(), namespace.clone());
        let call = Call::new(Op::Status, "usage", timeout, move || async move {
            backend.usage(&namespace, timeout).await
        });
        call.through(self.hook()).await
    }

    async fn inspect(&self, namespace: &Namespace, timeout: Duration) -> Vec<Finding> {
        let (backend, namespace) = (self.backend(), namespace.clone());
        let call = Call::new(Op::Inspect, "inspect", timeout, move || async move {
            Ok(backend.inspect(&namespace, timeout).await)
        });
        let findings = call.through(self.hook()).await;
        findings.unwrap_or_else(|error| vec![Finding::not_checked("backend", &error)])
    }

    async fn erase(&self, namespace: &Namespace, timeout: Duration) -> Result<()> {
        let (backend, namespace) = (self.backend(), namespace.clone());
        let call = Call::new(Op::Erase, "erase", timeout, move || async move {
            backend.erase(&namespace, timeout).await
        });
        call.through(self.hook()).await
    }
});

struct FaultyTicket<H, const OPTIONAL: bool> {
    inner: Arc<dyn Ticket>,
    hook: Arc<H>,
    request: Arc<Request>,
}

impl<H: Hook, const OPTIONAL: bool> FaultyTicket<H, OPTIONAL> {
    async fn pass<R: Any>(&self, call: Call) -> Result<R> {
        call.with_request(&self.request).through(&*self.hook).await
    }
}

#[async_trait]
impl<H: Hook, const OPTIONAL: bool> Ticket for FaultyTicket<H, OPTIONAL> {
    async fn acquire(&self, timeout: Duration) -> Result<Attempt> {
        let ticket = Arc::clone(&self.inner);
        let send = move || async move { ticket.acquire(timeout).await };
        self.pass(Call::new(Op::Acquire, "acquire", timeout, send)).await
    }

    async fn woken(&self) -> Option<Token> {
        // The hook comes after the wait, so that a fault which began meanwhile hits too.
        let token = self.inner.woken().await;
        let deliver = move || ready(Ok(token));
        self.pass(Call::new(Op::Wake, "woken", Duration::MAX, deliver)).await.unwrap_or(None)
    }

    fn queued_token(&self) -> Option<Token> {
        if OPTIONAL { self.inner.queued_token() } else { None }
    }

    async fn renew(&self, timeout: Duration) -> Result<Option<Term>> {
        let ticket = Arc::clone(&self.inner);
        let send = move || async move { ticket.renew(timeout).await };
        self.pass(Call::new(Op::Renew, "renew", timeout, send)).await
    }

    fn is_asked_to_stop(&self) -> bool {
        OPTIONAL && self.inner.is_asked_to_stop()
    }

    async fn release(&self, timeout: Duration) -> Result<bool> {
        let ticket = Arc::clone(&self.inner);
        let send = move || async move { ticket.release(timeout).await };
        self.pass(Call::new(Op::Release, "release", timeout, send)).await
    }

    fn member(self: Arc<Self>) -> Option<Arc<dyn Member>> {
        let inner = Arc::clone(&self.inner).member().filter(|_| OPTIONAL)?;
        Some(Arc::new(FaultyMember { inner, ticket: self }))
    }
}

struct FaultyMember<H, const OPTIONAL: bool> {
    inner: Arc<dyn Member>,
    ticket: Arc<FaultyTicket<H, OPTIONAL>>,
}

#[async_trait]
impl<H: Hook, const OPTIONAL: bool> Member for FaultyMember<H, OPTIONAL> {
    async fn turn(&self, timeout: Duration) -> Result<Turn> {
        let member = Arc::clone(&self.inner);
        let send = move || async move { member.turn(timeout).await };
        self.ticket.pass(Call::new(Op::Status, "turn", timeout, send)).await
    }

    async fn called(&self) {
        self.inner.called().await;
    }

    fn took(&self, slot: u32) {
        self.inner.took(slot);
    }
}
