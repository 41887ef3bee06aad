//! What the `metrics` facade is told.

use std::collections::BTreeMap;
use std::time::Duration;

use leasehold::{ErrorKind, Fenced};
use leasehold_conformance::fault::{Fault, Op};
use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use tokio::time::{sleep, timeout};

use crate::rig::{JOB, Rig, TTL, fails_with, ms};
use crate::task_rig::times_out;

/// Each series with its samples or its count, without the prefix `leasehold_`.
async fn recorded(story: impl AsyncFnOnce(Rig)) -> BTreeMap<String, Vec<f64>> {
    let recorder = DebuggingRecorder::new();
    let _installed = metrics::set_default_local_recorder(&recorder);
    leasehold::describe_metrics();
    story(Rig::new()).await;
    let series =
        recorder.snapshotter().snapshot().into_vec().into_iter().map(|(key, _, help, value)| {
            let (name, labels) = key.into_parts().1.into_parts();
            assert!(help.is_some(), "{name:?} is not described");
            let labels = labels.iter().map(|label| format!(" {}={}", label.key(), label.value()));
            let name = name.as_str().strip_prefix("leasehold_").unwrap().to_owned();
            let samples = match value {
                DebugValue::Counter(count) => vec![count as f64],
                DebugValue::Histogram(samples) => samples.into_iter().map(f64::from).collect(),
                other => panic!("{other:?}"),
            };
            (labels.fold(name, |name, label| name + &label), samples)
        });
    series.collect()
}

fn series<const N: usize>(expected: [(&str, &[f64]); N]) -> BTreeMap<String, Vec<f64>> {
    expected.into_iter().map(|(name, samples)| (name.to_owned(), samples.to_vec())).collect()
}

async fn counters(story: impl AsyncFnOnce(Rig)) -> BTreeMap<String, Vec<f64>> {
    recorded(story).await.into_iter().filter(|(name, _)| name.contains("_total")).collect()
}

#[tokio::test(start_paused = true)]
async fn waits_are_timed_by_outcome_and_holds_to_their_end() {
    let found = recorded(async |rig| {
        let guard = rig.locks.lock(JOB).await.unwrap();
        fails_with(ErrorKind::Busy, rig.locks.lock(JOB).wait(ms(500)).await);
        timeout(ms(250), rig.locks.lock(JOB)).await.unwrap_err();
        rig.faults.once(Op::Acquire, Fault::Fail(ErrorKind::Denied));
        fails_with(ErrorKind::Denied, rig.locks.lock(JOB).await);
        guard.release().await.unwrap();
    });
    let expected = series([
        ("hold_seconds", &[0.75]),
        ("wait_seconds outcome=acquired", &[0.0]),
        ("wait_seconds outcome=busy", &[0.5]),
        ("wait_seconds outcome=cancelled", &[0.25]),
        ("wait_seconds outcome=failed", &[0.0]),
    ]);
    assert_eq!(found.await, expected);
}

#[tokio::test(start_paused = true)]
async fn a_permit_counts_once_and_several_names_are_one_wait() {
    let found = recorded(async |rig| {
        let _permit = rig.locks.lock(JOB).permits(3).await.unwrap();
        sleep(ms(1000)).await;
        let _several = rig.locks.lock_all(["a", "b"]).await.unwrap();
        rig.locks.shutdown().await.unwrap();
    });
    let mut found = found.await;
    found.values_mut().for_each(|samples| samples.sort_by(f64::total_cmp));
    let waits = "wait_seconds outcome=acquired";
    assert_eq!(found, series([("hold_seconds", &[0.0, 0.0, 1.0]), (waits, &[0.0, 0.0])]));
}

#[tokio::test(start_paused = true)]
async fn failed_renewals_and_lost_leases_are_counted() {
    let found = counters(async |rig| {
        let guard = rig.locks.lock(JOB).await.unwrap();
        rig.faults.once(Op::Renew, Fault::Refuse);
        sleep(TTL).await;
        rig.sound_backend.expire(JOB);
        guard.lost().await;
        rig.locks.lock(JOB).max_hold(Duration::from_millis(10)).await.unwrap().lost().await;
        rig.faults.always(Op::Renew, Fault::Hang);
        rig.locks.lock("other").await.unwrap().lost().await;
        sleep(TTL).await;
    });
    let expected = series([
        ("leases_lost_total reason=expired", &[1.0]),
        ("leases_lost_total reason=gone", &[1.0]),
        ("leases_lost_total reason=max_hold", &[1.0]),
        ("renewal_failures_total", &[2.0]),
    ]);
    assert_eq!(found.await, expected);
}

#[tokio::test(start_paused = true)]
async fn refusals_floor_raises_and_unknown_outcomes_are_counted() {
    let found = counters(async |rig| {
        let old = rig.claim().await;
        rig.mark(100).await;
        for _ in 0..2 {
            fails_with(ErrorKind::Fenced, old.put("key", "late").await);
        }
        let attached = Fenced::attach(rig.store.clone(), old.fence().clone());
        fails_with(ErrorKind::Fenced, attached.get("key").await);
        let task = rig.start(JOB).await;
        fails_with(ErrorKind::UnknownOutcome, task.step("mail", &()).run(times_out).await);
    });
    let expected = series([
        ("floor_raises_total", &[1.0]),
        ("leases_lost_total reason=refused", &[2.0]),
        ("refusals_total access=claim", &[1.0]),
        ("refusals_total access=read", &[1.0]),
        ("refusals_total access=write", &[1.0]),
        ("unknown_outcomes_total", &[1.0]),
    ]);
    assert_eq!(found.await, expected);
}
