//! Heavy use must not pile up connections, subscriptions or keys.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use integration_tests::{
    Kind, LONG_TTL, NAME, SOON, Target, Waiter, all_pages, eventually, run_on, until_renewed,
};
use leasehold::{Guard, Locks, Query};
use tokio::time::sleep;

use super::footprint::records;

const A_HANDFUL: usize = 8;
const CONCURRENT_TASKS: usize = 250;

/// Runs `job` for each number below `count`, many at once, and gives the results in order.
async fn for_each<T, F: Future<Output = T>>(count: usize, job: impl FnMut(usize) -> F) -> Vec<T> {
    stream::iter(0..count).map(job).buffered(CONCURRENT_TASKS).collect().await
}

async fn acquire(locks: &Locks, index: usize) -> Guard {
    locks.lock(format!("name-{index}")).ttl(LONG_TTL).await.unwrap()
}

run_on!(waiting_for_two_thousand_names_takes_a_handful_of_connections as heavy: redis, etcd);
async fn waiting_for_two_thousand_names_takes_a_handful_of_connections(kind: Kind) {
    let target = Target::private(kind).await;
    let proxy = target.proxy().await;
    let waiting = target.builder(&target.url_via(&proxy)).build().unwrap();

    wait_for_two_thousand_names_and_cancel_half(&target.client(), &waiting).await;

    assert!(proxy.total_connections() <= A_HANDFUL, "{} were opened", proxy.total_connections());
    eventually(SOON, "no subscription is left for any name", || async {
        if kind == Kind::Etcd {
            return target.etcd().metric("etcd_debugging_mvcc_watcher_total", &[]).await == 0.0;
        }
        let channels: Vec<String> = target.redis().query(&["PUBSUB", "CHANNELS"]).await;
        let patterns: usize = target.redis().query(&["PUBSUB", "NUMPAT"]).await;
        // The waiting client keeps its one channel.
        channels.len() + patterns <= 1
    })
    .await;
}

run_on!(polling_for_two_thousand_names_starves_no_renewal as heavy: sqlite);
async fn polling_for_two_thousand_names_starves_no_renewal(kind: Kind) {
    let target = Target::private(kind).await;
    wait_for_two_thousand_names_and_cancel_half(&target.client(), &target.client()).await;
}

async fn wait_for_two_thousand_names_and_cancel_half(holding: &Locks, waiting: &Locks) {
    let own = waiting.lock(NAME).await.unwrap();
    let held = for_each(2000, |index| acquire(holding, index)).await;
    let wait_for = |guard: &Guard| Waiter::start(waiting.lock(guard.name().as_str()).ttl(LONG_TTL));
    let mut waiters = Vec::from_iter(held.iter().map(wait_for));
    eventually(SOON, "all wait", || async { count_waiters(holding).await == 2000 }).await;

    for cancelled in waiters.split_off(1000) {
        cancelled.cancel().await;
    }
    for_each(1000, async |index| held[index].release().await.unwrap()).await;
    for (waiter, before) in waiters.into_iter().zip(&held) {
        assert!(waiter.granted_within(SOON).await.token() > before.token());
    }
    eventually(SOON, "none wait", || async { count_waiters(holding).await == 0 }).await;
    until_renewed(&own).await;
    own.release().await.unwrap();
}

async fn count_waiters(observer: &Locks) -> usize {
    let all = all_pages(Query::all().size(1000), async |query| observer.list(query).await).await;
    // A listing may show a name twice.
    let waiters = all.into_iter().map(|status| (status.name, status.waiters));
    waiters.collect::<HashMap<_, _>>().values().sum()
}

run_on!(five_thousand_names_used_once_leave_no_keys as heavy: redis, etcd, sqlite);
async fn five_thousand_names_used_once_leave_no_keys(kind: Kind) {
    let target = Target::private(kind).await;
    let locks = target.client();
    let first = acquire(&locks, 0).await;
    first.release().await.unwrap();
    let records_for_one_name = records(&target).await;

    for_each(4999, async |index| acquire(&locks, index + 1).await.release().await.unwrap()).await;

    assert_eq!(records(&target).await, records_for_one_name);
    assert!(acquire(&locks, 0).await.token() > first.token());
}

run_on!(fifty_thousand_cycles_take_a_handful_of_connections as heavy: redis, etcd);
async fn fifty_thousand_cycles_take_a_handful_of_connections(kind: Kind) {
    let target = Target::private(kind).await;
    let proxy = target.proxy().await;
    let locks = target.builder(&target.url_via(&proxy)).build().unwrap();

    for_each(CONCURRENT_TASKS, async |task| {
        for _ in 0..50_000 / CONCURRENT_TASKS {
            acquire(&locks, task).await.release().await.unwrap();
        }
    })
    .await;
    assert!(proxy.total_connections() <= A_HANDFUL, "{} were opened", proxy.total_connections());

    match kind {
        // etcd has no idle timeout, but a load balancer before it has.
        Kind::Etcd => proxy.kill_connections(),
        _ => idle_past_the_timeout(&target).await,
    }
    acquire(&locks, 0).await.release().await.unwrap();
    assert!(proxy.open_connections() <= A_HANDFUL, "{} are open", proxy.open_connections());
}

run_on!(an_acquire_works_after_idling_past_the_servers_timeout: redis_cluster);
async fn an_acquire_works_after_idling_past_the_servers_timeout(kind: Kind) {
    let target = Target::private(kind).await;
    let locks = target.client();
    let first = acquire(&locks, 0).await;
    first.release().await.unwrap();
    idle_past_the_timeout(&target).await;
    assert!(acquire(&locks, 0).await.token() > first.token());
}

async fn idle_past_the_timeout(target: &Target) {
    target.redis().command(&["CONFIG", "SET", "timeout", "1"]).await;
    eventually(SOON, "the server has closed the idle connections", || async {
        sleep(Duration::from_millis(100)).await;
        let clients: String = target.redis().query(&["CLIENT", "LIST", "TYPE", "normal"]).await;
        !clients.contains("cmd=eval")
    })
    .await;
}
