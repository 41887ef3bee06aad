//! A prune runs while a distant client locks names that the store has never seen.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use integration_tests::{Kind, LONG_TTL, Target, attached, resume, run_on};
use leasehold::{ErrorKind, Prune, Tasks};

const TASKS: u64 = 40;
const ROUND_TRIP: Duration = Duration::from_millis(20);

run_on!(a_prune_refuses_no_new_name: redis, redis_cluster, etcd, postgres, sqlite, mysql, mariadb);
async fn a_prune_refuses_no_new_name(kind: Kind) {
    let target = Target::shared(kind).await.with_backend(Kind::Redis).await;
    let distant = target.at_distance(ROUND_TRIP).await;
    let [near, far] = [target.backend_url(), distant.backend_url()]
        .map(|url| target.builder(&url).ttl(LONG_TTL).build().unwrap());
    let (store, far_store) = (target.store(), distant.store());
    let tasks = Tasks::new(near.clone(), Arc::clone(&store));
    // One hash tag, so that all names share their floor in a Redis Cluster too.
    let old_fences = join_all((0..TASKS).map(async |number| {
        let task = resume(&tasks, &format!("{{x}}old/task-{number}")).await;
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
        let late_claim = attached(&store, fence).claim().await;
        assert_eq!(late_claim.unwrap_err().kind(), ErrorKind::Fenced);
    }
}
