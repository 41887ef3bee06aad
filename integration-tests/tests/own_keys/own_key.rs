//! One key of the application's, which its holders reach through a proxy.

use std::pin::Pin;
use std::time::Duration;

use futures_util::FutureExt;
use integration_tests::{Connection, Kind, Proxy, SOON, Target, eventually, fence, unique};
use leasehold::{Mode, Result};
use leasehold_redis::hash_tag;

use super::holder::Holder;

pub struct OwnKey {
    target: Target,
    pub proxy: Proxy,
    name: String,
}

impl OwnKey {
    pub async fn on(kind: Kind) -> Self {
        let is_cluster = kind == Kind::RedisCluster;
        let target =
            if is_cluster { Target::private(kind).await } else { Target::shared(kind).await };
        let proxy = target.proxy().await;
        if is_cluster {
            // Or its clients would go around the proxy.
            let port = proxy.address().port().to_string();
            target.redis().command(&["CONFIG", "SET", "cluster-announce-port", &port]).await;
        }
        Self { target, proxy, name: unique("list") }
    }

    pub fn use_name(&mut self, name: &str) {
        self.name = unique("list") + name;
    }

    fn key(&self) -> String {
        format!("{}{}", hash_tag(&self.name), self.name)
    }

    pub fn holder(&self, token: u64) -> Holder {
        let (url, fence) =
            (self.target.url_via(&self.proxy), fence(&self.name, Mode::Writer, token));
        Holder::new(self.target.kind(), &url, fence, self.key())
    }

    pub async fn stored(&self) -> String {
        if self.target.kind() == Kind::Etcd {
            let found = self.target.etcd().client().await.get(self.key(), None).await.unwrap();
            return found.kvs().iter().map(|found| found.value_str().unwrap()).collect();
        }
        self.target.redis().query::<Option<_>>(&["GET", &self.key()]).await.unwrap_or_default()
    }

    pub async fn write_unfenced(&self, value: &str) {
        if self.target.kind() == Kind::Etcd {
            self.target.etcd().client().await.put(self.key(), value, None).await.unwrap();
        } else {
            self.target.redis().command(&["SET", &self.key(), value]).await;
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
        if self.target.kind() != Kind::Etcd {
            // A checkout sends a ping, which has to get through.
            let (sent, replied) = (connection.requests(), connection.reply_bytes());
            drive_until(&mut write, || connection.requests() > sent).await;
            let validated = || async { connection.reply_bytes() > replied };
            eventually(SOON, "the pool's ping is answered", validated).await;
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
