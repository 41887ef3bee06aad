//! Work is served by what it protects, and one crowded name does not slow another.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use integration_tests::{Kind, LONG_TTL, NAME, SOON, Target, fence, run_on, unique};
use leasehold::adapter::Write;
use leasehold::{Batch, Mode, Result};
use tokio::task::unconstrained;

const FLOOD: usize = 3000;

/// Queues `flood` and then `last`, and requires that to be answered before the end of the flood is.
async fn assert_overtakes<T, U>(
    mut flood: Vec<BoxFuture<'_, Result<T>>>,
    last: BoxFuture<'_, Result<U>>,
) {
    for request in &mut flood {
        assert!(unconstrained(request).now_or_never().is_none());
    }
    assert!(last.await.is_ok());
    let late = flood.swap_remove(FLOOD * 2 / 3);
    assert!(unconstrained(late).now_or_never().is_none(), "it waited its turn");
}

run_on!(
    a_name_overtakes_the_crowd_of_another,
    a_release_overtakes_new_acquisitions,
    a_result_overtakes_new_claims
    as one_thread: redis, etcd, sqlite
);

async fn a_name_overtakes_the_crowd_of_another(kind: Kind) {
    let target = Target::shared(kind).await;
    let backend = target.backend();
    let ticket = |name: &str| target.ticket(&*backend, name, LONG_TTL);
    ticket("first").acquire(SOON).await.unwrap();
    let (crowd, other) = (Vec::from_iter((0..FLOOD).map(|_| ticket(NAME))), ticket("other"));
    assert_overtakes(crowd.iter().map(|it| it.acquire(SOON)).collect(), other.acquire(SOON)).await;
}

async fn a_release_overtakes_new_acquisitions(kind: Kind) {
    let target = Target::private(kind).await;
    let backend = target.backend();
    let ticket = |name: &str| target.ticket(&*backend, name, LONG_TTL);
    let held = ticket(NAME);
    held.acquire(SOON).await.unwrap();
    let flood = Vec::from_iter((0..FLOOD).map(|number| ticket(&format!("name-{number}"))));
    assert_overtakes(flood.iter().map(|it| it.acquire(SOON)).collect(), held.release(SOON)).await;
}

async fn a_result_overtakes_new_claims(kind: Kind) {
    let target = Target::private(kind).await;
    let (store, new_fence) = (target.store(), || fence(&unique("name"), Mode::Writer, 1));
    let (own, batch) = (new_fence(), Batch::new().put("result", "paid"));
    let mut result = Write::new(&batch, store.claim(&own, SOON).await.unwrap().version, b"");
    result.is_urgent = true;
    let flood = Vec::from_iter((0..FLOOD).map(|_| new_fence()));
    let claims = flood.iter().map(|fence| store.claim(fence, SOON)).collect();
    assert_overtakes(claims, store.write(&own, result, SOON)).await;
}
