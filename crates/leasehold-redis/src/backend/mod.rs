//! Leases on Redis. `entries.lua` describes how they are stored.

mod steps;
mod ticket;
mod wakeups;

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::future::try_join_all;
use leasehold::adapter::{
    Batcher, Finding, Keyspace, LayoutCheck, Registry, Request, Ticket, async_trait,
};
use leasehold::{Backend, Holder, LockStatus, Mode, Name, Namespace, Page, Query, Result, Token};
use redis::Cmd;

use self::steps::{LockKeys, Reply, Step, Steps, Subject};
use self::ticket::RedisTicket;
use self::wakeups::Wakeups;
use crate::admin::{self, Role};
use crate::connection::{Call, Lane, Router, Script};
use crate::layout::LAYOUT;

static STATUS: LazyLock<Script> =
    LazyLock::new(|| Script::new(&[include_str!("entries.lua"), include_str!("status.lua")]));
static FLOOR: LazyLock<Script> = LazyLock::new(|| Script::new(&[include_str!("floor.lua")]));

/// Grants leases on Redis or Valkey. Clones share their connections.
#[derive(Clone)]
pub struct RedisBackend {
    router: Router,
    spaces: Arc<Registry<Namespace, Space>>,
}

impl RedisBackend {
    /// Connects to the server at `url`; the [crate docs](crate#urls) list its forms.
    ///
    /// # Errors
    /// `Invalid` for a bad URL, `Denied` for a refused account, and `Unavailable` if no server
    /// answers within 5 s.
    pub async fn connect(url: &str) -> Result<Self> {
        let backend = Self::new(url)?;
        backend.router.probe().await.map(|()| backend)
    }

    /// Like [`RedisBackend::connect`], but connects on first use.
    ///
    /// # Errors
    /// `Invalid` for a bad URL.
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self { router: Router::new(url)?, spaces: Arc::default() })
    }

    fn space(&self, keyspace: &Keyspace) -> Arc<Space> {
        self.spaces.get_or(keyspace.namespace(), || Space::new(&self.router, keyspace.namespace()))
    }
}

impl fmt::Debug for RedisBackend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RedisBackend").field(&self.router).finish()
    }
}

/// What the locks of one namespace share.
struct Space {
    layout: LayoutCheck,
    steps: Batcher<Steps>,
    renewals: Batcher<Steps>,
    /// Only if grants wait for replicas, which releases must not.
    grants: Option<Batcher<Steps>>,
    wakeups: Arc<Wakeups>,
}

impl Space {
    fn new(router: &Router, namespace: &Namespace) -> Self {
        let batcher = |lane| {
            Batcher::new(Steps { router: router.clone(), key_prefix: namespace.key_prefix(), lane })
        };
        let (steps, renewals) = (batcher(Lane::Commands), batcher(Lane::Renewals));
        let grants = (router.required_replicas() > 0).then(|| batcher(Lane::Commands));
        let wakeups = Wakeups::new(router.clone(), &steps.sender().channel_prefix());
        Self {
            layout: LayoutCheck::new(LAYOUT, namespace, "backend"),
            steps,
            renewals,
            grants,
            wakeups,
        }
    }

    fn keys(&self, keyspace: &Keyspace, name: &Name) -> LockKeys {
        LockKeys::new(&self.steps.sender().key_prefix, keyspace, name)
    }

    async fn step(&self, step: Step, subject: Arc<Subject>, limit: Duration) -> Result<Reply> {
        let batcher = match (step, &self.grants) {
            (Step::Renew(_), _) => &self.renewals,
            (_, Some(grants)) if step.may_grant() => grants,
            _ => &self.steps,
        };
        let router = &batcher.sender().router;
        router.check_layout(&self.layout, step.may_grant(), limit).await?;
        if !router.is_cluster() {
            return batcher.call((step, subject), limit).await;
        }
        // A script stays within one slot, so in a cluster only the connection coalesces calls.
        batcher.call_alone((step, subject), limit).await
    }
}

#[async_trait]
impl Backend for RedisBackend {
    fn ticket(&self, request: Request) -> Arc<dyn Ticket> {
        Arc::new(RedisTicket::new(self.space(&request.keyspace), &request))
    }

    async fn raise_floor(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        floor: Token,
        limit: Duration,
    ) -> Result<()> {
        let space = self.space(keyspace);
        self.router.check_layout(&space.layout, true, limit).await?;
        let (counter, slot) = space.steps.sender().counter(space.keys(keyspace, name).slot);
        let arguments = |command: &mut Cmd| {
            command.arg(1).arg(&counter).arg(floor.get());
        };
        Call { script: &FLOOR, slot, lane: Lane::Commands, arguments }
            .run_replicated(&self.router, Some(&space.steps.sender().key_prefix), limit)
            .await
    }

    async fn status(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        limit: Duration,
    ) -> Result<Option<LockStatus>> {
        let space = self.space(keyspace);
        self.router.check_layout(&space.layout, false, limit).await?;
        let keys = space.keys(keyspace, name);
        let arguments = |command: &mut Cmd| {
            command.arg(2).arg(keys.lock()).arg(keys.queue());
        };
        let call = Call { script: &STATUS, slot: keys.slot, lane: Lane::Commands, arguments };
        let (waiters, holders): (usize, Vec<(i64, Vec<u8>, i64)>) =
            call.run(&self.router, limit).await?;
        let holders: Vec<Holder> = holders.into_iter().map(holder).collect();
        Ok((waiters > 0 || !holders.is_empty())
            .then(|| LockStatus::new(name.clone(), holders, waiters)))
    }

    async fn list(
        &self,
        keyspace: &Keyspace,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<LockStatus>> {
        let (lock_prefix, own_prefix) = (keyspace.lock_prefix(), keyspace.namespace().key_prefix());
        let pattern = Router::literal(&[lock_prefix, &query.prefix].concat()) + "*";
        let (keys, cursor) = self.router.scan(&pattern, query, limit).await?;
        // A short lock prefix also matches the namespace's other keys.
        let is_lock =
            |key: &&String| lock_prefix.starts_with(&own_prefix) || !key.starts_with(&own_prefix);
        let names = keys.iter().filter(is_lock).filter_map(|key| key.strip_prefix(lock_prefix));
        let names: Vec<Name> = names.filter_map(|name| Name::from_stored(name).ok()).collect();
        let locks =
            try_join_all(names.iter().map(|name| self.status(keyspace, name, limit))).await?;
        Ok(query.page(locks.into_iter().flatten().collect(), cursor))
    }

    async fn revoke(
        &self,
        keyspace: &Keyspace,
        name: &Name,
        token: Token,
        limit: Duration,
    ) -> Result<bool> {
        let space = self.space(keyspace);
        let subject =
            Subject { keys: space.keys(keyspace, name), member: String::new(), ttl_ms: 0 };
        Ok(matches!(
            space.step(Step::Revoke(token.get()), Arc::new(subject), limit).await?,
            Reply::Number(1)
        ))
    }

    async fn inspect(&self, namespace: &Namespace, limit: Duration) -> Vec<Finding> {
        let mut findings = admin::inspect(&self.router, Role::Backend, limit).await;
        findings.push(admin::inspect_wakeups(&self.router, namespace, limit).await);
        findings
    }

    async fn erase(&self, namespace: &Namespace, limit: Duration) -> Result<()> {
        admin::erase(&self.router, namespace, limit).await
    }
}

fn holder((token, member, remaining_ms): (i64, Vec<u8>, i64)) -> Holder {
    let remaining = u64::try_from(remaining_ms).ok().map(Duration::from_millis);
    let ours = || {
        let mut fields = str::from_utf8(&member).ok()?.splitn(4, ':');
        let (mode, label) = (Mode::from_letter(fields.nth(1)?)?, fields.nth(1)?);
        Some(Holder::new(mode, Token::new(token.try_into().ok()?).ok()?, label, remaining?))
    };
    ours().unwrap_or_else(|| Holder::foreign_with(&member, None, remaining))
}
