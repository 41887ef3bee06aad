//! leasehold with its defaults, and its peers with their best settings.

mod lease_table;
mod permits;
mod updates;

use std::sync::Arc;
use std::time::{Duration, Instant};

use etcd_client::{LockOptions, LockResponse};
use leasehold::adapter::async_trait;
use leasehold::{Locks, Owner};
use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{ConnectionInfo, IntoConnectionInfo, Script};

use self::lease_table::LeaseTable;
use self::permits::{Permits, SortedSet};
use self::updates::{LockApiUpdate, RslockUpdate};
pub use self::updates::{StepByStep, Update};
use crate::Result;
use crate::load::{Contender, hold};

const TTL: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Who {
    Leasehold,
    Rslock,
    LuaLock,
    LockApi,
    SortedSet,
    LeaseTable,
}

/// What one cycle does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Job {
    Lock,
    Update,
    Permit,
}

impl Who {
    pub fn name(self) -> &'static str {
        match self {
            Self::Leasehold => "leasehold",
            Self::Rslock => "rslock",
            Self::LuaLock => "Lua lock",
            Self::LockApi => "Lock API",
            Self::SortedSet => "sorted set",
            Self::LeaseTable => "lease table",
        }
    }

    /// A client for that many `tasks`.
    pub async fn connect(self, job: Job, url: &str, tasks: usize) -> Result<Arc<dyn Contender>> {
        let locks = || leasehold_connect::backend(url).map(Locks::new);
        Ok(match (self, job) {
            (Self::Leasehold, Job::Lock) => Arc::new(locks()?),
            (Self::Leasehold, Job::Update) => {
                Arc::new(Update(locks()?, leasehold_connect::store(url)?))
            }
            (Self::Leasehold, Job::Permit) => Arc::new(Permits(locks()?)),
            (Self::Rslock, Job::Lock) => Arc::new(rslock(url)?),
            (Self::Rslock, Job::Update) => {
                Arc::new(RslockUpdate(rslock(url)?, connection(url).await?))
            }
            (Self::LuaLock, Job::Lock) => Arc::new(LuaLock::new(url)?),
            (Self::LockApi, Job::Lock) => Arc::new(LockApi::new(url).await?),
            (Self::LockApi, Job::Update) => Arc::new(LockApiUpdate(LockApi::new(url).await?)),
            (Self::SortedSet, Job::Permit) => Arc::new(SortedSet::new(connection(url).await?)),
            (Self::LeaseTable, Job::Lock) => Arc::new(LeaseTable::new(url, tasks.min(32)).await?),
            _ => return Err(format!("{} does not do this job", self.name()).into()),
        })
    }
}

fn rslock(url: &str) -> Result<rslock::LockManager> {
    let mut manager = rslock::LockManager::new(vec![without_delay(url)?]);
    manager.set_retry(u32::MAX, POLL);
    Ok(manager)
}

async fn connection(url: &str) -> Result<MultiplexedConnection> {
    Ok(redis::Client::open(without_delay(url)?)?.get_multiplexed_async_connection().await?)
}

fn without_delay(url: &str) -> Result<ConnectionInfo> {
    Ok(url.into_connection_info()?.set_tcp_settings(TcpSettings::default().set_nodelay(true)))
}

async fn timed<T>(acquire: impl IntoFuture<Output = T>) -> (T, Duration) {
    let asked = Instant::now();
    (acquire.await, asked.elapsed())
}

#[async_trait]
impl Contender for Locks {
    async fn cycle(&self, name: &str, held_for: Duration) -> Result<Duration> {
        let (guard, wait) = timed(self.lock(name)).await;
        hold(held_for).await?;
        Ok(guard?.release().await.map(|()| wait)?)
    }
}

#[async_trait]
impl Contender for rslock::LockManager {
    async fn cycle(&self, name: &str, held_for: Duration) -> Result<Duration> {
        let (lock, wait) = timed(self.lock(name, TTL)).await;
        hold(held_for).await?;
        self.unlock(&lock?).await;
        Ok(wait)
    }
}

/// The lock that teams write themselves: it has a token, and takes a pooled connection per call.
struct LuaLock {
    pool: deadpool_redis::Pool,
    acquire: Script,
    release: Script,
}

impl LuaLock {
    fn new(url: &str) -> Result<Self> {
        Ok(Self {
            pool: deadpool_redis::Pool::builder(deadpool_redis::Manager::new(without_delay(url)?)?)
                .max_size(32)
                .build()?,
            acquire: Script::new(
                "return redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) and redis.call('INCR', KEYS[2])",
            ),
            release: Script::new(
                "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1])",
            ),
        })
    }
}

#[async_trait]
impl Contender for LuaLock {
    async fn cycle(&self, name: &str, held_for: Duration) -> Result<Duration> {
        let (asked, owner) = (Instant::now(), Owner::random().to_string());
        let mut acquire = self.acquire.key(name);
        acquire.key("generation").arg(&owner).arg(TTL.as_millis() as u64);
        while acquire.invoke_async::<Option<u64>>(&mut self.pool.get().await?).await?.is_none() {
            tokio::time::sleep(POLL).await;
        }
        let wait = asked.elapsed();
        hold(held_for).await?;
        self.release.key(name).arg(&owner).invoke_async::<()>(&mut self.pool.get().await?).await?;
        Ok(wait)
    }
}

/// etcd's own lock service, with one lease for the whole run.
struct LockApi {
    client: etcd_client::Client,
    lease: i64,
}

impl LockApi {
    async fn new(url: &str) -> Result<Self> {
        let mut client =
            etcd_client::Client::connect([url.trim_start_matches("etcd://")], None).await?;
        Ok(Self { lease: client.lease_grant(3600, None).await?.id(), client })
    }

    async fn lock(&self, name: &str) -> Result<LockResponse> {
        let on_lease = LockOptions::new().with_lease(self.lease);
        Ok(self.client.lock_client().lock(name, Some(on_lease)).await?)
    }
}

#[async_trait]
impl Contender for LockApi {
    async fn cycle(&self, name: &str, held_for: Duration) -> Result<Duration> {
        let (lock, wait) = timed(self.lock(name)).await;
        hold(held_for).await?;
        self.client.lock_client().unlock(lock?.key()).await?;
        Ok(wait)
    }
}
