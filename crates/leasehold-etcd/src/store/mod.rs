//! Marks and values on etcd. `record.rs` describes how they are stored.

mod own_keys;
mod record;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use etcd_client::{Compare, GetOptions, KeyValue, Txn, TxnOp, TxnResponse};
use leasehold::adapter::{
    Finding, Head, KeyRange, Lane, LayoutCheck, Limits, Mark, MarkAge, Registry, Removal, Turns,
    Values, View, Write, Written, async_trait,
};
use leasehold::{
    Error, ErrorKind, Fence, Name, Namespace, Page, Query, Result, Store, Value, Version,
};

pub use self::own_keys::{EtcdReads, EtcdWrites};
use self::record::{Record, Snapshot, fields, index_prefix, revision_of, value};
use crate::admin;
use crate::cluster::Cluster;
use crate::errors::is_reply_too_large;
use crate::keys::{all_gets, get_range, gets, revision, suffix, unreadable};
use crate::layout::LAYOUT;

/// How often one attempt starts over after a concurrent change before it leaves that to a retry.
const MAX_RACES: usize = 8;
/// These leave room within etcd's defaults of 1.5 MiB and 128 operations for keys and the fence.
const MAX_VALUE_BYTES: usize = 1 << 20;
const MAX_OPERATIONS: usize = 100;
/// A reply to shared reads has room for this many values of the largest size.
const VALUES_THAT_FIT: usize = 4;
/// Enough for etcd to sync many txns together, and few enough for it to answer each soon.
const MAX_TXNS: u16 = 64;

/// Keeps data and enforces fences on etcd. Clones share their connection.
///
/// A batch takes up to 1 MiB of values and 100 operations.
#[derive(Clone)]
pub struct EtcdStore {
    cluster: Cluster,
    layouts: Arc<Registry<Namespace, LayoutCheck>>,
    turns: Arc<Turns>,
}

impl EtcdStore {
    /// Connects to the members at `url`; the [crate docs](crate#urls) give its form.
    ///
    /// # Errors
    /// `Invalid` for a bad URL, `Denied` for a refused account, and `Unavailable` if no member
    /// answers within 5 s.
    pub async fn connect(url: &str) -> Result<Self> {
        let store = Self::new(url)?;
        store.cluster.probe().await.map(|()| store)
    }

    /// Like [`EtcdStore::connect`], but connects on first use.
    ///
    /// # Errors
    /// `Invalid` for a bad URL.
    pub fn new(url: &str) -> Result<Self> {
        let turns = Arc::new(Turns::new(MAX_TXNS));
        Ok(Self { cluster: Cluster::new(url)?, layouts: Arc::default(), turns })
    }

    async fn check_layout(
        &self,
        namespace: &Namespace,
        writes: bool,
        limit: Duration,
    ) -> Result<()> {
        let layout =
            self.layouts.get_or(namespace, || LayoutCheck::new(LAYOUT, namespace, "store"));
        self.cluster.check_layout(&layout, writes, limit).await
    }

    async fn txn(&self, txn: Txn, limit: Duration) -> Result<TxnResponse> {
        self.turns.run(limit, self.cluster.txn(txn, limit)).await
    }

    /// Runs `then` if the view's fence and `when` hold. A refusal is an error, and a failed `when`
    /// gives the head of `lane`.
    async fn guarded(
        &self,
        view: View<'_>,
        lane: Option<Lane>,
        when: Vec<Compare>,
        then: Vec<TxnOp>,
        limit: Duration,
    ) -> Result<Result<TxnResponse, Head>> {
        self.check_layout(view.namespace(), false, limit).await?;
        let txn = Record::of(view).guarded(view.fence(), lane, when, then);
        admitted(view, self.txn(txn, limit).await?)
    }

    /// Runs `gets` if the view's fence holds.
    async fn look(&self, view: View<'_>, gets: Vec<TxnOp>, limit: Duration) -> Result<TxnResponse> {
        let response = self.guarded(view, None, Vec::new(), gets, limit).await;
        response.map_err(Error::without_doubt)?.map_err(|_| Error::unreadable("a mark in etcd"))
    }

    async fn read(&self, view: View<'_>, get: TxnOp, limit: Duration) -> Result<Vec<KeyValue>> {
        gets(&self.look(view, vec![get], limit).await?).map(|[found]| found)
    }

    async fn values(
        &self,
        view: View<'_>,
        keys: &[&str],
        most: usize,
        limit: Duration,
    ) -> Result<Values> {
        self.check_layout(view.namespace(), false, limit).await?;
        let record = Record::of(view);
        let head = TxnOp::get(record.key("head"), Some(GetOptions::new().with_keys_only()));
        let gets = keys
            .iter()
            .take(most)
            .map(|key| TxnOp::get(record.data(key), None))
            .chain([head])
            .collect();
        let txn = record.guarded(view.fence(), None, Vec::new(), gets);
        let request = self.cluster.txn_within(txn, (VALUES_THAT_FIT + 1) * MAX_VALUE_BYTES, limit);
        let response = admitted(view, self.turns.run(limit, request).await?)?;
        let found = all_gets(&response.map_err(|_| Error::unreadable("a mark in etcd"))?);
        let mut found = Vec::from_iter(found.into_iter().map(|mut found| found.pop()));
        let head = revision_of(&found.pop().flatten()).unsigned_abs();
        Ok(Values::new(found.into_iter().map(|found| found.map(value)).collect(), Some(head)))
    }

    async fn snapshot(&self, view: View<'_>, limit: Duration) -> Result<Snapshot> {
        Snapshot::read(&self.look(view, Record::of(view).snapshot(None).into(), limit).await?)
    }

    async fn state(&self, view: View<'_>, limit: Duration) -> Result<Option<KeyValue>> {
        Ok(self.read(view, TxnOp::get(Record::of(view).key("state"), None), limit).await?.pop())
    }

    async fn write_after(
        &self,
        fence: &Fence,
        lane: Option<Lane>,
        write: Write<'_>,
        limit: Duration,
    ) -> Result<Written> {
        fence.require_writer()?;
        let (view, record) = (View::fenced(fence), Record::of(View::fenced(fence)));
        let (mut when, mut then) = record.write(lane, write);
        let mut old_state = None;
        if let Some(state) = write.batch.state() {
            let old = old_state.insert(self.state(view, limit).await?);
            then.extend(record.move_in_index(old.as_ref(), state));
            when.push(record.state_is(old.as_ref()));
        }
        let response = self.guarded(view, lane, when, then, limit).await;
        match response.map_err(own_keys::doubt_if_applied)? {
            Ok(response) => Ok(Written::Applied(Version::new(revision(&response).unsigned_abs()))),
            Err(head) if head.version != write.follows => Ok(Written::Moved(head)),
            Err(_) => match old_state {
                // A write in another lane came between, so the conditions may well hold.
                Some(old) if revision_of(&old) != revision_of(&self.state(view, limit).await?) => {
                    Err(contended())
                }
                _ => Ok(Written::Conflict),
            },
        }
    }

    /// The names that follow `prefix` in one page of keys, each with its key.
    async fn named_keys(
        &self,
        namespace: &Namespace,
        prefix: &str,
        query: &Query,
        limit: Duration,
    ) -> Result<Vec<(Name, KeyValue)>> {
        self.check_layout(namespace, false, limit).await?;
        let found =
            self.cluster.read(get_range(prefix, &query.range(), GetOptions::new()), limit).await?;
        found
            .into_iter()
            .map(|found| Ok((Name::from_stored(suffix(&found, prefix)?)?, found)))
            .collect()
    }
}

/// Reads the reply to a [`Record::guarded`] txn.
fn admitted(view: View<'_>, response: TxnResponse) -> Result<Result<TxnResponse, Head>> {
    if response.succeeded() {
        return Ok(Ok(response));
    }
    let Snapshot { mark, head, .. } = Snapshot::read(&response)?;
    view.fence().map_or(Ok(()), |fence| mark.admit(fence)).map(|()| Err(head))
}

fn contended() -> Error {
    Error::new(ErrorKind::Unavailable, "other clients keep changing this name")
}

impl fmt::Debug for EtcdStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EtcdStore").field(&self.cluster).finish()
    }
}

#[async_trait]
impl Store for EtcdStore {
    fn limits(&self) -> Limits {
        Limits::new(MAX_VALUE_BYTES, MAX_OPERATIONS)
    }

    async fn claim(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        self.check_layout(fence.namespace(), true, limit).await?;
        let (record, mut txn) = (Record::of(View::fenced(fence)), Txn::new());
        txn = txn.and_then(record.snapshot(None));
        for _ in 0..MAX_RACES {
            let snapshot = Snapshot::read(&self.txn(txn, limit).await?)?;
            let raised = snapshot.mark.claim(fence)?;
            if raised == snapshot.mark {
                return Ok(snapshot.head);
            }
            // Either way the next round sees the mark and the head as this txn left them.
            let raise = [&record.put_mark(raised)[..], &record.snapshot(None)].concat();
            txn = Txn::new()
                .when(record.claimable(&snapshot, fence))
                .and_then(raise)
                .or_else(record.snapshot(None));
        }
        Err(contended())
    }

    async fn head(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        Ok(self.snapshot(View::fenced(fence), limit).await?.head)
    }

    async fn get(&self, view: View<'_>, key: &str, limit: Duration) -> Result<Option<Value>> {
        let get = TxnOp::get(Record::of(view).data(key), None);
        Ok(self.read(view, get, limit).await?.pop().map(value))
    }

    async fn get_many(&self, view: View<'_>, keys: &[&str], limit: Duration) -> Result<Values> {
        match self.values(view, keys, MAX_OPERATIONS, limit).await {
            // etcd cannot stop a txn at a number of bytes.
            Err(error) if is_reply_too_large(&error) && keys.len() > VALUES_THAT_FIT => {
                self.values(view, keys, VALUES_THAT_FIT, limit).await
            }
            values => values,
        }
        .map_err(Error::without_doubt)
    }

    async fn keys(&self, view: View<'_>, range: &KeyRange, limit: Duration) -> Result<Vec<String>> {
        let prefix = Record::of(view).data("");
        let found = self
            .read(view, get_range(&prefix, range, GetOptions::new().with_keys_only()), limit)
            .await?;
        found.iter().map(|found| suffix(found, &prefix).map(str::to_owned)).collect()
    }

    async fn write(&self, fence: &Fence, write: Write<'_>, limit: Duration) -> Result<Written> {
        self.write_after(fence, None, write, limit).await
    }

    async fn write_in_lane(
        &self,
        fence: &Fence,
        lane: Lane,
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
        let found = self
            .named_keys(namespace, &index_prefix(&namespace.key_prefix(), state), query, limit)
            .await?;
        Ok(query.sorted_page(found.into_iter().map(|(name, _)| name).collect(), Name::as_str))
    }

    async fn marks(
        &self,
        namespace: &Namespace,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<MarkAge>> {
        let found =
            self.named_keys(namespace, &(namespace.key_prefix() + "reader/"), query, limit).await?;
        let marks = found.into_iter().map(|(name, found)| {
            Ok(MarkAge::new(name, fields(&found)?.1.parse().map_err(|_| unreadable(&found))?))
        });
        Ok(query.sorted_page(marks.collect::<Result<_>>()?, |mark: &MarkAge| mark.name.as_str()))
    }

    async fn prune(&self, fence: &Fence, limit: Duration) -> Result<()> {
        fence.require_writer()?;
        let (view, record) = (View::fenced(fence), Record::of(View::fenced(fence)));
        let state = self.state(view, limit).await?;
        let when = vec![record.state_is(state.as_ref())];
        let then = record.remove(state.as_ref(), fence.token().get());
        self.guarded(view, None, when, then, limit).await?.map(drop).map_err(|_| contended())
    }

    async fn mark(
        &self,
        namespace: &Namespace,
        name: &Name,
        limit: Duration,
    ) -> Result<Option<Mark>> {
        Ok(self.snapshot(View::unfenced(namespace, name), limit).await?.own_mark())
    }

    async fn remove(&self, removal: Removal<'_>, limit: Duration) -> Result<bool> {
        let view = View::unfenced(removal.namespace, removal.name);
        let (record, state) = (Record::of(view), self.state(view, limit).await?);
        let mut when = record.mark_is(removal.mark);
        when.push(record.state_is(state.as_ref()));
        when.extend(removal.only_if_empty.then(|| record.is_empty()));
        let then = record.remove(state.as_ref(), removal.mark.highest());
        Ok(self.guarded(view, None, when, then, limit).await?.is_ok())
    }

    async fn inspect(&self, namespace: &Namespace, limit: Duration) -> Vec<Finding> {
        admin::inspect(&self.cluster, namespace, limit).await
    }

    async fn erase(&self, namespace: &Namespace, limit: Duration) -> Result<()> {
        admin::erase(&self.cluster, namespace, limit).await
    }
}
