//! Requests that are resent or come late.

use super::{DEAD_TTL, LONG_TTL, Setup};
use crate::support::{eventually, soon};

pub async fn a_resent_acquire_is_one_acquisition(setup: Setup) {
    let ticket = setup.ticket("job", LONG_TTL);
    let ((token, first_term), (twin_token, _)) = tokio::join!(ticket.hold(), ticket.hold());
    assert_eq!(twin_token, token);
    assert_eq!(ticket.hold().await.0, token);
    assert!(ticket.renew().await.unwrap().deadline() >= first_term.deadline());
    assert_eq!((setup.holder("job").await, setup.waiters("job").await), (Some(token), 0));

    assert!(ticket.release().await);
    assert_eq!(setup.locks.status("job").await.unwrap(), None);
}

pub async fn a_resent_acquire_keeps_one_place_in_the_queue(setup: Setup) {
    let holder = setup.hold("job").await;
    let [first, second] = [(); 2].map(|()| setup.ticket("job", LONG_TTL));
    for ticket in [&first, &second, &first] {
        ticket.queue().await;
    }
    assert_eq!(setup.waiters("job").await, 2);

    holder.release().await.unwrap();
    second.queue().await;
    assert!(first.hold().await.0 > holder.token());
    assert!(second.release().await);
    assert_eq!(setup.waiters("job").await, 0);
}

pub async fn an_old_release_never_frees_a_newer_acquisition(setup: Setup) {
    let old = setup.ticket("job", LONG_TTL);
    old.hold().await;
    assert!(old.release().await);
    let newer = setup.hold("job").await;

    assert!(!old.release().await);
    assert!(!setup.ticket("job", LONG_TTL).release().await);
    assert_eq!(setup.holder("job").await, Some(newer.token()));
}

pub async fn a_renewal_never_recreates_a_removed_entry(setup: Setup) {
    // Where leases are shared, this keeps theirs alive.
    let _sibling = setup.hold("other").await;
    let released = setup.ticket("job", LONG_TTL);
    released.hold().await;
    assert!(released.release().await);
    let revoked = setup.ticket("job", LONG_TTL);
    assert!(setup.revoke("job", revoked.hold().await.0).await);

    assert_eq!((released.renew().await, revoked.renew().await), (None, None));
    assert_eq!(setup.locks.status("job").await.unwrap(), None);

    let successor = setup.hold("job").await;
    assert_eq!((released.renew().await, revoked.renew().await), (None, None));
    assert_eq!(setup.holder("job").await, Some(successor.token()));
    assert_eq!(setup.waiters("job").await, 0);
}

pub async fn a_renewal_never_recreates_an_expired_entry(setup: Setup) {
    let stalled = setup.ticket("job", DEAD_TTL);
    stalled.hold().await;
    let free = async || setup.locks.status("job").await.unwrap().is_none();
    eventually("the lease expires", free).await;
    assert_eq!(stalled.renew().await, None);
    assert!(free().await);

    // The same TTL, because a client must get over the loss of a lease that it shares.
    let successor = soon("a new hold", setup.locks.lock("job").ttl(DEAD_TTL)).await.unwrap();
    assert_eq!(stalled.renew().await, None);
    assert!(!stalled.release().await);
    successor.release().await.unwrap();
}
