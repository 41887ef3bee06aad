//! Marks and values on Redis. `fence.lua` and `operations.lua` describe how they are stored.

mod index;
mod own_keys;
mod reply;

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::future::try_join_all;
use leasehold::adapter::{
    Finding, Head, KeyRange, LayoutCheck, MarkAge, Registry, View, Write, Written, async_trait,
};
use leasehold::{
    Error, ErrorKind, Fence, Name, Namespace, Page, Query, Result, Store, Value, Version,
};
use redis::{Cmd, ToRedisArgs};

use self::index::Index;
pub use self::own_keys::{RedisReads, RedisWrites, hash_tag};
use self::reply::Reply;
use crate::admin::{self, Role};
use crate::connection::{Call, Lane, Router, Script, parse};
use crate::layout::LAYOUT;
use crate::slots::{slot_of, tag};

static OPERATIONS: LazyLock<Script> = LazyLock::new(|| {
    Script::new(&[
        include_str!("fence.lua"),
        include_str!("../permissions.lua"),
        include_str!("operations.lua"),
    ])
});

/// Keeps data and enforces fences on Redis or Valkey. Clones share their connections.
///
/// It is only as durable as the server's persistence and replication: a mark that Redis forgets
/// refuses nobody. Run it with `maxmemory-policy noeviction`.
#[derive(Clone)]
pub struct RedisStore {
    router: Router,
    layouts: Arc<Registry<Namespace, LayoutCheck>>,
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
        Ok(Self { router: Router::new(url)?, layouts: Arc::default() })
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
        let writes = matches!(operation, "claim" | "write" | "prune");
        let key_prefix = writes.then(|| view.namespace().key_prefix());
        Reply::read(call.run_replicated(&self.router, key_prefix.as_deref(), limit).await?, view)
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
        let mut reply = self.run(view, "get", key, limit).await?;
        let Some(version) = reply.field()? else { return Ok(None) };
        Ok(Some(Value::new(reply.field()?, Version::new(version))))
    }

    async fn keys(&self, view: View<'_>, range: &KeyRange, limit: Duration) -> Result<Vec<String>> {
        self.run(view, "keys", (lex_bounds(range), range.limit), limit).await?.field()
    }

    async fn write(&self, fence: &Fence, write: Write<'_>, limit: Duration) -> Result<Written> {
        fence.require_writer()?;
        let Write { batch, follows, receipts, .. } = write;
        let conditions: Vec<_> = batch
            .conditions()
            .map(|(key, version)| {
                ("?", key, version.map(|version| version.to_string()).unwrap_or_default())
            })
            .collect();
        let changes: Vec<_> = batch
            .changes()
            .map(|(key, value)| {
                (if value.is_some() { "+" } else { "-" }, key, value.unwrap_or_default())
            })
            .collect();
        let rest = (
            fence.name().as_str(),
            follows,
            receipts,
            batch.state().unwrap_or(""),
            conditions,
            changes,
        );
        let view = View::fenced(fence);
        let mut reply = match batch.state() {
            // The state changes only with the head, which the script compares.
            Some(new) => {
                self.run_indexing(
                    view,
                    "write",
                    rest,
                    &[&self.state(view, limit).await?, new],
                    limit,
                )
                .await?
            }
            None => self.run(view, "write", rest, limit).await?,
        };
        match reply.status.as_str() {
            "moved" => reply.head().map(Written::Moved),
            "conflict" => Ok(Written::Conflict),
            _ => reply.field().map(|version| Written::Applied(Version::new(version))),
        }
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
        match self
            .run_indexing(view, "prune", (name, &state), &[&state], limit)
            .await?
            .status
            .as_str()
        {
            "ok" => Ok(()),
            _ => Err(Error::new(
                ErrorKind::Unavailable,
                "the name's state changed during its pruning",
            )),
        }
    }

    async fn inspect(&self, _: &Namespace, limit: Duration) -> Vec<Finding> {
        admin::inspect(&self.router, Role::Store, limit).await
    }

    async fn erase(&self, namespace: &Namespace, limit: Duration) -> Result<()> {
        admin::erase(&self.router, namespace, limit).await
    }
}
