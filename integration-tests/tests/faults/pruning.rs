//! A prune runs while a distant client locks names that the store has never seen.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use integration_tests::{Postgres, Proxy};
use leasehold::{ErrorKind, Fenced, Prune, Resume, Tasks};

use crate::support::*;

const TASKS: u64 = 40;
const ROUND_TRIP: Duration = Duration::from_millis(20);

run_on!(a_prune_refuses_no_new_name: redis, redis_cluster, etcd);
async fn a_prune_refuses_no_new_name(kind: Kind) {
    let site = Site::shared(kind).await;
    let proxy = site.proxy().await;
    proxy.delay(ROUND_TRIP);
    prune_beside_a_distant_client(&site.store_url(), &site.url_via(&proxy)).await;
}

#[test]
fn a_prune_refuses_no_new_name_on_postgres() {
    run(async {
        let database = Postgres::shared().await.database();
        let proxy = Proxy::start(Postgres::shared().await.address()).await;
        proxy.delay(ROUND_TRIP);
        prune_beside_a_distant_client(&database.url(), &database.via(proxy.address()).url()).await;
    });
}

#[test]
fn a_prune_refuses_no_new_name_on_sqlite() {
    run(async {
        let site = Site::shared(Kind::Sqlite).await;
        prune_beside_a_distant_client(&site.store_url(), &site.store_url()).await;
    });
}

/// Both URLs lead to one store.
async fn prune_beside_a_distant_client(near_url: &str, far_url: &str) {
    let leases = Site::shared(Kind::Redis).await;
    let proxy = leases.proxy().await;
    proxy.delay(ROUND_TRIP);
    let [near, far] = [leases.backend_url(), leases.url_via(&proxy)]
        .map(|url| leases.builder(&url).ttl(LONG_TTL).build().unwrap());
    let [store, far_store] = [near_url, far_url].map(|url| leasehold_connect::store(url).unwrap());
    let tasks = Tasks::new(near.clone(), Arc::clone(&store));
    // One hash tag, so that all names share their floor in a Redis Cluster too.
    let old_fences = join_all((0..TASKS).map(async |number| {
        let resumed = tasks.resume(format!("{{x}}old/task-{number}")).await.unwrap();
        let Resume::Running(task) = resumed else { panic!("{resumed:?}") };
        task.finish(&()).await.unwrap();
        let idle = near.lock(format!("{{x}}old/lock-{number}")).claim(&store).await.unwrap();
        idle.release().await.unwrap();
        [task.data().fence().clone(), idle.fence().clone()]
    }))
    .await;

    let slowest = far.lock("{x}new/slowest").await.unwrap();
    let is_over = AtomicBool::new(false);
    let prune = async {
        let what = Prune::older_than(Duration::ZERO).prefix("{x}old/").marks(true);
        let pruned = tasks.prune(&what).await.unwrap();
        is_over.store(true, SeqCst);
        assert_eq!((pruned.tasks, pruned.marks), (TASKS, TASKS));
    };
    let lock_new_names = async {
        for number in (0..).take_while(|_| !is_over.load(SeqCst)) {
            // A guard's own claim is not tried again, so every refusal shows.
            let guard = far.lock(format!("{{x}}new/{number}")).await.unwrap();
            guard.claim(&far_store).await.unwrap().release().await.unwrap();
        }
    };
    tokio::join!(prune, lock_new_names);
    slowest.claim(&far_store).await.unwrap().release().await.unwrap();

    for fence in old_fences.into_iter().flatten() {
        let late_claim = Fenced::attach(Arc::clone(&store), fence).with_timeout(SOON).claim().await;
        assert_eq!(late_claim.unwrap_err().kind(), ErrorKind::Fenced);
    }
}
