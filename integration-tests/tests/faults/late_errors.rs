//! etcd applies a request, and answers it with an error all the same.

use integration_tests::{Kind, LONG_TTL, NAME, SOON, Target, holder, run_on, until_renewed};
use leasehold::{ErrorKind, Fence, Fenced, Mode, Name, Owner, Token};

use super::grpc_relay::{Relay, SPACE_EXCEEDED};

const REPLY_TOO_LARGE: &str = "trying to send message larger than max (5000000 vs. 4194304)";

run_on!(an_acquire_that_fails_after_it_was_applied_leaves_no_key: etcd);
async fn an_acquire_that_fails_after_it_was_applied_leaves_no_key(kind: Kind) {
    for message in [SPACE_EXCEEDED, REPLY_TOO_LARGE] {
        let target = Target::shared(kind).await;
        let (relay, url) = Relay::start(&target).await;
        let backend = leasehold_connect::backend(&url).unwrap();
        let ticket = target.ticket(&*backend, NAME, LONG_TTL);

        relay.fail_after_applying(NAME, message);
        ticket.acquire(SOON).await.unwrap_err();
        assert!(holder(&target.client(), NAME).await.is_some(), "it was not applied");
        assert!(ticket.release(SOON).await.unwrap(), "{message}");
        assert_eq!(holder(&target.client(), NAME).await, None);
    }
}

run_on!(the_acquire_that_fills_etcd_gets_its_lock_and_costs_no_other: etcd);
async fn the_acquire_that_fills_etcd_gets_its_lock_and_costs_no_other(kind: Kind) {
    let target = Target::shared(kind).await;
    let (relay, url) = Relay::start(&target).await;
    let locks = target.builder(&url).build().unwrap();
    // It keeps the shared lease alive, and with it any key that nobody answers for.
    let other = locks.lock("other").await.unwrap();

    relay.fail_after_applying(NAME, SPACE_EXCEEDED);
    let guard = locks.lock(NAME).await.unwrap();
    assert_eq!(holder(&locks, NAME).await, Some(guard.token()));
    guard.release().await.unwrap();
    assert_eq!(holder(&locks, NAME).await, None);
    until_renewed(&other).await;
}

run_on!(a_claim_that_fills_etcd_is_perhaps_applied: etcd);
async fn a_claim_that_fills_etcd_is_perhaps_applied(kind: Kind) {
    let target = Target::shared(kind).await;
    let (relay, url) = Relay::start(&target).await;
    let (namespace, name) = (target.namespace.clone(), Name::new(NAME).unwrap());
    let fence = Fence::new(namespace, name, Mode::Writer, Token::new(7).unwrap(), Owner::random());

    relay.fail_after_applying("0000000000000007:", SPACE_EXCEEDED);
    let error = leasehold_connect::store(&url).unwrap().claim(&fence, SOON).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Indeterminate, "{error}");
    Fenced::attach(target.store(), fence).check().await.unwrap();
}
