//! Idle connections that the server closes, or that go silent all at once.

use integration_tests::{NAME, Proxy, Redis, SOON, eventually, until_renewed};
use leasehold::{Locks, Store};
use leasehold_redis::redis::cmd;
use leasehold_redis::{RedisBackend, RedisWrites};

use super::clients::{locks, store};

#[tokio::test]
async fn a_connection_that_redis_closed_for_idling_fails_no_request() {
    // Hosting services set it, though to minutes.
    let redis = Redis::start_with(&["--timeout", "1"]).await;
    let proxy = Proxy::start(redis.address()).await;
    let (url, store) = (redis.url_via(&proxy), store(&redis.url_via(&proxy)));
    let data = locks(&url).lock(NAME).claim(&store).await.unwrap();
    let own_write = [cmd("INCR").arg("own").clone()];
    data.run_commands::<()>(&own_write).await.unwrap();
    eventually(SOON, "Redis has closed them", || async { proxy.open_connections() == 0 }).await;

    // One attempt, with no retry to hide a failure.
    store.head(data.fence(), SOON).await.unwrap();
    assert_eq!(data.run_commands::<(u32,)>(&own_write).await.unwrap(), (2,));
    data.release().await.unwrap();
}

#[tokio::test]
async fn own_writes_go_on_when_the_whole_pool_is_silent() {
    let redis = Redis::start().await;
    let proxy = Proxy::start(redis.address()).await;
    let data = locks(&redis.url()).lock(NAME).claim(&store(&redis.url_via(&proxy))).await.unwrap();
    let (data, own_write) = (data.with_timeout(SOON / 4), [cmd("INCR").arg("own").clone()]);
    let writes = (0..8).map(|_| data.run_commands::<()>(&own_write));
    futures_util::future::try_join_all(writes).await.unwrap();
    assert!(proxy.open_connections() > 4, "the pool is not filled");

    proxy.silence();
    assert_eq!(data.run_commands::<(u32,)>(&own_write).await.unwrap(), (9,));
}

#[tokio::test]
async fn a_holder_under_sentinel_outlives_silence_towards_sentinel_and_primary() {
    let primary = Redis::start().await;
    let to_primary = Proxy::start(primary.address()).await;
    let watch = format!("sentinel monitor main 127.0.0.1 {} 1\n", to_primary.address().port());
    let sentinel = Redis::start_sentinel(&watch).await;
    let to_sentinel = Proxy::start(sentinel.address()).await;
    let url = format!("redis+sentinel://{}/main", to_sentinel.address());
    let locks = Locks::new(RedisBackend::new(&url).unwrap());
    let data = locks.lock(NAME).claim(&store(&url)).await.unwrap();
    let guard = data.guard().unwrap();
    until_renewed(guard).await;

    to_primary.silence();
    to_sentinel.silence();
    let (written, ()) = tokio::join!(data.put("key", "value"), until_renewed(guard));
    written.unwrap();
    data.release().await.unwrap();
}
