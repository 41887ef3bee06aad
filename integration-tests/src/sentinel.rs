//! A Redis primary and two replicas, watched by three sentinels.

use std::collections::HashMap;

use futures_util::future::join_all;

use crate::replication::{self, HEALING_TIMEOUT, probe, replicates};
use crate::wait::until_some;
use crate::{Redis, eventually};

const MEMBERS: usize = 3;
const SENTINELS: usize = 3;

/// With Sentinel's own periods, a deposed primary would stay one for eight seconds.
const SHORT_PERIODS: &str = "SENTINEL DEBUG info-period 300 ping-period 250 ask-period 100 \
    publish-period 150 tilt-period 500";

type Fields = HashMap<String, String>;

/// A Sentinel deployment that notices a failure in half a second.
///
/// A member that starts again does so as an empty primary, until the sentinels correct it.
pub struct Sentinel {
    members: Vec<Redis>,
    sentinels: Vec<Redis>,
}

impl Sentinel {
    /// The name under which the sentinels know the primary.
    pub const SERVICE: &str = "main";

    /// A private, healthy deployment.
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// The same with more arguments for each member, such as `["--appendonly", "yes"]`.
    pub async fn start_with(extra: &[&str]) -> Self {
        let args = replication::arguments(extra);
        let members = join_all((0..MEMBERS).map(|_| Redis::start_with(&args))).await;
        let port = members[0].address().port().to_string();
        for replica in &members[1..] {
            replica.command(&["REPLICAOF", "127.0.0.1", &port]).await;
        }
        let service = Self::SERVICE;
        // By default a failover would begin after 30 s, be retried after minutes, and bring the
        // replicas over one at a time.
        let config = format!(
            "sentinel monitor {service} 127.0.0.1 {port} 2\n\
             sentinel auth-user {service} peer\n\
             sentinel auth-pass {service} unused\n\
             sentinel down-after-milliseconds {service} 500\n\
             sentinel failover-timeout {service} 1500\n\
             sentinel parallel-syncs {service} 2\n"
        );
        let sentinels = join_all((0..SENTINELS).map(|_| Redis::start_sentinel(&config))).await;
        let this = Self { members, sentinels };
        this.wait_until_healthy().await;
        this
    }

    /// `redis+sentinel://…`, with every sentinel.
    pub fn url(&self) -> String {
        format!("redis+sentinel://{}/{}", replication::addresses(&self.sentinels), Self::SERVICE)
    }

    /// The servers that hold data, whatever their roles.
    pub fn members(&self) -> &[Redis] {
        &self.members
    }

    /// The sentinels.
    pub fn sentinels(&self) -> &[Redis] {
        &self.sentinels
    }

    /// The member that most sentinels name. It may be down, if they have yet to replace it.
    pub async fn primary(&self) -> &Redis {
        until_some(HEALING_TIMEOUT, "most sentinels name one primary", || self.named_by(2)).await
    }

    /// The members other than `primary`.
    pub fn replicas_of(&self, primary: &Redis) -> Vec<&Redis> {
        self.members.iter().filter(|member| member.address() != primary.address()).collect()
    }

    /// Waits until most sentinels name another primary than `old`, and returns it.
    pub async fn successor_of(&self, old: &Redis) -> &Redis {
        let other = || async { self.named_by(2).await.filter(|it| it.address() != old.address()) };
        until_some(HEALING_TIMEOUT, "the sentinels name a new primary", other).await
    }

    /// Has a sentinel replace the primary although it is well, and returns the new one.
    pub async fn fail_over(&self) -> &Redis {
        let old = self.primary().await;
        let sentinel = &self.sentinels[0];
        // A failover that takes too long is abandoned. While one is under way, this is refused.
        let replaced = || async {
            let named = port_named_by(sentinel).await;
            if named == Some(old.address().port()) {
                probe::<()>(sentinel, &["SENTINEL", "FAILOVER", Self::SERVICE]).await;
            }
            named.is_some_and(|port| port != old.address().port())
        };
        eventually(HEALING_TIMEOUT, "a sentinel replaces the primary", replaced).await;
        self.successor_of(old).await
    }

    /// Makes `member` refuse the sentinels and its replicas, while its clients stay connected.
    ///
    /// A primary is thereby cut off in both directions, and goes on accepting writes after it has
    /// been replaced. A replica still receives from its primary, since it opened that link itself.
    pub async fn isolate(&self, member: &Redis) {
        replication::refuse_peers(member).await;
    }

    /// Undoes [`isolate`](Self::isolate).
    pub async fn rejoin(&self, member: &Redis) {
        replication::admit_peers(member).await;
    }

    /// Waits until all sentinels see each other and one primary, with both replicas in step.
    /// Call it after starting a sentinel again, which forgets its short periods.
    pub async fn wait_until_healthy(&self) {
        for sentinel in &self.sentinels {
            sentinel.command(&Vec::from_iter(SHORT_PERIODS.split_whitespace())).await;
        }
        eventually(HEALING_TIMEOUT, "Sentinel is healthy", || self.is_healthy()).await;
    }

    async fn is_healthy(&self) -> bool {
        let Some(primary) = self.named_by(SENTINELS).await else { return false };
        replicates(primary, &self.replicas_of(primary)).await
            && !join_all(self.sentinels.iter().map(sees_all_well)).await.contains(&false)
    }

    async fn named_by(&self, least: usize) -> Option<&Redis> {
        let named = join_all(self.sentinels.iter().map(port_named_by)).await;
        self.members.iter().find(|member| {
            named.iter().filter(|port| **port == Some(member.address().port())).count() >= least
        })
    }
}

async fn port_named_by(sentinel: &Redis) -> Option<u16> {
    let request = ["SENTINEL", "GET-MASTER-ADDR-BY-NAME", Sentinel::SERVICE];
    probe::<(String, u16)>(sentinel, &request).await.map(|(_, port)| port)
}

async fn sees_all_well(sentinel: &Redis) -> bool {
    let has =
        |fields: &Fields, name: &str, value: &str| fields.get(name).is_some_and(|it| it == value);
    let list = async |what| {
        let listed = probe::<Vec<Fields>>(sentinel, &["SENTINEL", what, Sentinel::SERVICE]).await;
        listed.unwrap_or_default()
    };
    let primary = probe::<Fields>(sentinel, &["SENTINEL", "MASTER", Sentinel::SERVICE]).await;
    let (replicas, others) = (list("REPLICAS").await, list("SENTINELS").await);
    let in_step = |it: &&Fields| has(it, "flags", "slave") && has(it, "master-link-status", "ok");
    // Valkey 9 goes on listing a peer's vote against the primary that has been replaced.
    let is_up =
        |it: &&Fields| has(it, "flags", "sentinel") || has(it, "flags", "sentinel,master_down");
    primary.is_some_and(|it| has(&it, "flags", "master"))
        && replicas.iter().filter(in_step).count() == MEMBERS - 1
        && others.iter().filter(is_up).count() == SENTINELS - 1
}
