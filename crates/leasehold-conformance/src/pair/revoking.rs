//! An operator takes a lock from its holder, at the backend and at the store.

use leasehold::ErrorKind::Fenced;
use leasehold::{Revoked, Token};

use super::Setup;
use crate::support::{fails_with, soon, token};

impl Setup {
    async fn revoke(&self, lock: &str, token: Token) -> Revoked {
        let revoking = self.leases.locks.revoke_and_fence(lock, token, &self.data.store);
        soon("the revocation", revoking).await.unwrap()
    }
}

pub async fn a_revoked_holder_is_refused_before_any_successor_comes(setup: Setup) {
    let Setup { leases, data } = &setup;
    let holder = leases.locks.lock("job").claim(&data.store).await.unwrap();
    assert_eq!(setup.revoke("job", token(holder.token().get() + 1)).await, Revoked::NotHeld);
    holder.put("key", "kept").await.unwrap();

    assert_eq!(setup.revoke("job", holder.token()).await, Revoked::Fenced);
    fails_with(Fenced, holder.put("key", "late").await);
    assert_eq!(setup.revoke("job", holder.token()).await, Revoked::NotHeld);
    assert_eq!(data.text("job", "key").await.unwrap(), "kept");
    leases.await_all_free().await;
    leases.hold("job").await.claim(&data.store).await.unwrap().put("key", "new").await.unwrap();
}

pub async fn a_revoked_holder_is_refused_though_its_successor_never_claims(setup: Setup) {
    let Setup { leases, data } = &setup;
    let holder = leases.locks.lock("job").claim(&data.store).await.unwrap();
    let waiter = leases.enqueue("job", leases.locks.lock("job")).await;

    assert_eq!(setup.revoke("job", holder.token()).await, Revoked::Fenced);
    fails_with(Fenced, holder.put("key", "late").await);
    waiter.granted().await.release().await.unwrap();
    let next = soon("the next claim", leases.locks.lock("job").claim(&data.store)).await.unwrap();
    next.put("key", "new").await.unwrap();
}

pub async fn a_revocation_leaves_the_other_readers_and_permits_alone(setup: Setup) {
    let Setup { leases, data } = &setup;
    let read = || leases.locks.lock("doc").shared().claim(&data.store);
    let (first, second) = (read().await.unwrap(), read().await.unwrap());
    assert_eq!(setup.revoke("doc", second.token()).await, Revoked::LeaseOnly);
    first.get("key").await.unwrap();
    assert_eq!(setup.revoke("doc", first.token()).await, Revoked::Fenced);
    fails_with(Fenced, first.get("key").await);

    let take = || leases.locks.lock("pool").permits(2).claim(&data.store);
    let (revoked, neighbour) = (take().await.unwrap(), take().await.unwrap());
    assert_eq!(setup.revoke("pool", revoked.token()).await, Revoked::Fenced);
    fails_with(Fenced, revoked.put("key", "late").await);
    neighbour.put("key", "fine").await.unwrap();
}
