//! Many `leasehold step` processes under one task.

use std::collections::BTreeSet;

use integration_tests::shell;

use crate::site::{Kind, LOOPBACK, Site, on_every_store, scaled, take_the_processor};

on_every_store!(steps_from_xargs_are_all_recorded_in_silence);
async fn steps_from_xargs_are_all_recorded_in_silence(kind: Kind) {
    let (site, steps) = (Site::new(kind, LOOPBACK).await, scaled(400));
    let _turn = take_the_processor().await;
    let fan_out = format!("seq {steps} | xargs -P12 -I@ leasehold step s@ -- true");
    let mut run =
        shell(site.folder.path(), &format!("leasehold task run wide -- sh -c '{fan_out}'"));
    run.env_remove("LEASEHOLD_TIMEOUT").env("LEASEHOLD_NAMESPACE", &site.namespace);
    run.env("LEASEHOLD_BACKEND", &site.direct.backend).env("LEASEHOLD_STORE", &site.direct.store);
    let output = run.output().await.unwrap();

    let printed = [output.stdout, output.stderr].concat();
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&printed)), (Some(0), ""));
    let recorded = site.observer().results("wide").await.into_iter().map(|(step, _)| step);
    let expected = (1..=steps).map(|number| format!("s{number}"));
    assert_eq!(BTreeSet::from_iter(recorded), BTreeSet::from_iter(expected));
}
