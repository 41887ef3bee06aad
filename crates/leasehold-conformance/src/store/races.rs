//! The check and the change are one atomic step.

use futures_util::future::join_all;
use leasehold::{ErrorKind, Fence};
use tokio::sync::oneshot;

use super::{Handle, Setup};
use crate::support::{fails_with, soon};

/// Counts up until the store refuses, and gives the last number that it acknowledged.
async fn write_until_refused(handle: Handle, started: oneshot::Sender<()>) -> u64 {
    let mut acknowledged = 0;
    handle.put("count", "0").await.unwrap();
    started.send(()).unwrap();
    loop {
        match handle.put("count", (acknowledged + 1).to_string()).await {
            Ok(_) => acknowledged += 1,
            refused => {
                fails_with(ErrorKind::Fenced, refused);
                return acknowledged;
            }
        }
    }
}

pub async fn no_write_lands_after_the_next_claim(setup: Setup) {
    let mut holder = setup.claimed("job", 1).await;
    for number in 2..22 {
        let (started, writing) = oneshot::channel();
        let stale = tokio::spawn(write_until_refused(holder, started));
        writing.await.unwrap();

        holder = setup.claimed("job", number).await;
        let first_read = holder.get("count").await.unwrap().unwrap();
        let acknowledged = soon("the old holder is refused", stale).await.unwrap().to_string();
        assert_eq!(first_read, acknowledged.as_bytes());
        assert_eq!(setup.text("job", "count").await.unwrap(), acknowledged);
    }
}

/// Claims all at once, and gives those that passed.
async fn race(setup: &Setup, fences: &[Fence]) -> Vec<Handle> {
    let claims = fences.iter().map(|fence| tokio::spawn(setup.attach(fence).claim()));
    let mut passed = Vec::new();
    for claim in join_all(claims).await {
        match claim.unwrap() {
            Ok(handle) => passed.push(handle),
            refused => drop(fails_with(ErrorKind::Fenced, refused)),
        }
    }
    passed
}

pub async fn the_highest_of_simultaneous_claims_wins(setup: Setup) {
    let fences = [3, 1, 5, 8, 2, 7, 4, 6].map(|number| setup.writer("job", number));
    race(&setup, &fences).await;
    for fence in &fences {
        match fence.token().get() {
            8 => setup.attach(fence).check().await.unwrap(),
            _ => setup.assert_shut_out(fence).await,
        }
    }
}

pub async fn one_of_simultaneous_equal_claims_wins(setup: Setup) {
    for number in 1..=4 {
        let passed = race(&setup, &[(); 8].map(|()| setup.writer("job", number))).await;
        assert_eq!(passed.len(), 1, "{passed:?}");
        passed[0].put("key", "mine").await.unwrap();
    }
}
