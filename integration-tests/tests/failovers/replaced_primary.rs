//! A Redis primary that has been replaced, and still serves its open connections.

use integration_tests::{Proxy, RedisPair, attached, fails_with, fence, writer};
use leasehold::ErrorKind::Indeterminate;
use leasehold::Mode;
use leasehold_redis::RedisStore;

use super::replicated::BRIEFLY;

#[tokio::test]
async fn a_claim_that_reached_both_primaries_reads_from_the_new_one() {
    let pair = RedisPair::start().await;
    let endpoint = Proxy::start(pair.primary.address()).await;
    let store =
        RedisStore::new(&format!("{}?replicas=1", pair.primary.url_via(&endpoint))).unwrap();
    let first = writer(&store, "job", 1).await;
    first.put("key", "first").await.unwrap();
    first.get("key").await.unwrap();

    // Both come to the same version, so that nothing looks like going backwards.
    pair.link.freeze();
    fails_with(Indeterminate, first.with_timeout(BRIEFLY * 2).put("key", "never confirmed").await);
    let successor = RedisStore::new(&format!("{}?replicas=1", pair.promote().await)).unwrap();
    let _replica = pair.replica.start_replica().await;
    writer(&successor, "job", 2).await.put("key", "acknowledged").await.unwrap();

    let third = attached(&store, fence("job", Mode::Writer, 3));
    fails_with(Indeterminate, third.clone().with_timeout(BRIEFLY * 2).claim().await);
    endpoint.redirect(pair.replica.address());
    endpoint.connections().iter().filter(|it| it.has_sent("WAIT")).for_each(|it| it.kill());
    assert_eq!(third.claim().await.unwrap().get("key").await.unwrap().unwrap(), b"acknowledged");
}
