//! A Redis primary and one replica, which a test can cut off and promote.

use crate::replication::HEALING_TIMEOUT;
use crate::{Proxy, Redis, eventually};

/// Two servers, and no sentinel.
pub struct RedisPair {
    /// The server that takes writes.
    pub primary: Redis,
    /// The other one.
    pub replica: Redis,
    /// Carries the replication. Freeze it to cut the replica off.
    pub link: Proxy,
}

impl RedisPair {
    /// A private pair whose replica confirms writes.
    pub async fn start() -> Self {
        let primary = Redis::start_with(&["--repl-diskless-sync-delay", "0"]).await;
        let link = Proxy::start(primary.address()).await;
        let port = link.address().port().to_string();
        let replica = Redis::start_with(&["--replicaof", "127.0.0.1", &port]).await;
        let mut write = redis::pipe();
        write.set("first", "").ignore().cmd("WAIT").arg(1).arg(100);
        eventually(HEALING_TIMEOUT, "the replica confirms a write", || async {
            write.query_async(&mut primary.connection().await).await == Ok((1,))
        })
        .await;
        Self { primary, replica, link }
    }

    /// The primary's URL, with `replicas=1`.
    pub fn url(&self) -> String {
        format!("{}?replicas=1", self.primary.url())
    }

    /// Makes the replica a primary too, and gives its URL.
    pub async fn promote(&self) -> String {
        self.replica.command(&["REPLICAOF", "NO", "ONE"]).await;
        self.replica.url()
    }
}
