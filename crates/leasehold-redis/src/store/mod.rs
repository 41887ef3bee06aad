//! Marks and values on Redis. `fence.lua` and `operations.lua` describe how they are stored.

mod index;
mod own_keys;
mod reply;

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::future::try_join_all;
use leasehold::adapter::{
    self, Finding, Head, KeyRange, LayoutCheck, Mark, MarkAge, Registry, Removal, Turns, Values,
    View, Write, Written, async_trait,
};
use leasehold::{Error, Fence, Name, Namespace, Page, Query, Result, Store, Value};
use redis::{Cmd, ToRedisArgs};

use self::index::Index;
pub use self::own_keys::{RedisReads, RedisWrites, hash_tag};
use self::reply::Reply;
use crate::admin::{self, Role};
use crate::connection::{BLOCKING_POOL_SIZE, Call, Lane, POOL_SIZE, Router, Script, parse};
use crate::layout::LAYOUT;
use crate::slots::{slot_of, tag};

static OPERATIONS: LazyLock<Script> = LazyLock::new(|| {
    Script::new(&[
        include_str!("fence.lua"),
        include_str!("../permissions.lua"),
        include_str!("operations.lua"),
    ])
});

/// Requests that are pipelined on the shared connection at once.
const MAX_PIPELINED: u16 = 512;

/// Keeps data and enforces fences on Redis or Valkey. Clones share their connections.
///
/// It is only as durable as the server's persistence and replication: a mark that Redis forgets
/// refuses nobody. Run it with `maxmemory-policy noeviction`.
#[derive(Clone)]
pub struct RedisStore {
    router: Router,
    layouts: Arc<Registry<Namespace, LayoutCheck>>,
    queues: Arc<Queues>,
}

/// Where callers wait for each kind of connection.
struct Queues {
    shared: Turns,
    /// For the pool that the application's own writes take, or with `replicas=N` all writes.
    pooled: Turns,
}

impl RedisStore {
    /// Connects to the server at `url`; the [crate docs](crate#urls) list its forms.
    ///
    /// # Errors
    /// `Invalid` for a bad URL, `Denied` for a refused account, and `Unavailable` if no server
    /// answers within 5 s.
    pub async fn connect(url: &str) -> Result<Self> {
        let store = Self::new(url)?;
        store.router.probe().await.map(|()| store)
    }

    /// Like [`RedisStore::connect`], but connects on first use.
    ///
    /// # Errors
    /// `Invalid` for a bad URL.
    pub fn new(url: &str) -> Result<Self> {
        let router = Router::new(url)?;
        let pooled = if router.required_replicas() > 0 { BLOCKING_POOL_SIZE } else { POOL_SIZE };
        let queues = Queues { shared: Turns::new(MAX_PIPELINED), pooled: Turns::new(pooled) };
        Ok(Self { router, layouts: Arc::default(), queues: Arc::new(queues) })
    }

    async fn check_layout(
        &self,
        namespace: &Namespace,
        writes: bool,
        limit: Duration,
    ) -> Result<()> {
        let layout =
            self.layouts.get_or(namespace, || LayoutCheck::new(LAYOUT, namespace, "store"));
        self.router.check_layout(&layout, writes, limit).await
    }

    async fn run(
        &self,
        view: View<'_>,
        operation: &str,
        rest: impl ToRedisArgs,
        limit: Duration,
    ) -> Result<Reply> {
        self.run_indexing(view, operation, rest, &[], limit).await
    }

    /// A script has to be given its keys, so also those of the indexes of `states`.
    async fn run_indexing(
        &self,
        view: View<'_>,
        operation: &str,
        rest: impl ToRedisArgs,
        states: &[&str],
        limit: Duration,
    ) -> Result<Reply> {
        self.check_layout(view.namespace(), operation == "claim", limit).await?;
        let (name, slot) = (view.name().as_str(), slot_of_name(view.name()));
        let keys = [("data/", name), ("keys/", name), ("floor/", "")]
            .into_iter()
            .chain(states.iter().map(|state| ("index/", *state)));
        let keys: Vec<String> =
            keys.map(|(kind, ending)| key_in_slot(view, kind, ending)).collect();
        let arguments = |command: &mut Cmd| {
            command.arg(keys.len()).arg(&keys).arg(fence_arguments(view)).arg(operation).arg(&rest);
        };
        let call = Call { script: &OPERATIONS, slot, lane: Lane::Commands, arguments };
        let writes = matches!(operation, "claim" | "write" | "prune" | "remove");
        let key_prefix = writes.then(|| view.namespace().key_prefix());
        let is_pooled = writes && self.router.required_replicas() > 0;
        let turns = if is_pooled { &self.queues.pooled } else { &self.queues.shared };
        let request = call.run_replicated(&self.router, key_prefix.as_deref(), limit);
        Reply::read(turns.run(limit, request).await?, view)
    }

    async fn write_after(
        &self,
        fence: &Fence,
        lane: Option<adapter::Lane>,
        write: Write<'_>,
        limit: Duration,
    ) -> Result<Written> {
        fence.require_writer()?;
        let (view, Write { batch, follows, receipts, .. }) = (View::fenced(fence), write);
        let conditions = Vec::from_iter(batch.conditions().map(|(key, version)| {
            ("?", key, version.map(|version| version.to_string()).unwrap_or_default())
        }));
        let changes = Vec::from_iter(batch.changes().map(|(key, value)| {
            (if value.is_some() { "+" } else { "-" }, key, value.unwrap_or_default())
        }));
        let old_state = match batch.state() {
            Some(_) => self.state(view, limit).await?,
            None => String::new(),
        };
        let states = [&old_state, batch.state().unwrap_or_default()];
        let head = (lane.map(adapter::Lane::key).unwrap_or_default(), follows, receipts);
        let rest = (fence.name().as_str(), head, &states, conditions, changes);
        let indexed = if batch.state().is_some() { &states[..] } else { &[] };
        self.run_indexing(view, "write", rest, indexed, limit).await?.written()
    }

    /// Empty if the name has none.
    async fn state(&self, view: View<'_>, limit: Duration) -> Result<String> {
        self.run(view, "state", None::<&str>, limit).await.map_err(Error::without_doubt)?.field()
    }

    async fn mark_age(&self, key: &str, name: Name, limit: Duration) -> Result<Option<MarkAge>> {
        let claimed_at =
            self.router.command(key, redis::cmd("HGET").arg(key).arg("claimed_at"), limit).await?;
        Ok(parse::<Option<u64>>(claimed_at)?.map(|at_ms| MarkAge::new(name, at_ms)))
    }
}

/// The slot that Redis would give the name itself, so that a user's key can join it as `{NAME}…`.
fn slot_of_name(name: &Name) -> u16 {
    slot_of(name.base().as_bytes())
}

fn key_in_slot(view: View<'_>, kind: &str, ending: &str) -> String {
    [&view.namespace().key_prefix(), kind, tag(slot_of_name(view.name())), ending].concat()
}

fn fence_arguments(view: View<'_>) -> (&'static str, u64, String) {
    let arguments =
        |fence: &Fence| (fence.mode().letter(), fence.token().get(), fence.owner().to_string());
    view.fence().map(arguments).unwrap_or_default()
}

/// The bounds for ZRANGEBYLEX.
fn lex_bounds(range: &KeyRange) -> (String, String) {
    (
        format!("[{}", range.start),
        range.end.as_ref().map_or("+".to_owned(), |end| format!("({end}")),
    )
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RedisStore").field(&self.router).finish()
    }
}

#[async_trait]
impl Store for RedisStore {
    async fn claim(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        self.run(View::fenced(fence), "claim", None::<&str>, limit).await?.head()
    }

    async fn head(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        self.run(View::fenced(fence), "head", None::<&str>, limit).await?.head()
    }

    async fn get(&self, view: View<'_>, key: &str, limit: Duration) -> Result<Option<Value>> {
        Ok(self.get_many(view, &[key], limit).await?.values.pop().flatten())
    }

    async fn get_many(&self, view: View<'_>, keys: &[&str], limit: Duration) -> Result<Values> {
        self.run(view, "get", (Values::ENOUGH_BYTES, keys), limit).await?.values()
    }

    async fn keys(&self, view: View<'_>, range: &KeyRange, limit: Duration) -> Result<Vec<String>> {
        self.run(view, "keys", (lex_bounds(range), range.limit), limit).await?.field()
    }

    async fn write(&self, fence: &Fence, write: Write<'_>, limit: Duration) -> Result<Written> {
        self.write_after(fence, None, write, limit).await
    }

    async fn write_in_lane(
        &self,
        fence: &Fence,
        lane: adapter::Lane,
        write: Write<'_>,
        limit: Duration,
    ) -> Result<Option<Written>> {
        self.write_after(fence, Some(lane), write, limit).await.map(Some)
    }

    async fn names(
        &self,
        namespace: &Namespace,
        state: &str,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<Name>> {
        self.check_layout(namespace, false, limit).await?;
        Index { router: &self.router, key_prefix: &namespace.key_prefix(), state, query }
            .page(limit)
            .await
    }

    async fn marks(
        &self,
        namespace: &Namespace,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<MarkAge>> {
        self.check_layout(namespace, false, limit).await?;
        let prefix = namespace.key_prefix() + "data/";
        let pattern =
            format!("{}{{????}}{}*", Router::literal(&prefix), Router::literal(&query.prefix));
        let (keys, cursor) = self.router.scan(&pattern, query, limit).await?;
        let ages = keys.iter().filter_map(|key| {
            let name = Name::from_stored(key.get(prefix.len() + tag(0).len()..)?).ok()?;
            Some(self.mark_age(key, name, limit))
        });
        Ok(query.page(try_join_all(ages).await?.into_iter().flatten().collect(), cursor))
    }

    async fn prune(&self, fence: &Fence, limit: Duration) -> Result<()> {
        fence.require_writer()?;
        let (view, name) = (View::fenced(fence), fence.name().as_str());
        let state = self.state(view, limit).await?;
        self.run_indexing(view, "prune", (name, &state), &[&state], limit).await.map(drop)
    }

    async fn mark(
        &self,
        namespace: &Namespace,
        name: &Name,
        limit: Duration,
    ) -> Result<Option<Mark>> {
        self.run(View::unfenced(namespace, name), "mark", None::<&str>, limit).await?.mark()
    }

    async fn remove(&self, removal: Removal<'_>, limit: Duration) -> Result<bool> {
        let Removal { namespace, name, mark, only_if_empty, .. } = removal;
        let view = View::unfenced(namespace, name);
        let state = self.state(view, limit).await?;
        let owner = mark.owner.map(|owner| owner.to_string()).unwrap_or_default();
        let rest = (name.as_str(), &state, mark.writer, owner, mark.reader, only_if_empty);
        Ok(self.run_indexing(view, "remove", rest, &[&state], limit).await?.status == "ok")
    }

    async fn inspect(&self, _: &Namespace, limit: Duration) -> Vec<Finding> {
        admin::inspect(&self.router, Role::Store, limit).await
    }

    async fn erase(&self, namespace: &Namespace, limit: Duration) -> Result<()> {
        admin::erase(&self.router, namespace, limit).await
    }
}
