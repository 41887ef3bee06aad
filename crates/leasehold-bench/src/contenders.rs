//! leasehold with its defaults, and its peers with their best settings.

use std::sync::Arc;
use std::time::{Duration, Instant};

use etcd_client::LockOptions;
use leasehold::adapter::async_trait;
use leasehold::{Locks, Owner, Store};
use redis::io::tcp::TcpSettings;
use redis::{ConnectionInfo, IntoConnectionInfo, Script};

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
}

impl Who {
    pub fn name(self) -> &'static str {
        match self {
            Self::Leasehold => "leasehold",
            Self::Rslock => "rslock",
            Self::LuaLock => "Lua lock",
            Self::LockApi => "Lock API",
        }
    }

    pub async fn connect(self, url: &str) -> Result<Arc<dyn Contender>> {
        Ok(match self {
            Self::Leasehold => Arc::new(Locks::new(leasehold_connect::backend(url)?)),
            Self::Rslock => {
                let mut manager = rslock::LockManager::new(vec![without_delay(url)?]);
                manager.set_retry(u32::MAX, POLL);
                Arc::new(manager)
            }
            Self::LuaLock => Arc::new(LuaLock::new(url)?),
            Self::LockApi => {
                let mut client =
                    etcd_client::Client::connect([url.trim_start_matches("etcd://")], None).await?;
                Arc::new(LockApi { lease: client.lease_grant(3600, None).await?.id(), client })
            }
        })
    }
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

/// All that a user pays: acquire, claim, read, write, release.
pub struct Update(pub Locks, pub Arc<dyn Store>);

#[async_trait]
impl Contender for Update {
    async fn cycle(&self, name: &str, _: Duration) -> Result<Duration> {
        let (held, wait) = timed(self.0.lock(name).claim(&self.1)).await;
        let held = held?;
        let count = held
            .get("count")
            .await?
            .and_then(|bytes| bytes.try_into().ok())
            .map_or(0, u64::from_be_bytes);
        held.put("count", (count + 1).to_be_bytes()).await?;
        Ok(held.release().await.map(|()| wait)?)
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

#[async_trait]
impl Contender for LockApi {
    async fn cycle(&self, name: &str, held_for: Duration) -> Result<Duration> {
        let mut locks = self.client.lock_client();
        let (lock, wait) =
            timed(locks.lock(name, Some(LockOptions::new().with_lease(self.lease)))).await;
        hold(held_for).await?;
        locks.unlock(lock?.key()).await?;
        Ok(wait)
    }
}
