//! The memory backend and store, reached over a [`Link`].

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{
    Attempt, Head, KeyRange, Keyspace, Lane, Limits, Mark, MarkAge, Removal, Request, Term, Ticket,
    Values, View, Write, Written, async_trait,
};
use leasehold::{
    Backend, Batch, Fence, LockStatus, Name, Namespace, Page, Query, Result, Store, Token, Value,
};

use crate::link::Link;
use crate::updates;
use crate::world::World;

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

fn observe(world: &World, batch: &Batch, written: &Written) {
    match written {
        Written::Applied(_) => world.record.lock().applied.extend(updates::added_by(batch)),
        Written::Moved(head) => world.note("head moved", head.version),
        _ => {}
    }
}

#[async_trait]
impl Store for Link {
    /// Small, so that concurrent writes do not always fit in one commit.
    fn limits(&self) -> Limits {
        Limits::new(1 << 20, 8)
    }

    async fn claim(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        let world = &self.world;
        send!(self, limit, title("claim", fence), [world, fence], {
            let head = world.store.claim(&fence, limit).await?;
            let claims = &mut world.record.lock().highest_claims;
            claims.insert(fence.name().to_string(), fence.token().get());
            Ok(head)
        })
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

    async fn get_many(&self, view: View<'_>, keys: &[&str], limit: Duration) -> Result<Values> {
        let (store, fence) = (&self.world.store, view.fence().cloned());
        let (space, name) = (view.namespace(), view.name());
        // A store may answer for only the first few.
        let answered = keys.iter().take(self.world.roll(1..8) as usize);
        let keys = Vec::from_iter(answered.map(|key| key.to_string()));
        send!(self, limit, format!("get {name} {keys:?}"), [store, fence, space, name, keys], {
            let view = fence.as_ref().map_or(View::unfenced(&space, &name), View::fenced);
            store.get_many(view, &Vec::from_iter(keys.iter().map(String::as_str)), limit).await
        })
    }

    async fn keys(&self, view: View<'_>, range: &KeyRange, limit: Duration) -> Result<Vec<String>> {
        let (store, fence) = (&self.world.store, view.fence().cloned());
        let (space, name) = (view.namespace(), view.name());
        send!(self, limit, format!("list {name}"), [store, fence, space, name, range], {
            let view = fence.as_ref().map_or(View::unfenced(&space, &name), View::fenced);
            store.keys(view, &range, limit).await
        })
    }

    async fn write(&self, fence: &Fence, write: Write<'_>, limit: Duration) -> Result<Written> {
        let (world, Write { batch, follows, receipts, .. }) = (&self.world, write);
        let what = format!("{} after {follows}: {batch:?}", title("write", fence));
        send!(self, limit, what, [world, fence, batch, receipts], {
            let write = Write::new(&batch, follows, &receipts);
            let written = world.store.write(&fence, write, limit).await?;
            observe(&world, &batch, &written);
            Ok(written)
        })
    }

    async fn write_in_lane(
        &self,
        fence: &Fence,
        lane: Lane,
        write: Write<'_>,
        limit: Duration,
    ) -> Result<Option<Written>> {
        let (world, Write { batch, follows, receipts, .. }) = (&self.world, write);
        let what = format!("{} in {lane:?} after {follows}: {batch:?}", title("write", fence));
        world.note("lane", self.client);
        send!(self, limit, what, [world, fence, batch, receipts], {
            let write = Write::new(&batch, follows, &receipts);
            let written = world.store.write_in_lane(&fence, lane, write, limit).await?;
            Ok(written.inspect(|written| observe(&world, &batch, written)))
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

    async fn mark(&self, space: &Namespace, name: &Name, limit: Duration) -> Result<Option<Mark>> {
        let store = &self.world.store;
        send!(self, limit, format!("mark {name}"), [store, space, name], {
            store.mark(&space, &name, limit).await
        })
    }

    async fn remove(&self, removal: Removal<'_>, limit: Duration) -> Result<bool> {
        let (store, Removal { namespace, name, mark, only_if_empty, .. }) =
            (&self.world.store, removal);
        send!(self, limit, format!("remove {name}"), [store, namespace, name], {
            store.remove(Removal::new(&namespace, &name, mark, only_if_empty), limit).await
        })
    }
}
