//! A pruned name is gone, but its tokens and versions stay used.

use leasehold::{Batch, ErrorKind, Query};

use super::Setup;
use crate::support::{fails_with, set_of};

pub async fn pruning_removes_one_name_whole(setup: Setup) {
    let fill = async |lock: &str| {
        let handle = setup.claimed(lock, 5).await;
        handle.write(Batch::new().put("a", "1").put("b", "2").index_as("done")).await.unwrap();
        handle
    };
    let (pruned, kept) = (fill("job").await, [fill("job/a").await, fill("job2").await]);
    setup.prune(&pruned).await;

    setup.assert_shut_out(pruned.fence()).await;
    assert_eq!(setup.keys("job").await, [""; 0]);
    assert_eq!(setup.text("job", "a").await, None);
    assert_eq!(setup.marked(Query::all()).await, set_of(["job/a", "job2"]));
    for handle in kept {
        assert_eq!(handle.get("a").await.unwrap().unwrap(), b"1");
    }

    assert_eq!(setup.claimed("job", 6).await.get("a").await.unwrap(), None);
    assert_eq!(setup.indexed("done", Query::all()).await, set_of(["job/a", "job2"]));
}

pub async fn a_late_claim_is_refused_after_pruning(setup: Setup) {
    let lower = setup.claimed("other", 2).await;
    let stalled = setup.claimed("job", 5).await;
    assert_eq!(stalled.get("key").await.unwrap(), None);
    let successor = setup.claimed("job", 6).await;
    successor.put("key", "new").await.unwrap();
    setup.prune(&successor).await;
    // Pruning a lower token must not bring the prune floor down.
    setup.prune(&lower).await;

    for late in [stalled.fence(), successor.fence(), &setup.reader("job", 6)] {
        setup.assert_claim_refused(late, 6).await;
        setup.assert_shut_out(late).await;
    }
    assert_eq!(setup.marked(Query::all()).await, set_of([]));

    // Nor may the new mark that a reader makes let an old reader back in.
    setup.claim(&setup.reader("job", 7)).await.unwrap().check().await.unwrap();
    setup.assert_shut_out(&setup.reader("job", 4)).await;
    setup.assert_shut_out(successor.fence()).await;
    setup.claimed("job", 8).await.put("key", "newer").await.unwrap();
}

pub async fn versions_rise_across_pruning(setup: Setup) {
    let first = setup.claimed("job", 1).await;
    let mut versions = Vec::new();
    for _ in 0..5 {
        versions.push(first.put("key", "old").await.unwrap());
    }
    setup.prune(&first).await;

    let second = setup.claimed("job", 2).await;
    versions.push(second.write(Batch::new().require("key", None).put("key", "new")).await.unwrap());
    assert!(versions.is_sorted_by(|earlier, later| earlier < later), "{versions:?}");
    let stale = Batch::new().require("key", Some(versions[0])).delete("key");
    fails_with(ErrorKind::Conflict, second.write(stale).await);
}
