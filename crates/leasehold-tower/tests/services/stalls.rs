//! The old holder stops at each point while a successor runs.

use std::time::Duration;

use leasehold::Guard;

use crate::support::{Point::*, *};

const POINTS: [Point; 5] = [BeforeClaim, AfterClaim, AfterRead, AfterCheck, BeforeCommit];

/// The statuses of "A", whose holder stops at `point`, and of "B" from its successor.
struct Race {
    old: u16,
    new: u16,
    successor: Guard,
}

/// With `interleaved`, the old holder resumes between its successor's read and write.
async fn race(server: &Server, store: &TestStore, point: Point, interleaved: bool) -> Race {
    let (backend, locks) = locks();
    let stop = store.hook().stop_at(point);
    let old = server.post_as(&locks.lock(LOCK).await.unwrap(), "A");
    stop.reached().await;

    assert!(backend.expire(LOCK));
    let successor = locks.lock(LOCK).await.unwrap();
    let after_read = interleaved.then(|| store.hook().stop_at(AfterRead));
    let new = server.post_as(&successor, "B");
    let (old, new) = if let Some(after_read) = after_read {
        after_read.reached().await;
        stop.resume();
        let old = old.await;
        after_read.resume();
        (old, new.await)
    } else {
        let new = new.await;
        stop.resume();
        (old.await, new)
    };
    Race { old: old.unwrap(), new: new.unwrap(), successor }
}

#[tokio::test]
async fn the_store_refuses_the_old_holder_wherever_it_stopped() {
    for (point, interleaved) in POINTS.into_iter().flat_map(|point| [(point, false), (point, true)])
    {
        let store = TestStore::default();
        let server = Server::fenced(append_to_store(), fences(&store)).await;
        let Race { old, new, .. } = race(&server, &store, point, interleaved).await;
        let text = stored(&store, LOCK).await;
        assert_eq!((old, new, &*text), (409, 200, "B"), "{point:?}, interleaved: {interleaved}");
    }
}

#[tokio::test]
async fn exclusive_mode_loses_no_update_to_a_plain_resource() {
    for point in POINTS {
        let (store, file) = (TestStore::default(), File::default());
        let layer = fences(&store).exclusive(Duration::from_millis(20));
        let server = Server::fenced(append_to_file(&file, &store), layer).await;
        let Race { old, new, successor } = race(&server, &store, point, false).await;
        if matches!(point, BeforeClaim | AfterClaim) {
            assert_eq!((old, new, file.lock().as_str()), (409, 200, "B"), "{point:?}");
        } else {
            assert_eq!((old, new), (200, 503), "{point:?}");
            assert_eq!(server.post_as(&successor, "B").await.unwrap(), 200);
            assert_eq!(*file.lock(), "AB", "{point:?}");
        }
    }
}

#[tokio::test]
async fn without_the_layer_an_acknowledged_update_is_lost() {
    for point in [AfterRead, AfterCheck, BeforeCommit] {
        for (interleaved, survivor) in [(false, "A"), (true, "B")] {
            let (store, file) = (TestStore::default(), File::default());
            let server = Server::start(Server::routes(append_to_file(&file, &store))).await;
            let Race { old, new, .. } = race(&server, &store, point, interleaved).await;
            assert_eq!((old, new, file.lock().as_str()), (200, 200, survivor), "{point:?}");
        }
    }
}

#[tokio::test]
async fn a_plain_resource_needs_exclusive_mode() {
    let (store, file) = (TestStore::default(), File::default());
    let server = Server::fenced(append_to_file(&file, &store), fences(&store)).await;
    let Race { old, new, .. } = race(&server, &store, AfterRead, false).await;
    assert_eq!((old, new, file.lock().as_str()), (200, 200, "A"));
}
