//! What the client layer sends, and what it does with the answer.

use axum::routing::post;
use http::StatusCode;
use leasehold::{Error, ErrorKind, Token};
use leasehold_tower::SendFenceLayer;

use crate::support::*;

#[tokio::test]
async fn a_stale_answer_ends_the_guard_and_lifts_a_backend_that_went_backwards() {
    let (store, (_, locks)) = (TestStore::default(), locks());
    let server = Server::fenced(append_to_store(), fences(&store)).await;
    let behind = locks.lock(LOCK).await.unwrap();
    let ahead = behind.token().get() + 1_000_000_000_000;
    assert_eq!(server.status(&writer(ahead), "A").await, 200);

    assert_eq!(server.post_as(&behind, "B").await.unwrap(), 409);
    assert!(!behind.is_held());
    let next = soon(locks.lock(LOCK).into_future()).await.unwrap();
    assert!(next.token().get() > ahead);
    assert_eq!(server.post_as(&next, "C").await.unwrap(), 200);
    assert_eq!(stored(&store, LOCK).await, "AC");
}

#[tokio::test]
async fn a_floor_that_the_backend_refuses_still_ends_the_guard() {
    let (_, locks) = locks();
    let server = Server::fenced(append_to_store(), fences(&TestStore::default())).await;
    assert_eq!(server.status(&writer(Token::MAX.get()), "A").await, 200);
    let guard = locks.lock(LOCK).await.unwrap();
    assert_eq!(server.post_as(&guard, "B").await.unwrap(), 409);
    assert!(!guard.is_held());
    assert!(locks.lock(LOCK).await.unwrap().token().get() < Token::MAX.get() / 2);
}

#[tokio::test]
async fn an_ended_guard_sends_nothing() {
    let (store, (_, locks)) = (TestStore::default(), locks());
    let server = Server::fenced(append_to_store(), fences(&store)).await;
    let guard = locks.lock(LOCK).await.unwrap();
    let layer = SendFenceLayer::new().guard(guard.clone());
    guard.release().await.unwrap();
    let error = send_through(&layer, server.request(LOCK, "A")).await.unwrap_err();
    assert_eq!(error.downcast_ref::<Error>().unwrap().kind(), ErrorKind::LeaseLost);
    assert_eq!(stored(&store, LOCK).await, "");
}

#[tokio::test]
async fn a_request_s_own_guard_comes_before_the_fixed_one() {
    let (_, locks) = locks();
    let server = Server::fenced(append_to_store(), fences(&TestStore::default())).await;
    let unfixed = SendFenceLayer::new();
    let fixed = unfixed.clone().guard(locks.lock("another").await.unwrap());
    let guard = locks.lock(LOCK).await.unwrap();
    for (layer, without_extension) in [(unfixed, 428), (fixed, 400)] {
        let mut request = server.request(LOCK, "A");
        assert_eq!(send_through(&layer, request.clone()).await.unwrap(), without_extension);
        request.extensions_mut().insert(guard.clone());
        assert_eq!(send_through(&layer, request).await.unwrap(), 200);
    }
}

#[tokio::test]
async fn the_application_s_own_conflict_leaves_the_guard_alone() {
    let (_, locks) = locks();
    let handler = post(async || StatusCode::CONFLICT);
    let server = Server::fenced(handler, fences(&TestStore::default())).await;
    let guard = locks.lock(LOCK).await.unwrap();
    assert_eq!(server.post_as(&guard, "A").await.unwrap(), 409);
    assert!(guard.is_held());
}
