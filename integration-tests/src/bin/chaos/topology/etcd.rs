//! Three members of etcd.

use std::cell::Cell;

use futures_util::future::join_all;
use integration_tests::{Etcd, EtcdCluster, EtcdSnapshot, Proxy, SOON, eventually};
use leasehold::adapter::async_trait;
use tokio::time::sleep;

use super::{Topology, silence};
use crate::plan::Fault;
use crate::plan::Kind::{self, Failover, Flush, Kill, Partition, Pause, Pooler, Restore, Silence};

pub struct Members {
    cluster: EtcdCluster,
    fronts: Vec<Proxy>,
    is_durable: bool,
    /// What the next restore goes back to.
    old: Cell<Option<EtcdSnapshot>>,
}

impl Members {
    pub async fn start(is_durable: bool) -> Self {
        let cluster =
            EtcdCluster::start_with(&["--heartbeat-interval=50", "--election-timeout=500"]).await;
        let fronts = join_all(cluster.members().iter().map(|it| Proxy::start(it.address()))).await;
        let old = Cell::new(Some(cluster.leader().await.snapshot().await));
        Self { cluster, fronts, is_durable, old }
    }
}

#[async_trait(?Send)]
impl Topology for Members {
    fn kinds(&self) -> &'static [Kind] {
        match self.is_durable {
            true => &[Kill, Pause, Partition, Failover, Silence],
            false => &[Kill, Pause, Partition, Failover, Flush, Restore],
        }
    }

    fn urls(&self) -> Vec<String> {
        let addresses = Vec::from_iter(self.fronts.iter().map(|it| it.address().to_string()));
        vec![format!("etcd://{}", addresses.join(","))]
    }

    fn fronts(&self) -> &[Proxy] {
        &self.fronts
    }

    async fn inject(&self, fault: Fault) {
        let (cluster, leader) = (&self.cluster, self.cluster.leader().await);
        let follows = |member: &&Etcd| member.address() != leader.address();
        let others = Vec::from_iter(cluster.members().iter().filter(follows));
        let victim = if fault.hits_primary { leader } else { others[fault.choose(others.len())] };
        match fault.kind {
            Kill => {
                // One time in four, all at once.
                let all = Vec::from_iter(cluster.members());
                let victims = if fault.choose(4) == 0 { all } else { vec![victim] };
                join_all(victims.iter().map(|it| it.kill())).await;
                sleep(fault.length).await;
                join_all(victims.iter().map(|it| it.start_again())).await;
            }
            Pause => {
                victim.pause().await;
                sleep(fault.length).await;
                victim.resume().await;
            }
            Partition => {
                cluster.mute(victim);
                sleep(fault.length).await;
                cluster.unmute(victim);
            }
            Failover => _ = cluster.fail_over().await,
            Silence => silence(self, fault).await,
            Flush => {
                let all = || Some(etcd_client::DeleteOptions::new().with_all_keys());
                let deleted = || async { leader.client().await.delete("", all()).await.is_ok() };
                eventually(SOON, "etcd deletes all keys", deleted).await;
            }
            Restore => {
                let old = self.old.replace(Some(leader.snapshot().await));
                cluster.restore(&old.expect("keep a snapshot")).await;
            }
            Pooler => unreachable!("etcd has none"),
        }
    }

    async fn wait_until_healthy(&self) {
        self.cluster.wait_until_healthy().await;
    }
}
