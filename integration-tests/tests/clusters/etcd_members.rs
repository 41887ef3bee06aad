//! Three members, of which one is out at a time.

use std::time::Duration;

use futures_util::future::join_all;
use integration_tests::{EtcdCluster, NAME, Proxy, SOON, eventually, until_renewed};
use leasehold::{Fenced, Locks};
use leasehold_etcd::{EtcdBackend, EtcdStore};
use tokio::time::timeout;

use super::workload::{count, counts_and_lists, increment};

const TTL: Duration = Duration::from_secs(10);

fn connect(cluster: &EtcdCluster) -> (Locks, EtcdStore) {
    let locks = Locks::builder(EtcdBackend::new(&cluster.url()).unwrap()).ttl(TTL);
    (locks.build().unwrap(), EtcdStore::new(&cluster.url()).unwrap())
}

/// Each client picks a member at random, so it takes several to meet most faults.
struct Holders(Vec<(Locks, Fenced<EtcdStore>)>);

impl Holders {
    async fn start(cluster: &EtcdCluster) -> Self {
        let hold = async |number| {
            let (locks, store) = connect(cluster);
            let held = locks.lock(format!("held/{number}")).claim(&store).await.unwrap();
            (locks, held)
        };
        Self(join_all((0..4).map(hold)).await)
    }

    async fn acquire_write_and_renew(&self) {
        let work = self.0.iter().map(async |(locks, held)| {
            let passing = async {
                locks.lock(NAME).wait(SOON).await.unwrap().release().await.unwrap();
            };
            tokio::join!(passing, increment(held), until_renewed(held.guard().unwrap()));
        });
        join_all(work).await;
    }

    async fn release_after(self, rounds: usize) {
        for (_, held) in self.0 {
            assert_eq!(count(&held).await, rounds);
            held.release().await.unwrap();
        }
    }
}

#[tokio::test]
async fn serves_as_backend_and_store_while_each_member_is_killed_in_turn() {
    let cluster = EtcdCluster::start().await;
    counts_and_lists(|| connect(&cluster)).await;
    let holders = Holders::start(&cluster).await;
    for member in cluster.members() {
        member.kill().await;
        holders.acquire_write_and_renew().await;
        member.start_again().await;
        cluster.wait_until_healthy().await;
    }
    holders.release_after(cluster.members().len()).await;
}

#[tokio::test]
async fn holds_survive_while_each_member_is_frozen_in_turn() {
    let cluster = EtcdCluster::start().await;
    let holders = Holders::start(&cluster).await;
    for member in cluster.members() {
        member.pause().await;
        holders.acquire_write_and_renew().await;
        member.resume().await;
        cluster.wait_until_healthy().await;
    }
    holders.release_after(cluster.members().len()).await;
}

/// As when the leader freezes, but the election lasts for as long as the test wants.
#[tokio::test]
async fn a_member_without_a_leader_is_quoted_and_asked_again_while_another_is_silent() {
    let cluster = EtcdCluster::start().await;
    let [asked, voter, silent] = cluster.members() else { panic!("three members") };
    let proxy = Proxy::start(asked.address()).await;
    let client = |limit| {
        let backend = EtcdBackend::new(&format!("etcd://{},{}", proxy.address(), silent.address()));
        Locks::builder(backend.unwrap()).timeout(limit).build().unwrap()
    };
    tokio::join!(voter.pause(), silent.pause());
    eventually(SOON, "the error gives the member's reason", async || {
        let status = client(Duration::from_secs(2)).status(NAME).await;
        status.unwrap_err().to_string().contains("no leader")
    })
    .await;

    // One attempt, which is a third of this, outlasts the wait below.
    let (locks, connections) = (client(SOON * 6), proxy.total_connections());
    let election = async {
        let is_asked_again = async || proxy.total_connections() >= connections + 2;
        eventually(SOON, "the member is asked again", is_asked_again).await;
        voter.resume().await;
    };
    let (status, ()) = tokio::join!(timeout(SOON, locks.status(NAME)), election);
    status.expect("an answer within the first attempt").unwrap();
}
