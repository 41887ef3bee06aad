//! Further heads of a name. A store may have none, but must then say so and change nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use leasehold::adapter::{Head, Lane, Write, Written, async_trait};
use leasehold::{Batch, Error, ErrorKind, Fence, Fenced, Query, Result, Store, Version};

use super::Setup;
use crate::fault::{Call, Faulty, Hook, Reply};
use crate::support::{TIMEOUT, fails_with, set_of};

async fn send(setup: &Setup, fence: &Fence, lane: u8, write: Write<'_>) -> Option<Written> {
    setup.store.write_in_lane(fence, Lane::new(lane), write, TIMEOUT).await.unwrap()
}

/// Applies `batch` as the first write in `lane`. `None` if the store has no lanes.
pub(super) async fn open(setup: &Setup, fence: &Fence, lane: u8, batch: &Batch) -> Option<Version> {
    match send(setup, fence, lane, Write::new(batch, 0, b"\0first \xff")).await {
        Some(Written::Applied(version)) => Some(version),
        Some(other) => panic!("expected the unused lane {lane} to take a write, got {other:?}"),
        None => {
            for (key, _) in batch.changes() {
                assert_eq!(setup.text(fence.name().as_str(), key).await, None);
            }
            None
        }
    }
}

pub async fn each_lane_has_a_head_of_its_own(setup: Setup) {
    let handle = setup.claimed("job", 1).await;
    let (fence, create) = (handle.fence(), Batch::new().require("key", None).put("key", "once"));
    let Some(first) = open(&setup, fence, 0, &create).await else { return };
    assert_eq!(handle.get_versioned("key").await.unwrap().unwrap().version, first);
    let elsewhere = open(&setup, fence, 255, &Batch::new().put("other", "")).await.unwrap();
    let in_own = handle.put("other", "").await.unwrap();

    let head = Head::new(first.get(), b"\0first \xff".to_vec());
    let resent = send(&setup, fence, 0, Write::new(&create, 0, b"copy")).await;
    assert_eq!(resent, Some(Written::Moved(head)));
    let conflicting = send(&setup, fence, 0, Write::new(&create, first.get(), b"")).await;
    assert_eq!(conflicting, Some(Written::Conflict));
    let next = send(&setup, fence, 0, Write::new(&Batch::new(), first.get(), b"")).await;
    let Some(Written::Applied(next)) = next else { panic!("the lane has moved: {next:?}") };

    assert!([first, elsewhere, in_own, next].is_sorted_by(|earlier, later| earlier < later));
    assert_eq!(setup.keys("job").await, ["key", "other"]);
}

pub async fn a_lane_is_fenced_and_pruned_with_its_name(setup: Setup) {
    let (old, batch) = (setup.claimed("job", 1).await, Batch::new().put("key", "old"));
    let Some(before) = open(&setup, old.fence(), 7, &batch).await else { return };
    let new = setup.claimed("job", 2).await;
    let late = Write::new(&batch, before.get(), b"");
    let late = setup.store.write_in_lane(old.fence(), Lane::new(7), late, TIMEOUT).await;
    fails_with(ErrorKind::Fenced, late);

    setup.prune(&new).await;
    let next = setup.claimed("job", 3).await;
    assert!(open(&setup, next.fence(), 7, &batch).await.unwrap() > before);
}

pub async fn writes_in_different_lanes_leave_a_name_in_one_state(setup: Setup) {
    let handle = setup.claimed("job", 1).await;
    if open(&setup, handle.fence(), 255, &Batch::new().put("key", "")).await.is_none() {
        return;
    }
    let file = async |lane: u8| {
        let batch = Batch::new().index_as(&format!("state {lane}"));
        let write = Write::new(&batch, 0, b"");
        let attempt =
            |timeout| setup.store.write_in_lane(handle.fence(), Lane::new(lane), write, timeout);
        let written = leasehold::adapter::retry(TIMEOUT, attempt).await.unwrap();
        let Some(Written::Applied(version)) = written else { panic!("{written:?}") };
        (version, lane)
    };
    let versions = futures_util::future::join_all((0..4).map(file)).await;
    for lane in 0..4 {
        let is_last = versions.iter().max().unwrap().1 == lane;
        let names = setup.indexed(&format!("state {lane}"), Query::all()).await;
        assert_eq!(names, if is_last { set_of(["job"]) } else { set_of([]) }, "lane {lane}");
    }
}

/// Loses the reply to each write that was applied, and then writes in two new lanes.
#[derive(Debug)]
struct Overtaken {
    store: Arc<dyn Store>,
    next_lane: AtomicU8,
}

#[async_trait]
impl Hook for Overtaken {
    async fn send(&self, call: Call) -> Result<Reply> {
        let reply = call.send().await?;
        let (Some(Written::Applied(_)), Some(fence)) = (reply.get(), call.fence()) else {
            return Ok(reply);
        };
        for _ in 0..2 {
            let (lane, batch) = (Lane::new(self.next_lane.fetch_add(1, Relaxed)), Batch::new());
            self.store
                .write_in_lane(fence, lane, Write::new(&batch, 0, b""), call.timeout())
                .await?;
        }
        Err(Error::new(ErrorKind::Indeterminate, "the reply was lost"))
    }
}

pub async fn a_handle_without_lanes_finds_its_receipt_after_writes_in_lanes(setup: Setup) {
    let claimed = setup.claimed("job", 1).await;
    let hook = Overtaken { store: Arc::clone(&setup.store), next_lane: AtomicU8::new(0) };
    let store = Faulty::new(Arc::clone(&setup.store), hook).without_optional_methods();
    let handle = Fenced::attach(store, claimed.fence().clone()).with_timeout(TIMEOUT);
    let mut sizes = Vec::new();
    for key in ["a", "b", "c", "d"] {
        let version = handle.write(Batch::new().require(key, None).put(key, "once")).await.unwrap();
        assert_eq!(claimed.get_versioned(key).await.unwrap().unwrap().version, version);
        sizes.push(setup.store.head(claimed.fence(), TIMEOUT).await.unwrap().receipts.len());
    }
    assert_eq!(sizes, [sizes[0]; 4], "the receipts must not grow");
}
