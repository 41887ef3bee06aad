//! The URL's scheme does not fit the server.

use integration_tests::{Certificates, Redis, RedisCluster, SOON, fence};
use leasehold::{ErrorKind, Fenced, Mode, Query};

use super::clients::{locks, run_at, says, store};
use crate::accounts::tls_redis::{ADMIN_PASSWORD, TlsRedis};

/// The library and the command name the `cause` and the URL `to_write`, and nothing else.
async fn is_corrected(url: &str, cause: &str, to_write: &str) {
    let words = [cause, &format!("write \"{to_write}\"")];
    let client = locks(url);
    says(client.lock("any").await, ErrorKind::Invalid, &words);
    client.flush().await.unwrap();
    says(locks(url).list(&Query::all()).await, ErrorKind::Invalid, &words);
    let data = Fenced::attach(store(url), fence("any", Mode::Writer, 1)).with_timeout(SOON);
    says(data.put("key", "value").await, ErrorKind::Invalid, &words);

    let output = run_at(url).await;
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!((output.status.code(), stderr.lines().count()), (Some(2), 1), "{stderr}");
    assert!(words.iter().all(|word| stderr.contains(word)), "{stderr}");
}

#[tokio::test]
async fn a_cluster_scheme_for_one_server() {
    let address = Redis::shared().await.address();
    let (wrong, right) = (format!("redis+cluster://{address}"), format!("redis://{address}"));
    is_corrected(&wrong, "not part of a cluster", &right).await;
}

#[tokio::test]
async fn a_plain_scheme_for_a_cluster() {
    let cluster = RedisCluster::start().await;
    for member in [cluster.primary(0).await, cluster.primary(1).await, cluster.replica(2).await] {
        let address = member.address();
        let (wrong, right) = (format!("valkey://{address}"), format!("valkey+cluster://{address}"));
        is_corrected(&wrong, "one node of a cluster", &right).await;
    }
}

#[tokio::test]
async fn a_sentinel_for_a_server_and_the_reverse() {
    let (server, sentinel) = (Redis::shared().await.address(), Redis::start_sentinel("").await);
    let (wrong, right) = (sentinel.url(), format!("redis+sentinel://{}", sentinel.address()));
    is_corrected(&wrong, "is a sentinel", &right).await;
    let wrong = format!("redis+sentinel://{server}/main");
    is_corrected(&wrong, "not a sentinel", &format!("redis://{server}/main")).await;
}

#[tokio::test]
async fn plain_to_a_tls_port_and_the_reverse() {
    let server = TlsRedis::standalone(&Certificates::create()).await;
    let (tls, plain) = (format!("127.0.0.1:{}", server.tls_port), server.plain.address());
    let wrong = format!("redis://:{ADMIN_PASSWORD}@{tls}/2");
    is_corrected(&wrong, "uses TLS", &format!("rediss://:***@{tls}/2")).await;
    let wrong = format!("redis+cluster://{tls}");
    is_corrected(&wrong, "uses TLS", &format!("rediss+cluster://{tls}")).await;
    let wrong = format!("rediss://:{ADMIN_PASSWORD}@{plain}");
    is_corrected(&wrong, "does not use TLS", &format!("redis://:***@{plain}")).await;
}

#[tokio::test]
async fn a_newer_layout_leaves_nothing_to_release_either() {
    let redis = Redis::start().await;
    redis.command(&["SET", "leasehold/layout/backend", "9 8"]).await;
    let stderr = String::from_utf8(run_at(&redis.url()).await.stderr).unwrap();
    assert!(stderr.contains("upgrade") && stderr.lines().count() == 1, "{stderr}");
}
