//! Futures, guards and runtimes that are dropped midway.

use std::future::pending;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use integration_tests::{
    Kind, LONG_TTL, NAME, SLACK, SOON, TTL, Target, eventually, run_on, until_free, until_waiters,
};
use leasehold::{Locks, Query};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::runtime::{Builder, Handle};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::footprint::{records, stays_idle_for};

run_on!(dropped_acquires_and_dead_tasks_leave_nothing_behind as heavy: redis, etcd, sqlite, postgres_alone);
async fn dropped_acquires_and_dead_tasks_leave_nothing_behind(kind: Kind) {
    /// Connections that the client opens only when it needs them have a task or two each.
    const CONNECTION_TASKS: usize = 8;
    let target = Target::private(kind).await;
    let locks = target.client();
    let blocker = locks.lock(NAME).ttl(LONG_TTL).await.unwrap();
    let alive_tasks = || Handle::current().metrics().num_alive_tasks();
    let (tasks_before, records_before) = (alive_tasks(), records(&target).await);

    drop_a_thousand_acquires(&locks).await;
    abort_one_holder_and_panic_another(&locks).await;
    locks.flush().await.unwrap();
    until_waiters(&locks, NAME, 0).await;
    blocker.release().await.unwrap();

    eventually(SOON, "every name is free", || async {
        locks.list(&Query::all().size(1000)).await.unwrap().items.is_empty()
    })
    .await;
    eventually(SOON, "no record is left", || async { records(&target).await < records_before })
        .await;
    eventually(SOON, "nothing is renewed", || stays_idle_for(&target, TTL)).await;
    assert!(alive_tasks() <= tasks_before + CONNECTION_TASKS, "{} tasks live", alive_tasks());
}

/// Half queue for the held lock. Long TTLs would show a missed cleanup, short ones a stray renewal.
async fn drop_a_thousand_acquires(locks: &Locks) {
    let mut random = StdRng::seed_from_u64(5);
    for wave in 0..100 {
        let acquires = (0..10).map(|index| {
            let name = if random.random() { NAME.to_owned() } else { format!("{wave}/{index}") };
            let acquire = locks.lock(name).ttl(if random.random() { TTL } else { LONG_TTL });
            timeout(Duration::from_micros(random.random_range(0..=2000)), acquire)
        });
        for in_time in join_all(acquires).await.into_iter().flatten() {
            drop(in_time.unwrap());
        }
    }
}

async fn abort_one_holder_and_panic_another(locks: &Locks) {
    let guard = locks.lock("aborted").ttl(LONG_TTL).await.unwrap();
    let aborted = tokio::spawn(async move { guard.run(pending::<()>()).await });
    let guard = locks.lock("panicked").ttl(LONG_TTL).await.unwrap();
    // Unwinds like a panic, but past the hook that reports unintended ones.
    let work = async { std::panic::resume_unwind(Box::new("intended")) };
    let panicked = tokio::spawn(async move { guard.run::<()>(work).await });
    assert!(panicked.await.unwrap_err().is_panic());
    aborted.abort();
    assert!(aborted.await.unwrap_err().is_cancelled());
}

run_on!(a_release_is_dropped_while_the_server_is_paused: redis, redis_cluster, etcd);
async fn a_release_is_dropped_while_the_server_is_paused(kind: Kind) {
    let target = Target::private(kind).await;
    let client_timeout = Duration::from_secs(3);
    let locks = target.builder(&target.backend_url()).timeout(client_timeout).build().unwrap();
    let guard = locks.lock(NAME).ttl(LONG_TTL).await.unwrap();

    target.server().pause().await;
    assert!(guard.release().now_or_never().is_none());
    assert!(!guard.is_held());
    sleep(client_timeout).await;
    target.server().resume().await;

    until_free(&target.client(), NAME, SOON).await;
}

run_on!(a_guard_is_dropped_after_its_runtime_has_shut_down: redis, redis_cluster, etcd, sqlite, postgres_alone);
async fn a_guard_is_dropped_after_its_runtime_has_shut_down(kind: Kind) {
    let target = Target::shared(kind).await;
    let locks = target.client();
    let outside_any_runtime = std::thread::spawn(move || {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let guard = runtime.block_on(locks.lock(NAME).into_future()).unwrap();
        drop(runtime);
        guard.token()
    });
    let token = spawn_blocking(|| outside_any_runtime.join()).await.unwrap().unwrap();

    let successor = target.client().lock(NAME).wait(TTL + SLACK).await.unwrap();
    assert!(successor.token() > token);
}
