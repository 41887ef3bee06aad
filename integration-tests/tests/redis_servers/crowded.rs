//! The server takes no new connection.

use std::time::Duration;

use integration_tests::{NAME, Proxy, Redis, SOON, Waiter, holder, until_renewed};
use leasehold::adapter::Keyspace;
use leasehold::{Backend, ErrorKind, Fenced, Locks, Namespace};
use leasehold_redis::redis::cmd;
use leasehold_redis::{RedisBackend, RedisWrites};

use super::clients::{BRIEF, locks, locks_within, says, store};

const TTL: Duration = Duration::from_secs(6);

#[tokio::test]
async fn a_holder_renews_writes_and_releases_at_maxclients() {
    let redis = Redis::start().await;
    let (url, observer) = (redis.url(), locks(&redis.url()));
    assert_eq!(holder(&observer, NAME).await, None);
    let data = locks(&url).lock(NAME).ttl(TTL).claim(&store(&url)).await.unwrap();
    redis.command(&["CONFIG", "SET", "maxclients", "1"]).await;

    // It cannot subscribe either.
    let waiter = Waiter::queue(observer.lock(NAME), &observer, NAME).await;
    for _ in 0..2 {
        until_renewed(data.guard().unwrap()).await;
    }
    data.put("key", "value").await.unwrap();
    let own_write = [cmd("INCR").arg("own").clone()];
    assert_eq!(data.run_commands::<(u32,)>(&own_write).await.unwrap(), (1,));
    data.release().await.unwrap();
    assert!(waiter.granted_within(SOON).await.token() > data.fence().token());
}

#[tokio::test]
async fn a_newcomer_at_maxclients_is_told_so_and_left_in_no_doubt() {
    let (open, guarded) =
        tokio::join!(Redis::start(), Redis::start_with(&["--requirepass", "secret"]));
    let told = async |redis: &Redis| {
        let (url, reason) = (redis.url(), ["max number of clients reached"]);
        let data = locks(&url).lock(NAME).claim(&store(&url)).await.unwrap();
        redis.command(&["CONFIG", "SET", "maxclients", "1"]).await;
        let attached = Fenced::attach(store(&url), data.fence().clone()).with_timeout(BRIEF);
        let (acquired, in_database, written) = tokio::join!(
            locks_within(&url, BRIEF).lock("other").into_future(),
            locks_within(&format!("{url}/3"), BRIEF).lock("other").into_future(),
            attached.put("key", "value"),
        );
        for result in [acquired.map(drop), in_database.map(drop), written.map(drop)] {
            says(result, ErrorKind::Unavailable, &reason);
        }
    };
    tokio::join!(told(&open), told(&guarded));
}

#[tokio::test]
async fn a_stall_does_not_cost_the_only_connection() {
    let redis = Redis::start().await;
    let proxy = Proxy::start(redis.address()).await;
    let backend = RedisBackend::new(&redis.url_via(&proxy)).unwrap();
    let guard = Locks::new(backend.clone()).lock(NAME).await.unwrap();
    proxy.refuse_new(true);

    proxy.hold_requests();
    let (keyspace, name) = (Keyspace::new(Namespace::default()), guard.fence().name());
    let stalled = backend.status(&keyspace, name, Duration::from_millis(100)).await;
    says(stalled, ErrorKind::Indeterminate, &["did not answer"]);
    proxy.deliver_held().await;
    until_renewed(&guard).await;
    guard.release().await.unwrap();
}
