//! What each kind of fault means on each topology.

use std::time::Duration;

use futures_util::future::join_all;
use integration_tests::{
    Etcd, EtcdCluster, EtcdSnapshot, Redis, RedisCluster, RedisSnapshot, Sentinel, eventually,
};
use tokio::time::sleep;

use crate::plan::{Fault, Kind};

const FLUSH_TIMEOUT: Duration = Duration::from_secs(30);

pub trait Topology {
    type Snapshot;

    async fn start() -> Self;
    fn url(&self) -> String;
    async fn snapshot(&self) -> Self::Snapshot;
    /// Does the damage and takes its cause away. A restore goes back to `old`.
    async fn inject(&self, fault: Fault, old: &Self::Snapshot);
    async fn wait_until_healthy(&self);
}

impl Topology for Sentinel {
    type Snapshot = RedisSnapshot;

    async fn start() -> Self {
        Self::start().await
    }

    fn url(&self) -> String {
        self.url()
    }

    async fn snapshot(&self) -> RedisSnapshot {
        self.primary().await.snapshot().await
    }

    async fn inject(&self, fault: Fault, old: &RedisSnapshot) {
        let primary = self.primary().await;
        let others = Vec::from_iter(self.replicas_of(primary).into_iter().chain(self.sentinels()));
        let victim = if fault.hits_primary { primary } else { others[fault.choose(others.len())] };
        match fault.kind {
            Kind::Kill => kill(victim, fault.length).await,
            Kind::Pause => pause(victim, fault.length).await,
            Kind::Partition => {
                self.isolate(primary).await;
                tokio::join!(self.successor_of(primary), sleep(fault.length));
                self.rejoin(primary).await;
            }
            Kind::Failover => _ = self.fail_over().await,
            Kind::Flush => flush(self.members()).await,
            Kind::Restore => restore(self.members(), old).await,
        }
    }

    async fn wait_until_healthy(&self) {
        self.wait_until_healthy().await;
    }
}

impl Topology for RedisCluster {
    /// By shard.
    type Snapshot = Vec<RedisSnapshot>;

    async fn start() -> Self {
        Self::start().await
    }

    fn url(&self) -> String {
        self.url()
    }

    async fn snapshot(&self) -> Self::Snapshot {
        join_all((0..Self::SHARDS).map(async |shard| self.primary(shard).await.snapshot().await))
            .await
    }

    async fn inject(&self, fault: Fault, old: &Self::Snapshot) {
        let shard = fault.choose(Self::SHARDS);
        let primary = self.primary(shard).await;
        let victim = if fault.hits_primary { primary } else { self.replica(shard).await };
        match fault.kind {
            Kind::Kill => kill(victim, fault.length).await,
            Kind::Pause => pause(victim, fault.length).await,
            Kind::Partition => {
                self.cut_replication(primary).await;
                sleep(fault.length).await;
                self.fail_over(shard).await;
                self.mend_replication(primary).await;
            }
            Kind::Failover => _ = self.fail_over(shard).await,
            Kind::Flush => flush(self.shard(shard)).await,
            Kind::Restore => restore(self.shard(shard), &old[shard]).await,
        }
    }

    async fn wait_until_healthy(&self) {
        self.wait_until_healthy().await;
    }
}

impl Topology for EtcdCluster {
    type Snapshot = EtcdSnapshot;

    async fn start() -> Self {
        Self::start_with(&["--heartbeat-interval=50", "--election-timeout=500"]).await
    }

    fn url(&self) -> String {
        self.url()
    }

    async fn snapshot(&self) -> EtcdSnapshot {
        self.leader().await.snapshot().await
    }

    async fn inject(&self, fault: Fault, old: &EtcdSnapshot) {
        let leader = self.leader().await;
        let follows = |member: &&Etcd| member.address() != leader.address();
        let others = Vec::from_iter(self.members().iter().filter(follows));
        let victim = if fault.hits_primary { leader } else { others[fault.choose(others.len())] };
        match fault.kind {
            Kind::Kill => {
                victim.kill().await;
                sleep(fault.length).await;
                victim.start_again().await;
            }
            Kind::Pause => {
                victim.pause().await;
                sleep(fault.length).await;
                victim.resume().await;
            }
            Kind::Partition => {
                self.mute(victim);
                sleep(fault.length).await;
                self.unmute(victim);
            }
            Kind::Failover => _ = self.fail_over().await,
            Kind::Flush => {
                let all = || Some(etcd_client::DeleteOptions::new().with_all_keys());
                let deleted = || async { leader.client().await.delete("", all()).await.is_ok() };
                eventually(FLUSH_TIMEOUT, "etcd deletes all keys", deleted).await;
            }
            Kind::Restore => self.restore(old).await,
        }
    }

    async fn wait_until_healthy(&self) {
        self.wait_until_healthy().await;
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
    eventually(FLUSH_TIMEOUT, "a primary accepts FLUSHALL", accepted).await;
}

/// All die first, or a survivor would hand the newer data back.
async fn restore(members: &[Redis], old: &RedisSnapshot) {
    join_all(members.iter().map(Redis::kill)).await;
    join_all(members.iter().map(|member| member.restore(old))).await;
}
