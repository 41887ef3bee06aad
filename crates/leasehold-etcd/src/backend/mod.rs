//! Leases on etcd. `entry.rs` describes how they are stored.

mod batch;
mod entry;
mod lease;
mod lookups;
mod mirror;
mod place;
mod steps;
mod ticket;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use etcd_client::{Compare, CompareOp, GetOptions, KeyValue, Txn, TxnOp};
use futures_util::future::try_join_all;
use leasehold::adapter::{
    Batcher, Finding, Keyspace, LayoutCheck, Registry, Request, Ticket, async_trait,
};
use leasehold::{
    Backend, Error, ErrorKind, Holder, LockStatus, Name, Namespace, Page, Query, Result, Token,
};

use self::entry::{Entry, holders, queue_prefix};
use self::lease::{CurrentLease, Lease};
use self::lookups::Lookups;
use self::mirror::Mirrors;
use self::steps::{Steps, offset_is, offset_key};
use self::ticket::EtcdTicket;
use crate::admin;
use crate::cluster::Cluster;
use crate::keys::{escape, get_range, gets, number, revision, unescape};
use crate::layout::LAYOUT;

/// Grants leases on etcd. Clones share their connection and leases.
///
/// etcd grants whole seconds, and by default at least two.
#[derive(Clone)]
pub struct EtcdBackend {
    cluster: Cluster,
    spaces: Arc<Registry<Keyspace, Space>>,
}

impl EtcdBackend {
    /// Connects to the members at `url`; the [crate docs](crate#urls) give its form.
    ///
    /// # Errors
    /// `Invalid` for a bad URL, `Denied` for a refused account, and `Unavailable` if no member
    /// answers within 5 s.
    pub async fn connect(url: &str) -> Result<Self> {
        let backend = Self::new(url)?;
        backend.cluster.probe().await.map(|()| backend)
    }

    /// Like [`EtcdBackend::connect`], but connects on first use.
    ///
    /// # Errors
    /// `Invalid` for a bad URL.
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self { cluster: Cluster::new(url)?, spaces: Arc::default() })
    }

    fn space(&self, keyspace: &Keyspace) -> Arc<Space> {
        self.spaces.get_or(keyspace, || Space::new(&self.cluster, keyspace.namespace()))
    }

    async fn holders(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        limit: Duration,
    ) -> Result<(Vec<KeyValue>, usize)> {
        let Space { cluster, layout, lookups, .. } = &*self.space(keyspace);
        cluster.check_layout(layout, false, limit).await?;
        Ok(holders(lookups.queue(queue_prefix(keyspace, name), limit).await?.keys))
    }
}

impl fmt::Debug for EtcdBackend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EtcdBackend").field(&self.cluster).finish()
    }
}

/// What the locks of one keyspace share.
struct Space {
    cluster: Cluster,
    key_prefix: String,
    layout: LayoutCheck,
    /// As last seen. Every acquire checks it.
    offset: AtomicU64,
    leases: Registry<i64, CurrentLease>,
    acquires: Batcher<Steps>,
    renewals: Batcher<Steps>,
    releases: Batcher<Steps>,
    lookups: Arc<Lookups>,
    mirrors: Mirrors,
}

impl Space {
    fn new(cluster: &Cluster, namespace: &Namespace) -> Self {
        let (cluster, key_prefix) = (cluster.clone(), namespace.key_prefix());
        let [acquires, renewals, releases] = [(); 3].map(|()| {
            Batcher::new(Steps { cluster: cluster.clone(), key_prefix: key_prefix.clone() })
        });
        let lookups = Arc::new(Lookups::new(&cluster));
        Self {
            layout: LayoutCheck::new(LAYOUT, namespace, "backend"),
            offset: AtomicU64::new(0),
            leases: Registry::default(),
            mirrors: Mirrors::new(&cluster, &lookups),
            cluster,
            key_prefix,
            acquires,
            renewals,
            releases,
            lookups,
        }
    }

    async fn lease(self: &Arc<Self>, ttl: Duration, limit: Duration) -> Result<Arc<Lease>> {
        let seconds = ttl.as_millis().div_ceil(1000).try_into().unwrap_or(i64::MAX);
        self.leases.get_or(&seconds, CurrentLease::default).join(self, seconds, limit).await
    }
}

#[async_trait]
impl Backend for EtcdBackend {
    fn ticket(&self, request: Request) -> Arc<dyn Ticket> {
        Arc::new(EtcdTicket::new(self.space(&request.keyspace), request))
    }

    async fn raise_floor(
        &self,
        keyspace: &Keyspace,
        _: &Name,
        floor: Token,
        limit: Duration,
    ) -> Result<()> {
        let Space { cluster, key_prefix, layout, .. } = &*self.space(keyspace);
        cluster.check_layout(layout, true, limit).await?;
        let key = offset_key(key_prefix);
        let read =
            cluster.txn(Txn::new().and_then([TxnOp::get(key.as_str(), None)]), limit).await?;
        let [found] = gets(&read)?;
        let (offset, needed) =
            (number(found.first())?, floor.get().saturating_sub(revision(&read).unsigned_abs()));
        if offset >= needed {
            return Ok(());
        }
        let raise = Txn::new().when([offset_is(key_prefix, offset)]).and_then([TxnOp::put(
            key,
            needed.to_string(),
            None,
        )]);
        if cluster.txn(raise, limit).await?.succeeded() {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Unavailable, "another client is raising the floor"))
    }

    async fn status(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        limit: Duration,
    ) -> Result<Option<LockStatus>> {
        let (found, waiters) = self.holders(keyspace, name, limit).await?;
        let mut leases: BTreeMap<i64, Option<Duration>> =
            found.iter().map(|found| (found.lease(), None)).collect();
        let lookups = &self.space(keyspace).lookups;
        try_join_all(leases.iter_mut().map(|(lease, remaining)| async {
            lookups.remaining(*lease, limit).await.map(|answer| *remaining = answer)
        }))
        .await?;
        let holder = |found: &KeyValue| match (
            Entry::read(found),
            leases.get(&found.lease()).copied().flatten(),
        ) {
            (Some(entry), Some(remaining)) => {
                Holder::new(entry.mode, entry.token, entry.label, remaining)
            }
            (_, remaining) => {
                let revision = Token::new(found.create_revision().unsigned_abs()).ok();
                Holder::foreign_with(found.value(), revision, remaining)
            }
        };
        Ok((!found.is_empty())
            .then(|| LockStatus::new(name.clone(), found.iter().map(holder).collect(), waiters)))
    }

    async fn list(
        &self,
        keyspace: &Keyspace,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<LockStatus>> {
        let (lock_prefix, own_prefix) = (keyspace.lock_prefix(), keyspace.namespace().key_prefix());
        let mut escaped = query.clone();
        escaped.prefix = escape(&query.prefix);
        let found = self
            .cluster
            .read(
                get_range(lock_prefix, &escaped.range(), GetOptions::new().with_keys_only()),
                limit,
            )
            .await?;
        let keys: Vec<String> =
            found.iter().map(|found| String::from_utf8_lossy(found.key()).into_owned()).collect();
        // A short lock prefix also covers the namespace's other keys.
        let locks = keys
            .iter()
            .filter(|key| lock_prefix.starts_with(&own_prefix) || !key.starts_with(&own_prefix));
        let segments =
            locks.filter_map(|key| Some(key.strip_prefix(lock_prefix)?.split_once('/')?.0));
        let mut names: Vec<Name> =
            segments.filter_map(|segment| Name::from_stored(&unescape(segment)).ok()).collect();
        names.dedup();
        let locks =
            try_join_all(names.iter().map(|name| self.status(keyspace, name, limit))).await?;
        let last = keys
            .last()
            .filter(|_| keys.len() >= query.size)
            .and_then(|key| key.strip_prefix(lock_prefix));
        // Skips the rest of the last queue.
        let cursor = last.map(|key| {
            key.split_once('/')
                .map_or(key.to_owned(), |(segment, _)| format!("{segment}/{}", char::MAX))
        });
        Ok(query.page(locks.into_iter().flatten().collect(), cursor))
    }

    async fn revoke(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        token: Token,
        limit: Duration,
    ) -> Result<bool> {
        let (holders, _) = self.holders(keyspace, name, limit).await?;
        let has_token =
            |found: &&KeyValue| Entry::read(found).is_some_and(|entry| entry.token == token);
        let Some(found) = holders.iter().find(has_token) else { return Ok(false) };
        let same = Compare::create_revision(found.key(), CompareOp::Equal, found.create_revision());
        let delete = Txn::new().when([same]).and_then([TxnOp::delete(found.key(), None)]);
        Ok(self.cluster.txn(delete, limit).await?.succeeded())
    }

    async fn inspect(&self, namespace: &Namespace, limit: Duration) -> Vec<Finding> {
        admin::inspect(&self.cluster, namespace, limit).await
    }

    async fn erase(&self, namespace: &Namespace, limit: Duration) -> Result<()> {
        admin::erase(&self.cluster, namespace, limit).await
    }
}
