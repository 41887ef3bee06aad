//! Marks and values on etcd. `record.rs` describes how they are stored.

mod own_keys;
mod record;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use etcd_client::{
    Compare, CompareOp, DeleteOptions, GetOptions, KeyValue, Txn, TxnOp, TxnResponse,
};
use leasehold::adapter::{
    Finding, Head, KeyRange, LayoutCheck, Limits, MarkAge, Registry, View, Write, Written,
    async_trait,
};
use leasehold::{
    Error, ErrorKind, Fence, Name, Namespace, Page, Query, Result, Store, Value, Version,
};

pub use self::own_keys::{EtcdReads, EtcdWrites};
use self::record::{Record, Snapshot, digits, fields, index_prefix};
use crate::admin;
use crate::cluster::Cluster;
use crate::keys::{get_range, gets, revision, suffix, unreadable};
use crate::layout::LAYOUT;

/// How often one attempt starts over after a concurrent change before it leaves that to a retry.
const MAX_RACES: usize = 8;
/// These leave room within etcd's defaults of 1.5 MiB and 128 operations for keys and the fence.
const MAX_VALUE_BYTES: usize = 1 << 20;
const MAX_OPERATIONS: usize = 100;

/// Keeps data and enforces fences on etcd. Clones share their connection.
///
/// A batch takes up to 1 MiB of values and 100 operations.
#[derive(Clone)]
pub struct EtcdStore {
    cluster: Cluster,
    layouts: Arc<Registry<Namespace, LayoutCheck>>,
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
        Ok(Self { cluster: Cluster::new(url)?, layouts: Arc::default() })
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

    /// Runs `then` if the view's fence and `when` hold. A refusal is an error, and a failed `when`
    /// gives the head.
    async fn guarded(
        &self,
        view: View<'_>,
        when: Vec<Compare>,
        then: Vec<TxnOp>,
        limit: Duration,
    ) -> Result<Result<TxnResponse, Head>> {
        self.check_layout(view.namespace(), false, limit).await?;
        let record = Record::of(view);
        let when =
            [view.fence().map(|fence| record.admits(fence)).unwrap_or_default(), when].concat();
        let response = self
            .cluster
            .txn(Txn::new().when(when).and_then(then).or_else(record.snapshot()), limit)
            .await?;
        if response.succeeded() {
            return Ok(Ok(response));
        }
        let Snapshot { mark, head, .. } = Snapshot::read(&response)?;
        view.fence().map_or(Ok(()), |fence| mark.admit(fence)).map(|()| Err(head))
    }

    async fn read(&self, view: View<'_>, get: TxnOp, limit: Duration) -> Result<Vec<KeyValue>> {
        let response =
            self.guarded(view, Vec::new(), vec![get], limit).await.map_err(Error::without_doubt)?;
        gets(&response.map_err(|_| Error::unreadable("a mark in etcd"))?).map(|[found]| found)
    }

    /// The name's state, and a comparison that holds while it stays so.
    async fn state(&self, view: View<'_>, limit: Duration) -> Result<(Option<String>, Compare)> {
        let key = Record::of(view).key("state");
        let found = self.read(view, TxnOp::get(key.as_str(), None), limit).await?.pop();
        let unchanged = Compare::mod_revision(
            key,
            CompareOp::Equal,
            found.as_ref().map_or(0, KeyValue::mod_revision),
        );
        Ok((found.map(|found| String::from_utf8_lossy(found.value()).into_owned()), unchanged))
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

fn contended() -> Error {
    Error::new(ErrorKind::Unavailable, "other clients keep changing this name's mark")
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
        txn = txn.and_then(record.snapshot());
        for _ in 0..MAX_RACES {
            let snapshot = Snapshot::read(&self.cluster.txn(txn, limit).await?)?;
            let raised = snapshot.mark.claim(fence)?;
            if raised == snapshot.mark {
                return Ok(snapshot.head);
            }
            // Either way the next round sees the mark and the head as this txn left them.
            let raise = [&record.put_mark(raised)[..], &record.snapshot()].concat();
            txn = Txn::new()
                .when(record.unchanged(&snapshot))
                .and_then(raise)
                .or_else(record.snapshot());
        }
        Err(contended())
    }

    async fn head(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        let view = View::fenced(fence);
        let response =
            self.guarded(view, Vec::new(), Record::of(view).snapshot().into(), limit).await?;
        response.map_or_else(Ok, |response| Ok(Snapshot::read(&response)?.head))
    }

    async fn get(&self, view: View<'_>, key: &str, limit: Duration) -> Result<Option<Value>> {
        let found =
            self.read(view, TxnOp::get(Record::of(view).data(key), None), limit).await?.pop();
        Ok(found.map(|found| {
            let version = Version::new(found.mod_revision().unsigned_abs());
            Value::new(found.into_key_value().1, version)
        }))
    }

    async fn keys(&self, view: View<'_>, range: &KeyRange, limit: Duration) -> Result<Vec<String>> {
        let prefix = Record::of(view).data("");
        let found = self
            .read(view, get_range(&prefix, range, GetOptions::new().with_keys_only()), limit)
            .await?;
        found.iter().map(|found| suffix(found, &prefix).map(str::to_owned)).collect()
    }

    async fn write(&self, fence: &Fence, write: Write<'_>, limit: Duration) -> Result<Written> {
        fence.require_writer()?;
        let (view, record) = (View::fenced(fence), Record::of(View::fenced(fence)));
        let is_at = |key: String, version: u64| {
            Compare::mod_revision(key, CompareOp::Equal, version.try_into().unwrap_or(-1))
        };
        let mut when = vec![is_at(record.key("head"), write.follows)];
        when.extend(write.batch.conditions().map(|(key, version)| {
            // 0 stands for absent, and no value has that version.
            is_at(record.data(key), version.map_or(0, |version| version.get().max(1)))
        }));
        let mut then = vec![TxnOp::put(record.key("head"), write.receipts, None)];
        then.extend(write.batch.changes().map(|(key, value)| match value {
            Some(value) => TxnOp::put(record.data(key), value, None),
            None => TxnOp::delete(record.data(key), None),
        }));
        if let Some(state) = write.batch.state() {
            // The state changes only with the head, which the txn compares.
            let (old, _) = self.state(view, limit).await?;
            then.extend(
                old.filter(|old| old != state).map(|old| TxnOp::delete(record.index(&old), None)),
            );
            then.extend([
                TxnOp::put(record.key("state"), state, None),
                TxnOp::put(record.index(state), "", None),
            ]);
        }
        Ok(
            match self.guarded(view, when, then, limit).await.map_err(own_keys::doubt_if_applied)? {
                Ok(response) => Written::Applied(Version::new(revision(&response).unsigned_abs())),
                Err(head) if head.version != write.follows => Written::Moved(head),
                Err(_) => Written::Conflict,
            },
        )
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
        let (view, record, token) =
            (View::fenced(fence), Record::of(View::fenced(fence)), digits(fence.token().get()));
        let (state, unchanged) = self.state(view, limit).await?;
        let raise_floor = Txn::new()
            .when([Compare::value(record.floor(), CompareOp::Greater, token.as_str())])
            .and_then([])
            .or_else([TxnOp::put(record.floor(), token, None)]);
        let keys = ["writer", "reader", "head", "state"].map(|kind| record.key(kind));
        let keys = keys.into_iter().chain(state.map(|state| record.index(&state)));
        let mut then: Vec<TxnOp> = keys.map(|key| TxnOp::delete(key, None)).collect();
        then.extend([
            TxnOp::delete(record.data(""), Some(DeleteOptions::new().with_prefix())),
            TxnOp::txn(raise_floor),
        ]);
        self.guarded(view, vec![unchanged], then, limit).await?.map(drop).map_err(|_| contended())
    }

    async fn inspect(&self, namespace: &Namespace, limit: Duration) -> Vec<Finding> {
        admin::inspect(&self.cluster, namespace, limit).await
    }

    async fn erase(&self, namespace: &Namespace, limit: Duration) -> Result<()> {
        admin::erase(&self.cluster, namespace, limit).await
    }
}
