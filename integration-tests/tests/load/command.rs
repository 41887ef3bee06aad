//! Many `leasehold step` processes under one task.

use std::collections::BTreeSet;

use integration_tests::{Kind, run_on, scaled};

use super::crowd::{LOOPBACK, near_and_far};
use super::observer::Observer;

run_on!(steps_from_xargs_are_all_recorded_in_silence as heavy: redis, etcd, postgres, sqlite);
async fn steps_from_xargs_are_all_recorded_in_silence(kind: Kind) {
    let ((target, _), steps) = (near_and_far(kind, LOOPBACK).await, scaled(400));
    let fan_out = format!("seq {steps} | xargs -P12 -I@ leasehold step s@ -- true");
    let mut run = target.shell(&format!("leasehold task run wide -- sh -c '{fan_out}'"));
    let output = run.env_remove("LEASEHOLD_TIMEOUT").output().await.unwrap();

    let printed = [output.stdout, output.stderr].concat();
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&printed)), (Some(0), ""));
    let recorded = Observer::of(&target).results("wide").await.into_iter().map(|(step, _)| step);
    let expected = (1..=steps).map(|number| format!("s{number}"));
    assert_eq!(BTreeSet::from_iter(recorded), BTreeSet::from_iter(expected));
}
