//! An intent whose write is in doubt. Its effect has not begun, so it must not become an unknown outcome.

use futures_util::future::join_all;
use leasehold::ErrorKind::{Indeterminate, Unavailable, UnknownOutcome};
use leasehold::StepError;
use leasehold_conformance::fault::{Fault, Op};
use tokio::time::sleep;

use crate::rig::{JOB, Rig, fails_with, ms};
use crate::task_rig::{gives, times_out};

async fn never_runs(_: leasehold::IdempotencyKey) -> Result<u32, StepError> {
    panic!("the effect has begun")
}

async fn during_an_outage<T>(rig: &Rig, fault: Fault, work: impl Future<Output = T>) -> T {
    rig.faults.always(Op::Write, fault);
    let heal = async {
        sleep(ms(60_000)).await;
        rig.faults.heal();
    };
    tokio::join!(work, heal).0
}

fn faults() -> [Fault; 5] {
    use Fault::{Hang, LandLate, LoseReply, LoseRequest};
    [LoseReply, LoseRequest, Hang, LandLate(ms(30_000)), LandLate(ms(90_000))]
}

#[tokio::test(start_paused = true)]
async fn it_is_withdrawn_and_the_step_can_be_tried_again() {
    for (fault, count) in faults().into_iter().flat_map(|it| [(it.clone(), 1), (it, 20)]) {
        let rig = Rig::new();
        let task = rig.start(JOB).await;
        let step = |number: u32| task.step(format!("pay/{number}"), &());
        let steps = join_all((0..count).map(|number| step(number).run(never_runs)));
        for failed in during_an_outage(&rig, fault.clone(), steps).await {
            fails_with(Unavailable, failed);
        }
        sleep(ms(120_000)).await;
        for number in 0..count {
            assert_eq!(step(number).run(gives(number)).await.unwrap(), number, "{fault:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_earlier_unknown_outcome_stays() {
    for fault in faults() {
        let rig = Rig::new();
        let task = rig.start(JOB).await;
        fails_with(UnknownOutcome, task.step("pay", &()).run(times_out).await);
        task.release().await.unwrap();

        let task = rig.start(JOB).await;
        let rerun = task.step("pay", &()).rerun().run(never_runs);
        fails_with(Unavailable, during_an_outage(&rig, fault, rerun).await);
        fails_with(UnknownOutcome, task.step("pay", &()).run(never_runs).await);
    }
}

#[tokio::test(start_paused = true)]
async fn withdrawing_ends_with_the_lease() {
    let rig = Rig::new();
    let task = rig.start(JOB).await;
    rig.faults.always(Op::Write, Fault::Hang);
    rig.faults.always(Op::Renew, Fault::Refuse);
    fails_with(Indeterminate, task.step("pay", &()).run(never_runs).await);
}
