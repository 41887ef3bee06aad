//! `run --shared` and `run --permits`.

use std::collections::BTreeSet;

use crate::sandbox::{Sandbox, wait_until};

#[test]
fn readers_run_together_and_keep_a_writer_out() {
    let sandbox = Sandbox::new();
    sandbox.sh("leasehold run job -- leasehold put key value").exits(0);
    let _reader = sandbox.hold("--shared");

    sandbox
        .sh("leasehold run job --shared --no-wait -- leasehold get key")
        .exits(0)
        .prints("value");
    sandbox.sh("leasehold run job --no-wait -- true").exits(75);
}

#[test]
fn a_reader_cannot_write() {
    let sandbox = Sandbox::new();
    sandbox.sh("leasehold run job --shared -- leasehold put key value").exits(2);
    sandbox.sh("leasehold run job --shared -- leasehold delete key").exits(2);
    sandbox.sh("leasehold get --name job key").exits(1);
}

#[test]
fn a_reader_does_not_overtake_a_waiting_writer() {
    let sandbox = Sandbox::new();
    let _reader = sandbox.hold("--shared");
    let _writer = sandbox.start("", "true");
    wait_until("the writer queues", || sandbox.status()[0]["waiters"] == 1);
    sandbox.sh("leasehold run job --shared --no-wait -- true").exits(75);
}

#[test]
fn each_permit_has_a_number_and_keys_of_its_own() {
    let sandbox = Sandbox::new();
    let script = "leasehold put key x$LEASEHOLD_PERMIT; echo $LEASEHOLD_NAME $LEASEHOLD_PERMIT $(leasehold get key) >> effects; echo held; exec cat";
    let _holders = [(); 2].map(|()| {
        let mut holder = sandbox.start("--permits 2", script);
        holder.stdout.expect("held");
        holder
    });

    assert_eq!(
        BTreeSet::from_iter(sandbox.effects()),
        ["job 0 x0".into(), "job 1 x1".into()].into()
    );
    assert_eq!(sandbox.status().as_array().unwrap().len(), 1);
    assert_eq!(sandbox.status()[0]["holders"].as_array().unwrap().len(), 2);
    sandbox.sh("leasehold run job --permits 2 --no-wait -- true").exits(75);
    sandbox.sh("leasehold run job --permits 3 --no-wait -- true").exits(2);
}

#[test]
fn bad_numbers_and_nested_runs_are_usage_errors() {
    let sandbox = Sandbox::new();
    for options in ["--permits 0", "--permits 1001", "--permits 2 --shared"] {
        sandbox.sh(&format!("leasehold run job {options} -- true")).exits(2);
    }
    for options in ["--shared", "--permits 1"] {
        sandbox
            .sh(&format!("leasehold run job {options} -- leasehold run job {options} -- true"))
            .exits(2);
    }
    assert!(sandbox.is_free());
}
