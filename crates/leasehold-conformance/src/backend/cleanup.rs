//! Nothing stays behind.

use std::future::pending;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use leasehold::Query;
use tokio::time::timeout;

use super::{Setup, listed};

const AT_ONCE: usize = 25;

pub async fn dropped_acquires_leave_nothing(setup: Setup) {
    let holder = setup.hold("job/0").await;
    let abandon = async |number: u64| {
        let acquire = setup.locks.lock(format!("job/{}", number % 50));
        if let Ok(result) = timeout(Duration::from_millis(number % 3), acquire).await {
            drop(result.unwrap());
        }
    };
    stream::iter(0..1000).for_each_concurrent(AT_ONCE, abandon).await;

    setup.await_waiters("job/0", 0).await;
    holder.release().await.unwrap();
    setup.await_all_free().await;
}

pub async fn aborted_and_panicking_holders_leave_nothing(setup: Setup) {
    let guard = setup.hold("aborted").await;
    let aborted = tokio::spawn(async move { guard.run(pending::<()>()).await });
    let guard = setup.hold("panicking").await;
    let panicking = tokio::spawn(async move { guard.run(async { panic!("on purpose") }).await });

    assert!(panicking.await.is_err_and(|error| error.is_panic()));
    aborted.abort();
    assert!(aborted.await.is_err_and(|error| error.is_cancelled()));
    setup.await_all_free().await;
}

pub async fn a_shutdown_has_released_everything_when_it_returns(setup: Setup) {
    let leaving = setup.builder().build().unwrap();
    let theirs = setup.hold("theirs").await;
    let _guards = leaving.lock_all((0..50).map(|number| format!("job/{number}"))).await.unwrap();
    let _permit = leaving.lock("pool").permits(2).await.unwrap();
    let _waiter = setup.enqueue("theirs", leaving.lock("theirs")).await;

    leaving.shutdown().await.unwrap();
    assert_eq!(listed(&setup.locks, Query::all()).await, ["theirs".to_owned()].into());
    assert_eq!(setup.waiters("theirs").await, 0);
    theirs.release().await.unwrap();
    setup.await_all_free().await;
}

pub async fn a_request_that_is_no_longer_polled_holds_up_no_other(setup: Setup) {
    setup.hold("warm").await.release().await.unwrap();
    let mut parked = Vec::new();
    // Each stops at a later await than the one before.
    for polls in 1..=12 {
        let mut request = setup.locks.lock(format!("parked/{polls}")).into_future();
        for _ in 0..polls {
            if (&mut request).now_or_never().is_some() {
                break;
            }
            setup.hold("other").await.release().await.unwrap();
        }
        parked.push(request);
    }
    drop(parked);
    setup.await_all_free().await;
}
