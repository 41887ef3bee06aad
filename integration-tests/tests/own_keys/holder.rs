//! A holder that reads and writes one key of the application's, on Redis or on etcd.

use integration_tests::{Kind, attached};
use leasehold::{Fence, Fenced, Result};
use leasehold_etcd::etcd_client::{Txn, TxnOp, TxnOpResponse};
use leasehold_etcd::{EtcdReads, EtcdStore, EtcdWrites};
use leasehold_redis::redis::cmd;
use leasehold_redis::{RedisReads, RedisStore, RedisWrites};

enum Handle {
    Redis(Fenced<RedisStore>),
    Etcd(Fenced<EtcdStore>),
}

pub struct Holder {
    handle: Handle,
    key: String,
}

impl Holder {
    /// With connections of its own. It has not claimed yet.
    pub fn new(kind: Kind, url: &str, fence: Fence, key: String) -> Self {
        let handle = match kind {
            Kind::Etcd => Handle::Etcd(attached(&EtcdStore::new(url).unwrap(), fence)),
            _ => Handle::Redis(attached(&RedisStore::new(url).unwrap(), fence)),
        };
        Self { handle, key }
    }

    pub async fn claim(&self) -> Result<()> {
        match &self.handle {
            Handle::Redis(handle) => handle.clone().claim().await.map(drop),
            Handle::Etcd(handle) => handle.clone().claim().await.map(drop),
        }
    }

    pub async fn check(&self) -> Result<()> {
        match &self.handle {
            Handle::Redis(handle) => handle.check().await,
            Handle::Etcd(handle) => handle.check().await,
        }
    }

    pub async fn read(&self) -> Result<String> {
        match &self.handle {
            Handle::Redis(handle) => {
                let script = "return redis.call('GET', KEYS[1]) or ''";
                handle.read_script(script, &self.key, None::<&str>).await
            }
            Handle::Etcd(handle) => {
                let get = Txn::new().and_then([TxnOp::get(self.key.as_str(), None)]);
                let replies = handle.read_txn(get).await?.op_responses();
                let [TxnOpResponse::Get(found)] = &replies[..] else { panic!("{replies:?}") };
                Ok(found.kvs().iter().map(|found| found.value_str().unwrap()).collect())
            }
        }
    }

    pub async fn write(&self, value: &str) -> Result<()> {
        match &self.handle {
            Handle::Redis(handle) => {
                let script = "redis.call('SET', KEYS[1], ARGV[1])";
                handle.run_script(script, &self.key, value).await
            }
            Handle::Etcd(handle) => {
                let put = TxnOp::put(self.key.as_str(), value, None);
                handle.txn(Txn::new().and_then([put])).await.map(drop)
            }
        }
    }

    /// [`Holder::write`], but on Redis by a command.
    pub async fn write_plainly(&self, value: &str) -> Result<()> {
        let Handle::Redis(handle) = &self.handle else { return self.write(value).await };
        handle.run_commands(&[cmd("SET").arg(&self.key).arg(value).clone()]).await
    }

    /// Claims, reads, and writes the list back with `item` at its end.
    pub async fn add(&self, item: &str) -> Result<()> {
        self.claim().await?;
        self.write_plainly(&(self.read().await? + item)).await
    }
}
