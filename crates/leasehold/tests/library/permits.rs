//! What a permit costs.

use futures_util::future::try_join_all;
use leasehold_conformance::fault::{Fault, Op};
use tokio::time::{Instant, sleep};

use crate::rig::{JOB, Rig, ms};

/// The requests and the time that it takes to pass on `count` of `permits` permits, 20 ms from the backend.
async fn handover(permits: u32, count: usize) -> (usize, std::time::Duration) {
    let rig = Rig::new();
    let take = |_| rig.locks.lock(JOB).permits(permits).into_future();
    let mut held = try_join_all((0..permits).map(take)).await.unwrap();
    let waiters = Vec::from_iter((0..200).map(take).map(tokio::spawn));
    sleep(ms(1)).await;
    for op in [Op::Acquire, Op::Status, Op::Release] {
        rig.faults.always(op, Fault::SlowReply(ms(20)));
    }

    let (before, started) = (rig.faults.requests(), Instant::now());
    held.drain(..count);
    let _granted = try_join_all(waiters.into_iter().take(count)).await.unwrap();
    (rig.faults.requests() - before, started.elapsed())
}

#[tokio::test(start_paused = true)]
async fn a_handover_costs_the_same_whatever_the_number_of_permits() {
    // Two releases, the question whose turn it is, and the slot.
    for permits in [1, 300] {
        assert_eq!(handover(permits, 1).await, (4, ms(60)));
    }
}

#[tokio::test(start_paused = true)]
async fn permits_are_passed_on_side_by_side() {
    assert_eq!(handover(100, 100).await, (400, ms(60)));
}
