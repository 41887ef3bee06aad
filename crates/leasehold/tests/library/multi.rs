//! What depends on several leases is lost with any of them.

use leasehold::ErrorKind::LeaseLost;
use leasehold::Guard;
use leasehold_conformance::fault::{Fault, Op};
use tokio::time::{Instant, sleep};

use crate::rig::{JOB, LATENCY, LEASE, Rig, TTL, fails_with, ms};

/// Its membership dates from the start of the wait, and its slot from 900 ms later.
async fn permit_after_a_wait(rig: &Rig) -> Guard {
    let first = rig.rival.lock(JOB).permits(1).await.unwrap();
    let hand_over = async {
        sleep(ms(900)).await;
        first.release().await.unwrap();
    };
    tokio::join!(rig.locks.lock(JOB).permits(1).into_future(), hand_over).0.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_permit_lasts_no_longer_than_its_membership() {
    let (rig, began) = (Rig::new(), Instant::now());
    let permit = permit_after_a_wait(&rig).await;
    assert_eq!(began.elapsed() + permit.remaining(), LEASE);

    // The membership is due first, and its renewal hangs while the slot's succeed.
    rig.faults.once(Op::Renew, Fault::Hang);
    fails_with(LeaseLost, permit.run(sleep(10 * TTL)).await);
    assert_eq!(began.elapsed(), LEASE);

    let next = rig.rival.lock(JOB).permits(1).wait(TTL).await.unwrap();
    assert_eq!(next.permit(), permit.permit());
}

#[tokio::test(start_paused = true)]
async fn a_claim_of_several_fails_if_one_is_lost_meanwhile() {
    let rig = Rig::new();
    let guards = rig.locks.lock_all(["a", "b"]).await.unwrap();
    rig.faults.once(Op::Claim, LATENCY);
    rig.faults.once(Op::Claim, Fault::SlowReply(TTL / 2));
    assert!(rig.sound_backend.expire("a"));
    fails_with(LeaseLost, guards.claim(&rig.store).await);
}
