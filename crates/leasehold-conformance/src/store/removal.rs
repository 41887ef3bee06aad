//! Pruning without a claim. A store may be unable to, but must then say so and remove nothing.

use leasehold::adapter::{Mark, Removal};
use leasehold::{Batch, ErrorKind, Owner, Query};

use super::{Setup, lanes};
use crate::support::{TIMEOUT, fails_with, name, set_of};

async fn mark(setup: &Setup, lock: &str) -> Option<Mark> {
    setup.store.mark(&setup.namespace, &name(lock), TIMEOUT).await.unwrap()
}

async fn remove(setup: &Setup, lock: &str, mark: Mark, only_if_empty: bool) -> bool {
    let lock = name(lock);
    let removal = Removal::new(&setup.namespace, &lock, mark, only_if_empty);
    setup.store.remove(removal, TIMEOUT).await.unwrap()
}

async fn is_supported(setup: &Setup) -> bool {
    let unused = name("unused");
    let found = setup.store.mark(&setup.namespace, &unused, TIMEOUT).await;
    if matches!(found, Ok(None)) {
        return true;
    }
    fails_with(ErrorKind::Invalid, found);
    let removal = Removal::new(&setup.namespace, &unused, Mark::default(), false);
    fails_with(ErrorKind::Invalid, setup.store.remove(removal, TIMEOUT).await);
    false
}

pub async fn a_name_is_removed_only_with_the_mark_that_was_seen(setup: Setup) {
    if !is_supported(&setup).await {
        return;
    }
    let writer = setup.claimed("job", 5).await;
    writer.write(Batch::new().put("key", "kept").index_as("done")).await.unwrap();
    let owner = Some(writer.fence().owner());
    assert_eq!(mark(&setup, "job").await, Some(Mark::new(5, owner, 0)));
    let reader = setup.claim(&setup.reader("job", 7)).await.unwrap();
    assert_eq!(mark(&setup, "job").await, Some(Mark::new(5, owner, 7)));

    let others = [(5, owner, 0), (5, owner, 8), (4, owner, 7), (5, Some(Owner::random()), 7)];
    for (writer, owner, reader) in others {
        assert!(!remove(&setup, "job", Mark::new(writer, owner, reader), false).await);
    }
    assert_eq!(reader.get("key").await.unwrap().unwrap(), b"kept");

    assert!(remove(&setup, "job", Mark::new(5, owner, 7), false).await);
    assert_eq!((mark(&setup, "job").await, setup.text("job", "key").await), (None, None));
    assert_eq!(setup.indexed("done", Query::all()).await, set_of([]));
    assert!(!remove(&setup, "job", Mark::floor(7), false).await);
    for old in [writer.fence(), reader.fence()] {
        setup.assert_claim_refused(old, 7).await;
        setup.assert_shut_out(old).await;
    }

    // This mark has no owner.
    drop(setup.claim(&setup.reader("job", 8)).await.unwrap());
    assert!(remove(&setup, "job", mark(&setup, "job").await.unwrap(), false).await);
}

pub async fn a_name_that_must_be_empty_may_have_lanes_but_no_keys(setup: Setup) {
    if !is_supported(&setup).await {
        return;
    }
    setup.claimed("job/a", 2).await.put("neighbour", "").await.unwrap();
    let handle = setup.claimed("job", 1).await;
    lanes::open(&setup, handle.fence(), 255, &Batch::new()).await;
    let seen = mark(&setup, "job").await.unwrap();
    for key in [" ", "\u{10ffff}"] {
        handle.put(key, "").await.unwrap();
        assert!(!remove(&setup, "job", seen, true).await);
        handle.delete(key).await.unwrap();
    }
    let before = handle.write(Batch::new()).await.unwrap();
    assert!(remove(&setup, "job", seen, true).await);
    assert_eq!(setup.marked(Query::all()).await, set_of(["job/a"]));
    assert!(setup.claimed("job", 2).await.put("key", "").await.unwrap() > before);
}
