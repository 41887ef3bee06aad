//! A Redis Cluster of three primaries with a replica each.

use std::ops::RangeInclusive;

use futures_util::future::join_all;

use crate::replication::{self, HEALING_TIMEOUT, probe, replicates};
use crate::wait::until_some;
use crate::{Redis, eventually};

const SLOTS: [RangeInclusive<u16>; RedisCluster::SHARDS] = [0..=5460, 5461..=10922, 10923..=16383];

/// By default each failover would take 15 s to begin.
/// The last two keep every replica in its shard, and eligible however far behind it is.
const SETTINGS: &str = "--cluster-node-timeout 500 \
    --cluster-allow-replica-migration no --cluster-replica-validity-factor 0";

/// A cluster that notices a failure in half a second.
///
/// Its shards are numbered from 0, and each keeps its two members through every failover.
pub struct RedisCluster {
    members: Vec<Redis>,
}

impl RedisCluster {
    /// How many primaries there are.
    pub const SHARDS: usize = 3;

    /// A private, healthy cluster.
    pub async fn start() -> Self {
        let args = replication::arguments(&Vec::from_iter(SETTINGS.split_whitespace()));
        let members = join_all((0..2 * Self::SHARDS).map(|_| Redis::start_node(&args))).await;
        let this = Self { members };
        for (shard, slots) in SLOTS.iter().enumerate() {
            let (first, last) = (slots.start().to_string(), slots.end().to_string());
            let primary = &this.shard(shard)[0];
            primary.command(&["CLUSTER", "ADDSLOTSRANGE", &first, &last]).await;
            primary.command(&["CLUSTER", "SET-CONFIG-EPOCH", &(shard + 1).to_string()]).await;
        }
        for member in &this.members[1..] {
            let port = member.address().port().to_string();
            this.members[0].command(&["CLUSTER", "MEET", "127.0.0.1", &port]).await;
        }
        for pair in this.members.chunks(2) {
            let id: String = pair[0].query(&["CLUSTER", "MYID"]).await;
            let request = ["CLUSTER", "REPLICATE", &id];
            let follow = || probe::<()>(&pair[1], &request);
            until_some(HEALING_TIMEOUT, "a replica has met its primary", follow).await;
        }
        this.wait_until_healthy().await;
        this
    }

    /// `redis+cluster://…`, with every member.
    pub fn url(&self) -> String {
        format!("redis+cluster://{}", replication::addresses(&self.members))
    }

    /// All six members, shard by shard.
    pub fn members(&self) -> &[Redis] {
        &self.members
    }

    /// The two members of `shard`, whatever their roles.
    pub fn shard(&self, shard: usize) -> &[Redis] {
        &self.members[2 * shard..][..2]
    }

    /// The shard that had `key`'s slot at the start.
    pub async fn shard_of(&self, key: &str) -> usize {
        let slot: u16 = self.members[0].query(&["CLUSTER", "KEYSLOT", key]).await;
        SLOTS.iter().position(|slots| slots.contains(&slot)).expect("every slot has a shard")
    }

    /// Waits until just one of the shard's members answers that it is a primary, and returns it.
    pub async fn primary(&self, shard: usize) -> &Redis {
        self.roles(shard).await.0
    }

    /// The member of `shard` that is not its [`primary`](Self::primary).
    pub async fn replica(&self, shard: usize) -> &Redis {
        self.roles(shard).await.1
    }

    async fn roles(&self, shard: usize) -> (&Redis, &Redis) {
        let pair = self.shard(shard);
        let settled = || async {
            match tokio::join!(is_primary(&pair[0]), is_primary(&pair[1])) {
                (true, false) => Some((&pair[0], &pair[1])),
                (false, true) => Some((&pair[1], &pair[0])),
                _ => None,
            }
        };
        until_some(HEALING_TIMEOUT, "the shard has one primary", settled).await
    }

    /// Promotes the replica of `shard` and returns it. Nothing waits for it to catch up.
    pub async fn fail_over(&self, shard: usize) -> &Redis {
        let replica = self.replica(shard).await;
        // Refused only if an election has promoted it meanwhile.
        probe::<()>(replica, &["CLUSTER", "FAILOVER", "TAKEOVER"]).await;
        eventually(HEALING_TIMEOUT, "the replica is promoted", || is_primary(replica)).await;
        replica
    }

    /// Makes `primary` refuse its replica. Clients and the cluster bus still reach both, so no
    /// election follows, but a failover loses what was written since.
    pub async fn cut_replication(&self, primary: &Redis) {
        replication::refuse_peers(primary).await;
    }

    /// Undoes [`cut_replication`](Self::cut_replication).
    pub async fn mend_replication(&self, primary: &Redis) {
        replication::admit_peers(primary).await;
    }

    /// Waits until all members serve, suspect nobody and agree on the primaries, and every replica
    /// is in step.
    pub async fn wait_until_healthy(&self) {
        eventually(HEALING_TIMEOUT, "Redis Cluster is healthy", || self.is_healthy()).await;
    }

    async fn is_healthy(&self) -> bool {
        for shard in 0..Self::SHARDS {
            let (primary, replica) = self.roles(shard).await;
            if !replicates(primary, &[replica]).await {
                return false;
            }
        }
        let views = join_all(self.members.iter().map(primaries_if_all_well)).await;
        views.iter().all(|view| view.is_some() && *view == views[0])
    }
}

async fn is_primary(member: &Redis) -> bool {
    let info = probe::<String>(member, &["INFO", "replication"]).await;
    info.is_some_and(|info| info.contains("role:master"))
}

/// The sorted ids of the primaries, if `member` serves and finds no fault with any other.
async fn primaries_if_all_well(member: &Redis) -> Option<Vec<String>> {
    let info: String = probe(member, &["CLUSTER", "INFO"]).await?;
    let nodes: String = probe(member, &["CLUSTER", "NODES"]).await?;
    let primaries = nodes.lines().filter(|line| line.contains("master"));
    let mut ids = Vec::from_iter(primaries.filter_map(|it| Some(it.split_once(' ')?.0.to_owned())));
    ids.sort();
    let is_well = info.contains("cluster_state:ok")
        && nodes.lines().count() == 2 * RedisCluster::SHARDS
        && ids.len() == RedisCluster::SHARDS
        && !["fail", "handshake", "disconnected"].iter().any(|sign| nodes.contains(sign));
    is_well.then_some(ids)
}
