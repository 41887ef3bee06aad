//! The memory backend and store, reached over a [`Link`].

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{
    Attempt, Head, KeyRange, Keyspace, MarkAge, Request, Term, Ticket, View, Write, Written,
    async_trait,
};
use leasehold::{
    Backend, Fence, LockStatus, Name, Namespace, Page, Query, Result, Store, Token, Value,
};

use crate::link::Link;
use crate::updates;

/// Sends `$call` with its own copy of each value, since it may land late and more than once.
macro_rules! send {
    ($link:expr, $limit:ident, $what:expr, [$($value:ident),*], $call:expr) => {
        $link.send($what, $limit, || {
            $(let $value = $value.to_owned();)*
            async move { $call }
        }).await
    };
}

#[async_trait]
impl Backend for Link {
    fn ticket(&self, request: Request) -> Arc<dyn Ticket> {
        let entry = format!("{} {}", request.name, request.owner);
        Arc::new(LinkTicket {
            link: self.clone(),
            entry,
            ticket: self.world.backend().ticket(request),
        })
    }

    async fn raise_floor(
        &self,
        keys: &Keyspace,
        name: &Name,
        floor: Token,
        limit: Duration,
    ) -> Result<()> {
        let backend = self.world.backend();
        self.world.note("floor", floor);
        send!(self, limit, format!("floor {floor}"), [backend, keys, name], {
            backend.raise_floor(&keys, &name, floor, limit).await
        })
    }

    async fn status(
        &self,
        keys: &Keyspace,
        name: &Name,
        limit: Duration,
    ) -> Result<Option<LockStatus>> {
        self.world.backend().status(keys, name, limit).await
    }

    async fn list(
        &self,
        keys: &Keyspace,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<LockStatus>> {
        self.world.backend().list(keys, query, limit).await
    }

    async fn revoke(
        &self,
        keys: &Keyspace,
        name: &Name,
        token: Token,
        limit: Duration,
    ) -> Result<bool> {
        self.world.backend().revoke(keys, name, token, limit).await
    }
}

struct LinkTicket {
    link: Link,
    entry: String,
    ticket: Arc<dyn Ticket>,
}

#[async_trait]
impl Ticket for LinkTicket {
    async fn acquire(&self, limit: Duration) -> Result<Attempt> {
        let Self { link, entry, ticket } = self;
        send!(link, limit, format!("acquire {entry}"), [ticket], ticket.acquire(limit).await)
    }

    async fn woken(&self) -> Option<Token> {
        self.ticket.woken().await
    }

    async fn renew(&self, limit: Duration) -> Result<Option<Term>> {
        let Self { link, entry, ticket } = self;
        send!(link, limit, format!("renew {entry}"), [ticket], ticket.renew(limit).await)
    }

    async fn release(&self, limit: Duration) -> Result<bool> {
        let Self { link, entry, ticket } = self;
        send!(link, limit, format!("release {entry}"), [ticket], ticket.release(limit).await)
    }
}

fn title(verb: &str, fence: &Fence) -> String {
    format!("{verb} {} under {}", fence.name(), fence.token())
}

#[async_trait]
impl Store for Link {
    async fn claim(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        let store = &self.world.store;
        send!(self, limit, title("claim", fence), [store, fence], store.claim(&fence, limit).await)
    }

    async fn head(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        let store = &self.world.store;
        send!(self, limit, title("head", fence), [store, fence], store.head(&fence, limit).await)
    }

    async fn get(&self, view: View<'_>, key: &str, limit: Duration) -> Result<Option<Value>> {
        let (store, fence) = (&self.world.store, view.fence().cloned());
        let (space, name) = (view.namespace(), view.name());
        send!(self, limit, format!("get {name} {key:?}"), [store, fence, space, name, key], {
            let view = fence.as_ref().map_or(View::unfenced(&space, &name), View::fenced);
            store.get(view, &key, limit).await
        })
    }

    async fn keys(&self, view: View<'_>, range: &KeyRange, limit: Duration) -> Result<Vec<String>> {
        self.world.store.keys(view, range, limit).await
    }

    async fn write(&self, fence: &Fence, write: Write<'_>, limit: Duration) -> Result<Written> {
        let (world, Write { batch, follows, receipts, .. }) = (&self.world, write);
        let what = format!("{} after {follows}", title("write", fence));
        send!(self, limit, what, [world, fence, batch, receipts], {
            let written =
                world.store.write(&fence, Write::new(&batch, follows, &receipts), limit).await;
            match written {
                Ok(Written::Applied(_)) => {
                    world.record.lock().applied.extend(updates::added_by(&batch))
                }
                Ok(Written::Moved(_)) => world.note("head moved", follows),
                _ => {}
            }
            written
        })
    }

    async fn names(
        &self,
        space: &Namespace,
        state: &str,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<Name>> {
        self.world.store.names(space, state, query, limit).await
    }

    async fn marks(
        &self,
        space: &Namespace,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<MarkAge>> {
        self.world.store.marks(space, query, limit).await
    }

    async fn prune(&self, fence: &Fence, limit: Duration) -> Result<()> {
        let store = &self.world.store;
        send!(self, limit, title("prune", fence), [store, fence], store.prune(&fence, limit).await)
    }
}
