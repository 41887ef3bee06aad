//! Readers, permits and several names, each fenced at the store.
//!
//! An old holder's own handle may refuse locally, so these cases present its fence to the store.
//! They end its lease by revoking it at the backend alone, which the store cannot tell from expiry.

use leasehold::ErrorKind::{Fenced, Invalid};

use super::Setup;
use crate::support::{fails_with, soon};

pub async fn a_reader_shuts_out_an_old_writer_and_is_shut_out_by_the_next(setup: Setup) {
    let Setup { leases, data } = setup;
    let old = leases.locks.lock("doc").claim(&data.store).await.unwrap();
    data.attach(old.fence()).put("text", "draft").await.unwrap();
    assert!(leases.revoke("doc", old.token()).await);

    let read = || soon("the reader's claim", leases.locks.lock("doc").shared().claim(&data.store));
    let (first, second) = (read().await.unwrap(), read().await.unwrap());
    data.assert_shut_out(old.fence()).await;
    for reader in [&first, &second] {
        assert_eq!(reader.get("text").await.unwrap().unwrap(), b"draft");
    }
    fails_with(Invalid, first.guard().unwrap().claim(&data.store).await);
    fails_with(Invalid, data.attach(first.fence()).put("text", "defaced").await);

    second.release().await.unwrap();
    assert!(leases.revoke("doc", first.token()).await);
    let writer = soon("the writer", leases.locks.lock("doc").claim(&data.store)).await.unwrap();
    fails_with(Fenced, first.get("text").await);
    data.assert_shut_out(second.fence()).await;
    assert_eq!(writer.get("text").await.unwrap().unwrap(), b"draft");
}

pub async fn the_successor_in_a_slot_shuts_out_its_old_holder_alone(setup: Setup) {
    let Setup { leases, data } = setup;
    let take = || soon("a permit", leases.locks.lock("pool").permits(2).claim(&data.store));
    let neighbour = take().await.unwrap();
    let old = take().await.unwrap();
    data.attach(old.fence()).put("job", "half done").await.unwrap();
    assert!(leases.locks.revoke("pool", old.token()).await.unwrap());

    let successor = take().await.unwrap();
    assert_eq!(successor.fence().name(), old.fence().name());
    assert_eq!(successor.get("job").await.unwrap().unwrap(), b"half done");
    fails_with(Fenced, data.attach(old.fence()).put("job", "done").await);
    assert_eq!(neighbour.get("job").await.unwrap(), None);
    neighbour.put("job", "another").await.unwrap();
}

pub async fn several_claims_recover_from_a_backend_that_is_behind(setup: Setup) {
    let Setup { leases, data } = setup;
    let probe = leases.hold("probe").await;
    // More names than a claim has tries, each further ahead than the last.
    let names = ["a", "b", "c", "d", "e", "f", "g"];
    let mut earlier = Vec::new();
    for (rank, name) in (1..).zip(names) {
        earlier.push(data.claimed(name, probe.token().get() + (rank << 36)).await);
    }

    let all = soon("the recovery", leases.locks.lock_all(names).claim(&data.store)).await.unwrap();
    for (name, old) in names.into_iter().zip(earlier) {
        all.of(name).unwrap().put("key", name).await.unwrap();
        fails_with(Fenced, old.put("key", "stale").await);
        assert_eq!(data.text(name, "key").await.unwrap(), name);
    }
    fails_with(Invalid, all.of("probe"));
    drop((all, probe));
    leases.await_all_free().await;
}
