//! Leases whose holder's runtime is blocked, idle or absent.

use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use integration_tests::{Kind, LONG_TTL, NAME, SOON, Target, fails_with, run_on};
use leasehold::{Backend, ErrorKind, Locks, LocksBuilder, blocking};
use leasehold_redis::RedisBackend;

use super::pool;

const TTL: Duration = Duration::from_secs(1);
const STALL: Duration = Duration::from_secs(3);

fn builder(target: &Target, backend: impl Backend) -> LocksBuilder {
    Locks::builder(backend).namespace(target.namespace.as_str()).ttl(TTL).timeout(SOON)
}

fn blocking(target: &Target) -> blocking::Locks {
    builder(target, target.backend()).build_blocking().unwrap()
}

async fn by_url(kind: Kind) -> (Target, Arc<dyn Backend>) {
    let target = Target::shared(kind).await;
    (target.clone(), target.backend())
}

/// The pool has an idle connection that belongs to this runtime.
async fn by_pool() -> (Target, Arc<dyn Backend>) {
    let target = Target::shared(Kind::Redis).await;
    let pool = pool(&target.backend_url());
    drop(pool.get().await.unwrap());
    (target, Arc::new(RedisBackend::from_pool(pool)))
}

run_on!(a_lease_of_one_second_survives_a_runtime_that_is_blocked_for_three as one_thread:
    redis = by_url(Kind::Redis), etcd = by_url(Kind::Etcd), sqlite = by_url(Kind::Sqlite),
    redis_pool = by_pool(), postgres = by_url(Kind::PostgresAlone));
async fn a_lease_of_one_second_survives_a_runtime_that_is_blocked_for_three(
    (target, backend): (Target, Arc<dyn Backend>),
) {
    // This opens the backend's connections on the runtime that will be blocked.
    let plain = builder(&target, backend.clone()).build().unwrap().lock("plain").await.unwrap();
    let locks = builder(&target, backend).own_thread().build().unwrap();
    let dropped = locks.lock("dropped").ttl(LONG_TTL).await.unwrap();
    let hung = locks.lock("hung").max_hold(TTL).await.unwrap();
    let permit = locks.lock("permit").permits(2).await.unwrap();
    let kept = locks.lock(NAME).claim(&target.store()).await.unwrap();

    drop(dropped);
    sleep(STALL);

    let rival = blocking(&target);
    fails_with(ErrorKind::Busy, rival.lock(NAME).wait(Duration::ZERO).acquire());
    for name in ["plain", "dropped", "hung"] {
        rival.lock(name).wait(SOON).acquire().unwrap().release().unwrap();
    }
    assert!(permit.is_held() && !plain.is_held() && !hung.is_held());
    kept.put("key", "value").await.unwrap();
    kept.release().await.unwrap();
}

run_on!(threads_without_a_runtime_update_and_run_tasks: redis, etcd, sqlite, postgres);
async fn threads_without_a_runtime_update_and_run_tasks(kind: Kind) {
    let target = Target::shared(kind).await;
    let work = || {
        let locks = target.builder(&target.backend_url()).ttl(LONG_TTL).build_blocking().unwrap();
        let store = target.store();
        for _ in 0..5 {
            let data = locks.lock(NAME).claim(&store).unwrap();
            data.put_json("n", &(data.get_json("n").unwrap().unwrap_or(0) + 1)).unwrap();
        }
        let tasks = blocking::Tasks::new(locks.clone(), store);
        let blocking::Resume::Running(task) = tasks.resume("order").unwrap() else { return 0 };
        task.finish(&task.step("pay", &()).run(|_| Ok::<_, String>(7)).unwrap()).unwrap();
        1
    };
    let runs: i32 = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(work)).map(|it| it.join().unwrap()).iter().sum()
    });
    assert_eq!((runs, target.data(NAME).get_json("n").await.unwrap()), (1, Some(15)));
}
