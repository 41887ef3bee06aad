//! Redis under Sentinel, and as a Cluster.

use std::cell::RefCell;
use std::time::Duration;

use futures_util::future::join_all;
use integration_tests::{Proxy, Redis, RedisCluster, RedisSnapshot, SOON, Sentinel, eventually};
use leasehold::adapter::async_trait;
use tokio::time::sleep;

use super::{Topology, silence};
use crate::plan::Fault;
use crate::plan::Kind::{self, Failover, Flush, Kill, Partition, Pause, Pooler, Restore, Silence};

const LOSSY_FAULTS: &[Kind] = &[Kill, Pause, Partition, Failover, Flush, Restore];
const PERSISTENCE: [&str; 4] = ["--appendonly", "yes", "--appendfsync", "always"];
const ENDPOINT_LAG: Duration = Duration::from_millis(100);

pub struct Watched {
    sentinel: Sentinel,
    /// Follows the primary as a hosted server's address does: open connections stay where they are.
    endpoint: [Proxy; 1],
    is_durable: bool,
    /// What the next restore goes back to.
    old: RefCell<RedisSnapshot>,
}

impl Watched {
    pub async fn start(is_durable: bool) -> Self {
        let sentinel = Sentinel::start_with(if is_durable { &PERSISTENCE } else { &[] }).await;
        let primary = sentinel.primary().await;
        let (endpoint, old) = ([Proxy::start(primary.address()).await], primary.snapshot().await);
        Self { sentinel, endpoint, is_durable, old: old.into() }
    }

    async fn moving_the_endpoint(&self, work: impl Future<Output = ()>) {
        let follow = async || self.endpoint[0].redirect(self.sentinel.primary().await.address());
        tokio::select! {
            () = work => follow().await,
            () = async { loop { tokio::join!(follow(), sleep(ENDPOINT_LAG)); } } => {}
        }
    }

    async fn damage(&self, fault: Fault) {
        let (all, primary) = (&self.sentinel, self.sentinel.primary().await);
        let others = Vec::from_iter(all.replicas_of(primary).into_iter().chain(all.sentinels()));
        let victim = if fault.hits_primary { primary } else { others[fault.choose(others.len())] };
        match fault.kind {
            Kill => kill(victim, fault.length).await,
            Pause => pause(victim, fault.length).await,
            Partition => {
                all.isolate(primary).await;
                tokio::join!(all.successor_of(primary), sleep(fault.length));
                all.rejoin(primary).await;
            }
            Failover => _ = all.fail_over().await,
            Silence => silence(self, fault).await,
            Flush => flush(all.members()).await,
            Restore => {
                let old = self.old.replace(primary.snapshot().await);
                restore(all.members(), &old).await;
            }
            Pooler => unreachable!("Redis has none"),
        }
    }
}

#[async_trait(?Send)]
impl Topology for Watched {
    fn kinds(&self) -> &'static [Kind] {
        if self.is_durable { &[Kill, Pause, Partition, Failover, Silence] } else { LOSSY_FAULTS }
    }

    fn urls(&self) -> Vec<String> {
        // Both, since a sentinel may promote either.
        let options = if self.is_durable { "?replicas=2" } else { "" };
        let endpoint = format!("redis://{}", self.endpoint[0].address());
        [endpoint, self.sentinel.url()].map(|url| url + options).into()
    }

    fn fronts(&self) -> &[Proxy] {
        &self.endpoint
    }

    async fn inject(&self, fault: Fault) {
        self.moving_the_endpoint(self.damage(fault)).await;
    }

    async fn wait_until_healthy(&self) {
        self.moving_the_endpoint(self.sentinel.wait_until_healthy()).await;
    }
}

pub struct Shards {
    cluster: RedisCluster,
    /// For each shard, what its next restore goes back to.
    old: Vec<RefCell<RedisSnapshot>>,
}

impl Shards {
    pub async fn start() -> Self {
        let cluster = RedisCluster::start().await;
        let snapshot = async |shard| cluster.primary(shard).await.snapshot().await.into();
        let old = join_all((0..RedisCluster::SHARDS).map(snapshot)).await;
        Self { cluster, old }
    }
}

#[async_trait(?Send)]
impl Topology for Shards {
    fn kinds(&self) -> &'static [Kind] {
        LOSSY_FAULTS
    }

    fn urls(&self) -> Vec<String> {
        vec![self.cluster.url()]
    }

    /// Clients would go around them.
    fn fronts(&self) -> &[Proxy] {
        &[]
    }

    async fn inject(&self, fault: Fault) {
        let (cluster, shard) = (&self.cluster, fault.choose(RedisCluster::SHARDS));
        let primary = cluster.primary(shard).await;
        let victim = if fault.hits_primary { primary } else { cluster.replica(shard).await };
        match fault.kind {
            Kill => kill(victim, fault.length).await,
            Pause => pause(victim, fault.length).await,
            Partition => {
                cluster.cut_replication(primary).await;
                sleep(fault.length).await;
                cluster.fail_over(shard).await;
                cluster.mend_replication(primary).await;
            }
            Failover => _ = cluster.fail_over(shard).await,
            Flush => flush(cluster.shard(shard)).await,
            Restore => {
                let snapshot = primary.snapshot().await;
                restore(cluster.shard(shard), &self.old[shard].replace(snapshot)).await;
            }
            Silence | Pooler => unreachable!("a Cluster has no proxy"),
        }
    }

    async fn wait_until_healthy(&self) {
        self.cluster.wait_until_healthy().await;
    }
}

async fn kill(victim: &Redis, length: Duration) {
    victim.kill().await;
    sleep(length).await;
    victim.start_again().await;
}

async fn pause(victim: &Redis, length: Duration) {
    victim.pause().await;
    sleep(length).await;
    victim.resume().await;
}

/// Only the primary accepts, and under load the roles can change at any time.
async fn flush(members: &[Redis]) {
    let accepted = || async {
        let replies = join_all(members.iter().map(|it| it.try_query::<()>(&["FLUSHALL"]))).await;
        replies.iter().any(Result::is_ok)
    };
    eventually(SOON, "a primary accepts FLUSHALL", accepted).await;
}

/// All die first, or a survivor would hand the newer data back.
async fn restore(members: &[Redis], old: &RedisSnapshot) {
    join_all(members.iter().map(Redis::kill)).await;
    join_all(members.iter().map(|member| member.restore(old))).await;
}
