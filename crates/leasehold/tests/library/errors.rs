//! Each cause has its kind, and each request its deadline.

use std::error::Error as _;

use leasehold::ErrorKind::{Busy, Denied, Incompatible, Indeterminate, Unavailable};
use leasehold::{Error, Query};
use leasehold_conformance::fault::{Fault, Op};
use tokio::time::Instant;

use crate::rig::{JOB, Rig, fails_with, ms};

#[tokio::test(start_paused = true)]
async fn a_held_lock_is_busy_when_the_wait_runs_out() {
    let rig = Rig::new();
    let _holder = rig.rival.lock(JOB).await.unwrap();
    for wait in [ms(0), ms(1), ms(7500)] {
        let started = Instant::now();
        let error = fails_with(Busy, rig.locks.lock(JOB).wait(wait).await);
        assert_eq!(started.elapsed(), wait);
        assert!(error.to_string().contains(JOB) && !error.is_transient(), "{error}");
        assert_eq!(rig.rival.status(JOB).await.unwrap().unwrap().waiters, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn the_servers_reason_is_quoted_though_the_last_attempts_time_out() {
    let mut reasons = ["too many clients"].into_iter();
    let attempt = |timeout| {
        let reason = reasons.next();
        async move {
            if reason.is_none() {
                tokio::time::sleep(timeout).await;
            }
            Err::<(), _>(Error::new(Unavailable, reason.unwrap_or("no answer")))
        }
    };
    let error = fails_with(Unavailable, leasehold::adapter::retry(ms(3000), attempt).await);
    assert_eq!(error.to_string(), "gave up within 3.0s: no answer; before that: too many clients");
}

#[tokio::test(start_paused = true)]
async fn a_failing_backend_is_never_busy_and_only_an_outage_is_retried() {
    let cases = [
        (Unavailable, Unavailable),
        (Indeterminate, Unavailable),
        (Denied, Denied),
        (Incompatible, Incompatible),
    ];
    for (injected, reported) in cases {
        let rig = Rig::new();
        rig.faults.always(Op::Acquire, Fault::Fail(injected));
        let error = fails_with(reported, rig.locks.lock(JOB).wait(ms(0)).await);
        assert!(error.to_string().contains("injected fault"), "{error}");
        assert_eq!(rig.faults.sent(Op::Acquire).len() > 1, error.is_transient());
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_that_hangs_ends_at_the_timeout() {
    let rig = Rig::new();
    let handle = rig.claim().await;
    let guard = handle.guard().unwrap();
    for op in [Op::Acquire, Op::Release, Op::RaiseFloor, Op::Status, Op::Claim, Op::Read, Op::Write]
    {
        rig.faults.always(op, Fault::Hang);
    }
    let mut lap = Instant::now();
    let mut assert_timed_out = |kind, error: Option<Error>| {
        assert_eq!(error.as_ref().map(Error::kind), Some(kind), "{error:?}");
        let took = std::mem::replace(&mut lap, Instant::now()).elapsed();
        assert!(took.abs_diff(rig.locks.timeout()) <= ms(100), "{error:?} took {took:?}");
    };

    assert_timed_out(Unavailable, rig.locks.lock("other").await.err());
    assert_timed_out(Unavailable, rig.locks.status(JOB).await.err());
    assert_timed_out(Unavailable, rig.locks.list(&Query::all()).await.err());
    assert_timed_out(Unavailable, handle.get("key").await.err());
    assert_timed_out(Unavailable, handle.keys(&Query::all()).await.err());
    assert_timed_out(Unavailable, handle.check().await.err());
    assert_timed_out(Indeterminate, rig.locks.raise_floor(guard.name(), guard.token()).await.err());
    assert_timed_out(Indeterminate, guard.claim(&rig.store).await.err());
    assert_timed_out(Indeterminate, handle.put("key", "value").await.err());
    assert_timed_out(Indeterminate, handle.release().await.err());
}

#[test]
fn an_error_keeps_its_source() {
    let error = Error::new(Denied, "no").with_source(std::io::Error::other("the cause"));
    assert_eq!(error.clone().source().unwrap().to_string(), "the cause");
}
