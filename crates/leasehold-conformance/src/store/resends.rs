//! A write takes effect at most once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use futures_util::future::join_all;
use leasehold::adapter::{Head, Write, Written, async_trait};
use leasehold::{Batch, Error, ErrorKind, Fence, Fenced, Result, Store};

use super::Setup;
use crate::fault::{Call, Faulty, Hook, Reply};
use crate::support::TIMEOUT;

async fn send(setup: &Setup, fence: &Fence, write: Write<'_>) -> Written {
    setup.store.write(fence, write, TIMEOUT).await.unwrap()
}

/// Sends a write that must apply, and gives the head after it.
async fn apply(setup: &Setup, fence: &Fence, write: Write<'_>) -> Head {
    match send(setup, fence, write).await {
        Written::Applied(version) if version.get() > write.follows => {
            Head::new(version.get(), write.receipts.to_vec())
        }
        other => panic!("expected a version above {}, got {other:?}", write.follows),
    }
}

pub async fn a_resent_write_finds_the_head_moved(setup: Setup) {
    let fence = setup.writer("job", 1);
    let start = setup.store.claim(&fence, TIMEOUT).await.unwrap();
    assert_eq!(start.receipts, b"");
    // The copy breaks its own condition, but to call it a conflict would deny that it applied.
    let batch = Batch::new().require("key", None).put("key", "once");
    let write = Write::new(&batch, start.version, b"\0binary \xff receipts");
    let head = apply(&setup, &fence, write).await;
    assert_eq!(send(&setup, &fence, write).await, Written::Moved(head.clone()));

    let conflicting = Write::new(&batch, head.version, b"not kept");
    assert_eq!(send(&setup, &fence, conflicting).await, Written::Conflict);
    assert_eq!(setup.store.head(&fence, TIMEOUT).await.unwrap(), head);
    assert_eq!(setup.store.claim(&fence, TIMEOUT).await.unwrap(), head);
}

pub async fn a_late_copy_of_a_write_changes_nothing(setup: Setup) {
    let fence = setup.writer("job", 1);
    let mut head = setup.store.claim(&fence, TIMEOUT).await.unwrap();
    let batches = [Batch::new().put("key", "old"), Batch::new().delete("key"), Batch::new()];
    let mut sent = Vec::new();
    for batch in &batches {
        let write = Write::new(batch, head.version, b"receipts");
        head = apply(&setup, &fence, write).await;
        sent.push(write);
    }

    for late in sent.into_iter().rev() {
        assert_eq!(send(&setup, &fence, late).await, Written::Moved(head.clone()));
    }
    assert_eq!(setup.text("job", "key").await, None);
}

/// Loses the reply to every other write that was applied.
#[derive(Debug, Default)]
struct LosesReplies(AtomicU32);

#[async_trait]
impl Hook for LosesReplies {
    async fn send(&self, call: Call) -> Result<Reply> {
        let reply = call.send().await?;
        match reply.get() {
            Some(Written::Applied(_)) if self.0.fetch_add(1, Relaxed).is_multiple_of(2) => {
                Err(Error::new(ErrorKind::Indeterminate, "the reply was lost"))
            }
            _ => Ok(reply),
        }
    }
}

pub async fn handles_of_one_fence_each_write_once_despite_lost_replies(setup: Setup) {
    let claimed = setup.claimed("job", 1).await;
    let lossy = Faulty::new(Arc::clone(&setup.store), LosesReplies::default());
    let lossy = lossy.without_optional_methods();
    let write_keys = async |number: u32| {
        let handle = Fenced::attach(lossy.clone(), claimed.fence().clone());
        let handle = handle.with_timeout(TIMEOUT);
        for round in 0..5 {
            // A write that was applied twice would conflict with itself, or change the version.
            let key = format!("{number}/{round}");
            let batch = Batch::new().require(&key, None).put(&key, "once");
            let version = handle.write(batch).await.unwrap();
            assert_eq!(claimed.get_versioned(&key).await.unwrap().unwrap().version, version);
        }
    };
    join_all((0..4).map(write_keys)).await;
    assert_eq!(setup.keys("job").await.len(), 20);
}
