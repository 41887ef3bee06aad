//! What a backend implements.

use std::fmt::Debug;
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{Attempt, Finding, Keyspace, Request, Term, Ticket, async_trait};
use leasehold::{Backend, LockStatus, Mode, Name, Namespace, Owner, Page, Query, Result, Token};

use crate::{exactly, send};

fn same_trait(backend: impl leasehold::adapter::Backend) -> impl leasehold::Backend {
    backend
}

fn count_holders(queue: impl IntoIterator<Item = Mode>) -> usize {
    leasehold::adapter::count_holders(queue)
}

mod backend {
    use super::*;

    fn supertraits(this: impl Backend) -> impl Debug + Send + Sync + 'static {
        this
    }

    fn as_object(this: &impl Backend) -> &dyn Backend {
        this
    }

    #[derive(Debug)]
    struct Minimal;

    #[async_trait]
    impl Backend for Minimal {
        fn ticket(&self, _: Request) -> Arc<dyn Ticket> {
            unreachable!()
        }

        async fn raise_floor(&self, _: &Keyspace, _: &Name, _: Token, _: Duration) -> Result<()> {
            unreachable!()
        }

        async fn status(&self, _: &Keyspace, _: &Name, _: Duration) -> Result<Option<LockStatus>> {
            unreachable!()
        }

        async fn list(&self, _: &Keyspace, _: &Query, _: Duration) -> Result<Page<LockStatus>> {
            unreachable!()
        }

        async fn revoke(&self, _: &Keyspace, _: &Name, _: Token, _: Duration) -> Result<bool> {
            unreachable!()
        }
    }

    #[derive(Debug)]
    struct Complete;

    #[async_trait]
    impl Backend for Complete {
        fn ticket(&self, _: Request) -> Arc<dyn Ticket> {
            unreachable!()
        }

        async fn raise_floor(&self, _: &Keyspace, _: &Name, _: Token, _: Duration) -> Result<()> {
            unreachable!()
        }

        async fn status(&self, _: &Keyspace, _: &Name, _: Duration) -> Result<Option<LockStatus>> {
            unreachable!()
        }

        async fn list(&self, _: &Keyspace, _: &Query, _: Duration) -> Result<Page<LockStatus>> {
            unreachable!()
        }

        async fn revoke(&self, _: &Keyspace, _: &Name, _: Token, _: Duration) -> Result<bool> {
            unreachable!()
        }

        async fn inspect(&self, _: &Namespace, _: Duration) -> Vec<Finding> {
            unreachable!()
        }

        async fn erase(&self, _: &Namespace, _: Duration) -> Result<()> {
            unreachable!()
        }
    }

    fn ticket<T: Backend + ?Sized>(this: &T, request: Request) -> Arc<dyn Ticket> {
        exactly::<Arc<dyn Ticket>>(T::ticket(this, request))
    }

    async fn raise_floor<T: Backend + ?Sized>(
        this: &T,
        keyspace: &Keyspace,
        name: &Name,
        floor: Token,
        limit: Duration,
    ) -> Result<()> {
        send(T::raise_floor(this, keyspace, name, floor, limit)).await
    }

    async fn status<T: Backend + ?Sized>(
        this: &T,
        keyspace: &Keyspace,
        name: &Name,
        limit: Duration,
    ) -> Result<Option<LockStatus>> {
        send(T::status(this, keyspace, name, limit)).await
    }

    async fn list<T: Backend + ?Sized>(
        this: &T,
        keyspace: &Keyspace,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<LockStatus>> {
        send(T::list(this, keyspace, query, limit)).await
    }

    async fn revoke<T: Backend + ?Sized>(
        this: &T,
        keyspace: &Keyspace,
        name: &Name,
        token: Token,
        limit: Duration,
    ) -> Result<bool> {
        send(T::revoke(this, keyspace, name, token, limit)).await
    }

    async fn inspect<T: Backend + ?Sized>(
        this: &T,
        namespace: &Namespace,
        limit: Duration,
    ) -> Vec<Finding> {
        send(T::inspect(this, namespace, limit)).await
    }

    async fn erase<T: Backend + ?Sized>(
        this: &T,
        namespace: &Namespace,
        limit: Duration,
    ) -> Result<()> {
        send(T::erase(this, namespace, limit)).await
    }

    fn is_backend<B: Backend + ?Sized>(this: Arc<B>) -> impl Backend {
        this
    }
}

mod attempt {
    use super::*;

    fn variants(this: Attempt) {
        match this {
            Attempt::Held { token, term } => {
                exactly::<Token>(token);
                exactly::<Term>(term);
            }
            Attempt::Queued { term, recheck } => {
                exactly::<Term>(term);
                exactly::<Option<Duration>>(recheck);
            }
            Attempt::Busy => {}
            _ => {}
        }
    }

    fn traits(
        this: Attempt,
    ) -> impl Clone + Copy + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {
        this
    }
}

mod keyspace {
    use super::*;

    fn traits(
        this: Keyspace,
    ) -> impl Clone
    + Debug
    + PartialEq
    + Eq
    + Hash
    + PartialOrd
    + Ord
    + Send
    + Sync
    + Unpin
    + UnwindSafe
    + RefUnwindSafe {
        this
    }

    fn new(namespace: Namespace) -> Keyspace {
        Keyspace::new(namespace)
    }

    fn with_lock_prefix(this: Keyspace, prefix: &str) -> Result<Keyspace> {
        Keyspace::with_lock_prefix(this, prefix)
    }

    fn namespace(this: &Keyspace) -> &Namespace {
        exactly::<&Namespace>(Keyspace::namespace(this))
    }

    fn lock_prefix(this: &Keyspace) -> &str {
        exactly::<&str>(Keyspace::lock_prefix(this))
    }
}

mod request {
    use super::*;

    fn fields(this: Request) {
        let Request { keyspace, name, mode, owner, ttl, label, queue, .. } = this;
        exactly::<Keyspace>(keyspace);
        exactly::<Name>(name);
        exactly::<Mode>(mode);
        exactly::<Owner>(owner);
        exactly::<Duration>(ttl);
        exactly::<Arc<str>>(label);
        exactly::<bool>(queue);
    }

    fn traits(
        this: Request,
    ) -> impl Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {
        this
    }

    fn new(keyspace: Keyspace, name: Name, ttl: Duration) -> Request {
        Request::new(keyspace, name, ttl)
    }
}

mod ticket {
    use super::*;

    fn supertraits(this: impl Ticket) -> impl Send + Sync + 'static {
        this
    }

    fn as_object(this: &impl Ticket) -> &dyn Ticket {
        this
    }

    struct Minimal;

    #[async_trait]
    impl Ticket for Minimal {
        async fn acquire(&self, _: Duration) -> Result<Attempt> {
            unreachable!()
        }

        async fn woken(&self) -> Option<Token> {
            unreachable!()
        }

        async fn renew(&self, _: Duration) -> Result<Option<Term>> {
            unreachable!()
        }

        async fn release(&self, _: Duration) -> Result<bool> {
            unreachable!()
        }
    }

    async fn acquire<T: Ticket + ?Sized>(this: &T, limit: Duration) -> Result<Attempt> {
        send(T::acquire(this, limit)).await
    }

    async fn woken<T: Ticket + ?Sized>(this: &T) -> Option<Token> {
        send(T::woken(this)).await
    }

    async fn renew<T: Ticket + ?Sized>(this: &T, limit: Duration) -> Result<Option<Term>> {
        send(T::renew(this, limit)).await
    }

    async fn release<T: Ticket + ?Sized>(this: &T, limit: Duration) -> Result<bool> {
        send(T::release(this, limit)).await
    }
}

mod term {
    use super::*;

    fn traits(
        this: Term,
    ) -> impl Clone + Copy + Debug + PartialEq + Eq + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe
    {
        this
    }

    fn new(sent: tokio::time::Instant, ttl: Duration) -> Term {
        Term::new(sent, ttl)
    }

    fn ttl(this: Term) -> Duration {
        Term::ttl(this)
    }

    fn renew_at(this: Term) -> tokio::time::Instant {
        Term::renew_at(this)
    }

    fn deadline(this: Term) -> tokio::time::Instant {
        Term::deadline(this)
    }
}
