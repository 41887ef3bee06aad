//! One key of the application's on any of the servers, and holders that reach it through a proxy.

use std::pin::Pin;
use std::time::Duration;

use futures_util::FutureExt;
use integration_tests::{Connection, Etcd, Proxy, Redis, eventually, unique};
use leasehold::{Fenced, Mode, Result};
use leasehold_etcd::etcd_client::{Txn, TxnOp, TxnOpResponse};
use leasehold_etcd::{EtcdReads, EtcdStore, EtcdWrites};
use leasehold_redis::redis::cmd;
use leasehold_redis::{RedisReads, RedisStore, RedisWrites, hash_tag};

use crate::{PATIENCE, attach};

enum Server {
    Redis(&'static Redis),
    Cluster(Box<Redis>),
    Etcd(&'static Etcd),
}

pub struct Site {
    server: Server,
    pub proxy: Proxy,
    name: String,
}

impl Site {
    pub async fn redis() -> Self {
        let redis = Redis::shared().await;
        Self::new(Server::Redis(redis), Proxy::start(redis.address()).await)
    }

    /// A private node, which announces the proxy's port so that clients do not go around it.
    pub async fn redis_cluster() -> Self {
        let redis = Redis::start_cluster().await;
        let proxy = Proxy::start(redis.address()).await;
        let port = proxy.address().port().to_string();
        redis.command(&["CONFIG", "SET", "cluster-announce-port", &port]).await;
        Self::new(Server::Cluster(Box::new(redis)), proxy)
    }

    pub async fn etcd() -> Self {
        let etcd = Etcd::shared().await;
        Self::new(Server::Etcd(etcd), Proxy::start(etcd.address()).await)
    }

    fn new(server: Server, proxy: Proxy) -> Self {
        Self { server, proxy, name: unique("list") }
    }

    pub fn use_name(&mut self, name: &str) {
        self.name = unique("list") + name;
    }

    fn key(&self) -> String {
        format!("{}{}", hash_tag(&self.name), self.name)
    }

    fn redis_or_etcd(&self) -> Result<&Redis, &Etcd> {
        match &self.server {
            Server::Redis(redis) => Ok(redis),
            Server::Cluster(redis) => Ok(redis),
            Server::Etcd(etcd) => Err(etcd),
        }
    }

    /// With connections of its own. It has not claimed yet.
    pub fn holder(&self, token: u64) -> Holder {
        let (name, proxy) = (&self.name, &self.proxy);
        let handle = match self.redis_or_etcd() {
            Ok(redis) => {
                let store = RedisStore::new(&redis.url_via(proxy)).unwrap();
                Handle::Redis(attach(store, name, Mode::Writer, token))
            }
            Err(etcd) => {
                let store = EtcdStore::new(&etcd.url_via(proxy)).unwrap();
                Handle::Etcd(attach(store, name, Mode::Writer, token))
            }
        };
        Holder { handle, key: self.key() }
    }

    pub async fn stored(&self) -> String {
        match self.redis_or_etcd() {
            Ok(redis) => redis.query::<Option<_>>(&["GET", &self.key()]).await.unwrap_or_default(),
            Err(etcd) => {
                let found = etcd.client().await.get(self.key(), None).await.unwrap();
                found.kvs().iter().map(|found| found.value_str().unwrap()).collect()
            }
        }
    }

    pub async fn write_unfenced(&self, value: &str) {
        match self.redis_or_etcd() {
            Ok(redis) => drop(redis.command(&["SET", &self.key(), value]).await),
            Err(etcd) => drop(etcd.client().await.put(self.key(), value, None).await.unwrap()),
        }
    }

    /// Starts the holder's write, and gives it with the connection that keeps it from the server.
    /// The key must be empty, and the runtime have one thread: nothing moves between two polls.
    pub async fn hold_write<'a>(
        &self,
        holder: &'a Holder,
        value: &'a str,
    ) -> (Pin<Box<impl Future<Output = Result<()>> + use<'a>>>, Connection) {
        // The write will take the connection that this one has made.
        holder.write("").await.unwrap();
        let connection = self.proxy.connections().pop().unwrap();
        let mut write = Box::pin(holder.write(value));
        if self.redis_or_etcd().is_ok() {
            // A checkout sends UNWATCH and PING, which have to get through.
            let (sent, replied) = (connection.requests(), connection.reply_bytes());
            drive_until(&mut write, || connection.requests() >= sent + 2).await;
            let validated = || async { connection.reply_bytes() > replied };
            eventually(PATIENCE, "the pool's ping is answered", validated).await;
        }
        connection.hold_requests();
        drive_until(&mut write, || connection.has_sent(value)).await;
        assert_eq!(connection.held_requests(), 1);
        (write, connection)
    }
}

async fn drive_until(
    write: &mut (impl Future<Output = Result<()>> + Unpin),
    done: impl Fn() -> bool,
) {
    while !done() {
        let outcome = (&mut *write).now_or_never();
        assert!(outcome.is_none(), "the write was not held: {outcome:?}");
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

enum Handle {
    Redis(Fenced<RedisStore>),
    Etcd(Fenced<EtcdStore>),
}

pub struct Holder {
    handle: Handle,
    key: String,
}

impl Holder {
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
