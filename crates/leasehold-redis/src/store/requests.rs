//! Runs `operations.lua`: after the layout's check, and a bounded number of calls at once.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use leasehold::adapter::{Head, Lane, LayoutCheck, Registry, Turns, Values, View, Write, Written};
use leasehold::{Error, ErrorKind, Fence, Namespace, Owner, Result};
use parking_lot::Mutex;
use redis::{Cmd, ToRedisArgs};

use super::arguments::{fence_arguments, key_in_slot, slot_of_name};
use super::reply::Reply;
use crate::connection::{
    BLOCKING_POOL_SIZE, Call, ConnectionKind, POOL_SIZE, Router, Script, is_out_of_memory,
};
use crate::layout::LAYOUT;

static OPERATIONS: LazyLock<Script> = LazyLock::new(|| {
    Script::new(&[
        include_str!("fence.lua"),
        include_str!("../permissions.lua"),
        include_str!("../primary.lua"),
        include_str!("operations.lua"),
    ])
});

/// Requests that are pipelined on the shared connection at once.
const MAX_PIPELINED: u16 = 512;
const MAX_UNCONFIRMED: usize = 4096;
/// Redis must hold a write in order to refuse it. One that is larger is not sent again to a full server.
const LARGE_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Requests {
    pub(super) router: Router,
    layouts: Arc<Registry<Namespace, LayoutCheck>>,
    pub(super) queues: Arc<Queues>,
    /// The latest fences of which a claim was not confirmed. It may have reached a primary that has
    /// since been replaced, and that now passes the fence to data which its successor never had.
    unconfirmed: Arc<Mutex<VecDeque<Owner>>>,
}

/// Where callers wait for each kind of connection.
pub(super) struct Queues {
    pub(super) shared: Turns,
    /// For the pool that the application's own writes take, or with `replicas=N` all writes.
    pub(super) pooled: Turns,
}

impl Requests {
    pub(super) fn new(url: &str) -> Result<Self> {
        let router = Router::new(url)?;
        let pooled = if router.required_replicas() > 0 { BLOCKING_POOL_SIZE } else { POOL_SIZE };
        let queues = Queues { shared: Turns::new(MAX_PIPELINED), pooled: Turns::new(pooled) };
        let (layouts, unconfirmed) = Default::default();
        Ok(Self { router, layouts, queues: Arc::new(queues), unconfirmed })
    }

    pub(super) async fn claim(&self, fence: &Fence, timeout: Duration) -> Result<Head> {
        let reply = self.run(View::fenced(fence), "claim", None::<&str>, timeout).await;
        let is_in_doubt = reply.as_ref().is_err_and(|it| it.kind() == ErrorKind::Indeterminate);
        if is_in_doubt && self.router.required_replicas() > 0 && !self.must_confirm_reads(fence) {
            let mut unconfirmed = self.unconfirmed.lock();
            unconfirmed.truncate(MAX_UNCONFIRMED);
            unconfirmed.push_front(fence.owner());
        }
        reply?.head()
    }

    /// Only a server that the replicas still follow can confirm one.
    pub(super) fn must_confirm_reads(&self, fence: &Fence) -> bool {
        self.router.required_replicas() > 0 && self.unconfirmed.lock().contains(&fence.owner())
    }

    pub(super) async fn check_layout(
        &self,
        namespace: &Namespace,
        writes: bool,
        timeout: Duration,
    ) -> Result<()> {
        let layout =
            self.layouts.get_or(namespace, || LayoutCheck::new(LAYOUT, namespace, "store"));
        self.router.check_layout(&layout, writes, timeout).await
    }

    pub(super) async fn run(
        &self,
        view: View<'_>,
        operation: &str,
        rest: impl ToRedisArgs,
        timeout: Duration,
    ) -> Result<Reply> {
        self.run_indexing(view, operation, rest, &[], timeout).await
    }

    pub(super) async fn get(
        &self,
        view: View<'_>,
        keys: &[&str],
        timeout: Duration,
    ) -> Result<Values> {
        let rest = (Values::ENOUGH_BYTES, keys);
        let found = self.run(view, "get", rest, timeout).await?.values()?;
        let must_wait = view.is_durable() && self.router.required_replicas() > 0;
        if !must_wait || found.values.iter().all(Option::is_none) {
            return Ok(found);
        }
        drop(found);
        // Read again, since only a wait on the same connection is sure to be for the same server.
        self.send(view, ("get", rest), &[], true, timeout).await?.values()
    }

    /// A script has to be given its keys, so also those of the indexes of `states`.
    pub(super) async fn run_indexing(
        &self,
        view: View<'_>,
        operation: &str,
        rest: impl ToRedisArgs,
        states: &[&str],
        timeout: Duration,
    ) -> Result<Reply> {
        let writes = matches!(operation, "claim" | "write" | "prune" | "remove");
        self.send(view, (operation, rest), states, writes, timeout).await
    }

    async fn send(
        &self,
        view: View<'_>,
        (operation, rest): (&str, impl ToRedisArgs),
        states: &[&str],
        waits_for_replicas: bool,
        timeout: Duration,
    ) -> Result<Reply> {
        self.check_layout(view.namespace(), operation == "claim", timeout).await?;
        let waits_for_replicas =
            waits_for_replicas || view.fence().is_some_and(|fence| self.must_confirm_reads(fence));
        let (name, slot) = (view.name().as_str(), slot_of_name(view.name()));
        let keys = [("data/", name), ("keys/", name), ("floor/", "")]
            .into_iter()
            .chain(states.iter().map(|state| ("index/", *state)));
        let keys: Vec<String> =
            keys.map(|(kind, ending)| key_in_slot(view, kind, ending)).collect();
        let arguments = |command: &mut Cmd| {
            command.arg(keys.len()).arg(&keys).arg(fence_arguments(view)).arg(operation).arg(&rest);
        };
        let call = Call { script: &OPERATIONS, slot, via: ConnectionKind::Commands, arguments };
        let key_prefix = waits_for_replicas.then(|| view.namespace().key_prefix());
        let is_pooled = waits_for_replicas && self.router.required_replicas() > 0;
        let turns = if is_pooled { &self.queues.pooled } else { &self.queues.shared };
        let request = call.run_replicated(&self.router, key_prefix.as_deref(), timeout);
        Reply::read(turns.run(timeout, request).await?, view)
    }

    pub(super) async fn write_after(
        &self,
        fence: &Fence,
        lane: Option<Lane>,
        write: Write<'_>,
        timeout: Duration,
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
            Some(_) => self.state(view, timeout).await?,
            None => String::new(),
        };
        let states = [&old_state, batch.state().unwrap_or_default()];
        let head = (lane.map(Lane::key).unwrap_or_default(), follows, receipts);
        let rest = (fence.name().as_str(), head, &states, conditions, changes);
        let indexed = if batch.state().is_some() { &states[..] } else { &[] };
        let size =
            || batch.changes().filter_map(|(_, value)| value).map(<[u8]>::len).sum::<usize>();
        match self.run_indexing(view, "write", rest, indexed, timeout).await {
            Err(error) if is_out_of_memory(&error) && size() > LARGE_BYTES => {
                Err(error.without_retry())
            }
            reply => reply?.written(),
        }
    }

    /// Empty if the name has none.
    pub(super) async fn state(&self, view: View<'_>, timeout: Duration) -> Result<String> {
        self.run(view, "state", None::<&str>, timeout).await.map_err(Error::without_doubt)?.field()
    }
}
