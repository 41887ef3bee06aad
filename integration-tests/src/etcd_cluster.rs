//! An etcd cluster of three members.

use futures_util::future::join_all;
use tokio::time::timeout;

use crate::replication::{HEALING_TIMEOUT, PROBE_TIMEOUT};
use crate::wait::until_some;
use crate::{Etcd, EtcdSnapshot, Port, Proxy, eventually};

const MEMBERS: usize = 3;

/// Three members, which reach each other through a proxy before each one's peer port.
pub struct EtcdCluster {
    members: Vec<Etcd>,
    proxies: Vec<Proxy>,
}

impl EtcdCluster {
    /// A private, healthy cluster with the default settings.
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// The same with more arguments for each member, such as `["--election-timeout=500"]`.
    pub async fn start_with(extra: &[&str]) -> Self {
        let peers = [(); MEMBERS].map(|()| Port::reserve());
        let proxies = join_all(peers.iter().map(|peer| Proxy::start(peer.address()))).await;
        let advertised = Vec::from_iter(proxies.iter().map(Proxy::address));
        let peers = peers.into_iter().enumerate();
        let members = join_all(
            peers.map(|(index, peer)| Etcd::start_member(index, peer, &advertised, extra)),
        );
        let this = Self { members: members.await, proxies };
        this.wait_until_healthy().await;
        this
    }

    /// `etcd://…`, with every member.
    pub fn url(&self) -> String {
        let addresses = self.members.iter().map(|member| member.address().to_string());
        format!("etcd://{}", Vec::from_iter(addresses).join(","))
    }

    /// The members, in the order of the URL.
    pub fn members(&self) -> &[Etcd] {
        &self.members
    }

    /// Waits until just one member answers that it leads, and returns it.
    pub async fn leader(&self) -> &Etcd {
        let sole_leader = || async {
            let views = join_all(self.members.iter().map(view)).await;
            let mut leaders = (self.members.iter().zip(views))
                .filter(|(_, view)| view.is_some_and(|view| view.id == view.leader));
            leaders.next().filter(|_| leaders.next().is_none()).map(|(member, _)| member)
        };
        until_some(HEALING_TIMEOUT, "etcd has one leader", sole_leader).await
    }

    /// Has the leader hand over to the next member, and returns that one.
    pub async fn fail_over(&self) -> &Etcd {
        let next = &self.members[(self.index_of(self.leader().await) + 1) % MEMBERS];
        let handed_over = || async {
            let id = view(next).await?.id;
            self.leader().await.client().await.move_leader(id).await.ok()
        };
        until_some(HEALING_TIMEOUT, "the leader hands over", handed_over).await;
        next
    }

    /// Freezes the connections that the others make to `member`. Clients still reach it.
    ///
    /// Raft messages travel against the direction of dialling, so this cuts one way: `member`
    /// hears the others and is not heard. After five seconds etcd gives up on those connections,
    /// and `member` gets through again on ones that it dials itself.
    pub fn mute(&self, member: &Etcd) {
        self.proxies[self.index_of(member)].freeze();
    }

    /// Undoes [`mute`](Self::mute). What was held back arrives late.
    pub fn unmute(&self, member: &Etcd) {
        self.proxies[self.index_of(member)].thaw();
    }

    /// Kills all members and starts them from `snapshot`, which takes the revision back.
    pub async fn restore(&self, snapshot: &EtcdSnapshot) {
        join_all(self.members.iter().map(Etcd::kill)).await;
        join_all(self.members.iter().map(|member| member.restore(snapshot))).await;
    }

    /// Waits until all members name one leader, and each serves a read that needs a quorum.
    pub async fn wait_until_healthy(&self) {
        let healthy = || async {
            let leaders = join_all(self.members.iter().map(leader_if_serving)).await;
            leaders.iter().all(|leader| leader.is_some() && *leader == leaders[0])
        };
        eventually(HEALING_TIMEOUT, "etcd is healthy", healthy).await;
    }

    fn index_of(&self, member: &Etcd) -> usize {
        let index = self.members.iter().position(|it| it.address() == member.address());
        index.expect("a member of this cluster")
    }
}

#[derive(Clone, Copy)]
struct View {
    id: u64,
    leader: u64,
}

async fn view(member: &Etcd) -> Option<View> {
    let status = timeout(PROBE_TIMEOUT, member.client().await.status()).await.ok()?.ok()?;
    Some(View { id: status.header()?.member_id(), leader: status.leader() })
}

async fn leader_if_serving(member: &Etcd) -> Option<u64> {
    timeout(PROBE_TIMEOUT, member.client().await.get("health", None)).await.ok()?.ok()?;
    Some(view(member).await?.leader).filter(|leader| *leader != 0)
}
