//! Two replicas of a service that holds a lock for each request.

use std::future::pending;
use std::sync::Arc;

use axum::body::Body;
use axum::routing::{get, post};
use axum::{Extension, Router};
use futures_util::future::join_all;
use http::{Method, Request};
use integration_tests::{Kind, NAME, SOON, Target, run_on};
use leasehold::{Fenced, Store, Token};
use leasehold_tower::HoldLockLayer;
use tokio::sync::mpsc::{Sender, channel};
use tokio::time::timeout;
use tower::ServiceExt;

use crate::clusters::workload::increment;

type Handle = Extension<Fenced<Arc<dyn Store>>>;

/// A GET tells `hanging` its token, and never ends.
fn replica(target: &Target, hanging: &Sender<Token>) -> Router {
    let hold = HoldLockLayer::new(target.client(), |_| Some(NAME.into())).wait(SOON);
    let count = post(async |counter: Handle| increment(&counter).await);
    let hanging = hanging.clone();
    let hang = get(async move |handle: Handle| {
        hanging.send(handle.token()).await.unwrap();
        pending::<()>().await;
    });
    Router::new().route("/", count.merge(hang)).layer(hold.claim(target.store()))
}

async fn status(replica: Router, method: Method) -> u16 {
    let request = Request::builder().method(method).body(Body::empty()).unwrap();
    replica.oneshot(request).await.unwrap().status().as_u16()
}

run_on!(no_update_is_lost_and_a_revoked_request_ends: redis, etcd, postgres);
async fn no_update_is_lost_and_a_revoked_request_ends(kind: Kind) {
    let target = Target::shared(kind).await;
    let (tell, mut told) = channel(1);
    let replicas = [replica(&target, &tell), replica(&target, &tell)];
    let operator = target.client();
    let requests = replicas.iter().cycle().take(20).map(|it| status(it.clone(), Method::POST));
    let hanging = tokio::spawn(status(replicas[0].clone(), Method::GET));
    // The lock is held before the claim ends, and a request that is revoked by then never starts.
    let token = timeout(SOON, told.recv()).await.unwrap().unwrap();

    let (statuses, revoked) = tokio::join!(join_all(requests), operator.revoke(NAME, token));

    assert!(revoked.unwrap());
    assert_eq!((statuses, hanging.await.unwrap()), (vec![200; 20], 504));
    assert_eq!(target.data(NAME).get_json("count").await.unwrap(), Some(20));
}
