//! Which requests may overlap in exclusive mode, and how long a turn lasts.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::routing::{MethodRouter, post};
use futures_util::stream;
use leasehold::Mode;
use leasehold_tower::Turn;

use crate::support::{Point::*, *};

async fn file_server(wait: Duration) -> (Server, TestStore, File) {
    let (store, file) = (TestStore::default(), File::default());
    let server =
        Server::fenced(append_to_file(&file, &store), fences(&store).exclusive(wait)).await;
    (server, store, file)
}

async fn retry_until_served(server: &Server, fence: &leasehold::Fence, item: &str) {
    soon(async { while server.status(fence, item).await != 200 {} }).await;
}

#[tokio::test]
async fn the_newer_waits_while_further_old_requests_and_overtaken_waiters_are_refused() {
    let (server, store, file) = file_server(TIMEOUT).await;
    let (old, stop) = (writer(1), store.hook().stop_at(AfterRead));
    let running = server.post(&old, "A");
    stop.reached().await;

    let mut waiters = Vec::new();
    for (token, item) in [(2, "B"), (3, "C")] {
        let claimed = store.hook().stop_at(AfterClaim);
        waiters.push(server.post(&writer(token), item));
        claimed.reached().await;
        claimed.resume();
        assert_eq!(server.status(&old, "a").await, 409);
    }
    assert_eq!(*file.lock(), "");
    stop.resume();

    assert_eq!(running.await.unwrap().status(), 200);
    for (waiter, status) in waiters.into_iter().zip([409, 200]) {
        assert_eq!(waiter.await.unwrap().status(), status);
    }
    assert_eq!(*file.lock(), "AC");
}

#[tokio::test]
async fn only_one_fence_or_readers_or_other_locks_overlap() {
    let (same, reader) = (writer(1), |token| fence(LOCK, Mode::Reader, token));
    let cases = [
        (same.clone(), same, 200),
        (reader(1), reader(2), 200),
        (writer(1), fence("another", Mode::Writer, 2), 200),
        (writer(1), writer(2), 503),
        (writer(1), reader(2), 503),
        (reader(1), writer(2), 503),
    ];
    for (first, second, status) in cases {
        let (server, store, _) = file_server(Duration::ZERO).await;
        let stop = store.hook().stop_at(AfterRead);
        let running = server.post(&first, "");
        stop.reached().await;
        assert_eq!(server.status(&second, "").await, status, "{first} then {second}");
        stop.resume();
        assert_eq!(running.await.unwrap().status(), 200);
    }
}

#[tokio::test]
async fn a_handler_keeps_its_turn_after_its_caller_hangs_up() {
    let (store, file, calls) = (TestStore::default(), File::default(), Arc::new(()));
    let layer = fences(&store).exclusive(Duration::ZERO);
    // Each response future that the server has not dropped holds a count.
    let counted = Arc::downgrade(&calls);
    let count = from_fn(move |request: Request, next: Next| {
        let call = counted.upgrade();
        async move { (next.run(request).await, call).0 }
    });
    let app = Server::routes(append_to_file(&file, &store)).layer(layer.clone()).layer(count);
    let server = Server::start(app).await;

    let stop = store.hook().stop_at(BeforeCommit);
    let old = server.post(&writer(1), "A");
    stop.reached().await;
    assert_eq!(Arc::strong_count(&calls), 2);
    old.abort();
    until(|| Arc::strong_count(&calls) == 1).await;

    let new = writer(2);
    assert_eq!(server.status(&new, "B").await, 503);
    stop.resume();
    retry_until_served(&server, &new, "B").await;
    assert_eq!(*file.lock(), "AB");
    assert_eq!(layer.fences_in_flight(), 0);
}

/// `handler` has returned by the time that its work comes to `AfterRead`.
async fn assert_turn_outlasts(handler: MethodRouter) {
    let store = TestStore::default();
    let server = Server::fenced(handler, fences(&store).exclusive(Duration::ZERO)).await;
    let (new, stop) = (writer(2), store.hook().stop_at(AfterRead));
    let old = server.post(&writer(1), "");
    stop.reached().await;
    assert_eq!(server.status(&new, "").await, 503);
    stop.resume();
    assert_eq!(old.await.unwrap().status(), 200);
    retry_until_served(&server, &new, "").await;
}

#[tokio::test]
async fn a_streaming_body_keeps_the_turn() {
    assert_turn_outlasts(post(async |doc: Handle| {
        Body::from_stream(stream::once(async move {
            doc.store().hook().pass(AfterRead).await;
            Ok::<_, Infallible>("text")
        }))
    }))
    .await;
}

#[tokio::test]
async fn background_work_can_keep_the_turn() {
    assert_turn_outlasts(post(async |doc: Handle, turn: Extension<Turn>| {
        tokio::spawn(async move {
            doc.store().hook().pass(AfterRead).await;
            drop(turn);
        });
    }))
    .await;
}

#[tokio::test]
async fn a_handler_s_panic_ends_its_turn() {
    let handler = post(async |item: String| assert_eq!(item, "fine"));
    let layer = fences(&TestStore::default()).exclusive(TIMEOUT);
    let server = Server::fenced(handler, layer).await;
    assert!(server.post(&writer(1), "panic").await.is_err(), "the connection should have broken");
    assert_eq!(server.status(&writer(2), "fine").await, 200);
}
