//! What waiters ask of the server, and what the dead leave there.

use std::time::Duration;

use futures_util::future::try_join_all;
use integration_tests::{Kind, LONG_TTL, NAME, SOON, Waiter, eventually, run_on, until_waiters};
use sqlx::postgres::PgListener;

use super::target;

run_on!(a_release_notifies_only_the_next_waiters_client, the_dead_are_swept as one_thread: postgres);
run_on!(waiters_share_one_poll as one_thread: postgres, pgbouncer);

async fn a_release_notifies_only_the_next_waiters_client(kind: Kind) {
    let target = target(kind).await;
    let (locks, others, database) = (target.client(), target.client(), target.database());
    let held = locks.lock(NAME).ttl(LONG_TTL).await.unwrap();
    let next = Waiter::queue(others.lock(NAME).ttl(LONG_TTL), &locks, NAME).await;
    let _later = Waiter::start(others.lock(NAME).ttl(LONG_TTL));
    until_waiters(&locks, NAME, 2).await;
    let client = database.number("SELECT client FROM leasehold.leases WHERE NOT is_holder").await;
    let channel = format!("leasehold_turn_{client}");
    let listens =
        format!("SELECT count(*) FROM pg_stat_activity WHERE query = 'LISTEN \"{channel}\"'");
    eventually(SOON, "the waiters' client listens", async || database.number(&listens).await == 1)
        .await;
    let mut listener = PgListener::connect(&database.url()).await.unwrap();
    listener.listen(&channel).await.unwrap();

    held.release().await.unwrap();
    let next = next.granted_within(SOON).await;
    database.execute(&format!("NOTIFY {channel}, 'end'")).await;
    let grant = format!("{} {}", next.fence().owner(), next.token());
    for expected in [&grant, "end"] {
        assert_eq!(listener.recv().await.unwrap().payload(), expected);
    }
}

async fn waiters_share_one_poll(kind: Kind) {
    let target = target(kind).await;
    let (locks, proxy) = (target.client(), target.proxy().await);
    let names = Vec::from_iter((0..50).map(|number| format!("job/{number}")));
    let held = locks.lock_all(&names).ttl(LONG_TTL).await.unwrap();
    let waiting = target.builder(&target.url_via(&proxy)).ttl(LONG_TTL).build().unwrap();
    let _waiters = Vec::from_iter((0..500).map(|at| Waiter::start(waiting.lock(&names[at % 50]))));
    for name in &names {
        until_waiters(&locks, name, 10).await;
    }
    eventually(SOON, "they are nearly silent", async || {
        let before = proxy.packets();
        tokio::time::sleep(Duration::from_secs(1)).await;
        proxy.packets() - before <= 12
    })
    .await;
    // The rush to join has opened more, which close when they have been idle for a while.
    eventually(SOON, "one polls and one listens", async || proxy.open_connections() <= 2).await;
    held.release().await.unwrap();
    for name in &names {
        until_waiters(&locks, name, 9).await;
    }
}

async fn the_dead_are_swept(kind: Kind) {
    let target = target(kind).await;
    let backend = target.backend();
    let die = async |number: u32| {
        target
            .ticket(&*backend, &number.to_string(), Duration::from_millis(100))
            .acquire(SOON)
            .await
    };
    try_join_all((0..200).map(die)).await.unwrap();
    eventually(SOON, "only the live holder's row is left", async || {
        let live = target.client().lock(NAME).await.unwrap();
        let rows = target.database().number("SELECT count(*) FROM leasehold.leases").await;
        live.release().await.unwrap();
        rows == 1
    })
    .await;
}
