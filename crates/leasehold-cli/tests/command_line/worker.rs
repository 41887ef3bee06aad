//! `task worker`.

use nix::sys::signal::Signal;

use crate::sandbox::{Running, Sandbox, is_running, wait_until};

fn worker(sandbox: &Sandbox, options: &str, script: &str) -> Running {
    Running::start(&mut sandbox.around(&format!("task worker {options}"), script))
}

#[test]
fn it_runs_the_tasks_of_its_prefix_and_versions_through_their_suspensions() {
    let sandbox = Sandbox::new();
    let script = r#"set -e; said=$(leasehold receive 1 --topic turn --suspend)
        echo "$LEASEHOLD_NAME $LEASEHOLD_TASK_VERSION $(leasehold task input) $said" >>effects"#;
    let mut worker = worker(&sandbox, "--prefix=-job --versions 2,3 --ttl 30s", script);
    let create = r#"set -e; leasehold task create --version 1 -- -job/old; leasehold task create --version 2 other
        leasehold task create --version 2 --input in -- '-job/a b'"#;
    sandbox.sh(create).exits(0);
    wait_until("it is suspended", || {
        sandbox.sh("leasehold task list").stdout().contains("awaits turn")
    });
    sandbox.sh("leasehold task send -- '-job/a b' turn hi && leasehold task wait --wait 30s -- '-job/a b'").exits(0);
    worker.signal(Signal::SIGTERM);
    assert_eq!((worker.end(), sandbox.effects()), (Some(0), vec!["-job/a b 2 in hi".to_owned()]));
    assert_eq!(sandbox.sh("leasehold task list").stdout().matches("runnable").count(), 2);
}

#[test]
fn its_commands_stop_with_it_and_leave_their_tasks_cleanly() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let sandbox = Sandbox::new();
        sandbox.sh("for name in job job2 job3; do leasehold task create $name; done").exits(0);
        let mut worker =
            worker(&sandbox, "--prefix job --concurrency 2", "echo $$ >>pids; exec sleep 300");
        let pids = sandbox.pids("pids", 2);
        worker.signal(signal);
        worker.end();
        assert!(!pids.iter().any(is_running) && sandbox.is_free());
        assert_eq!(
            (sandbox.pids("pids", 2), &sandbox.shown()["runs"][0]["ending"]),
            (pids, &"released".into())
        );
    }
}

#[test]
fn a_frozen_run_is_taken_over_and_consumes_nothing_more() {
    let sandbox = Sandbox::new();
    let send = "leasehold task create job; leasehold task send job turn one; leasehold task send job turn two";
    sandbox.sh(send).exits(0);
    let script = r#"set -e; one=$(leasehold receive 1 --topic turn)
        if mkdir first 2>/dev/null; then
            trap 'kill -CONT $PPID' EXIT; kill -STOP $PPID; leasehold task wait job --wait 30s
            leasehold receive other --topic turn || echo "refused $?" >>effects; exit
        fi
        echo $one $(leasehold receive 2 --topic turn) >>effects"#;
    let _worker = worker(&sandbox, "--prefix job --ttl 2s", script);
    wait_until("both runs have ended", || sandbox.effects().len() == 2);
    assert_eq!(sandbox.effects(), ["one two", "refused 76"]);
}

#[test]
fn a_bad_option_or_a_missing_command_ends_it_and_harms_no_task() {
    let sandbox = Sandbox::new();
    sandbox.sh("leasehold task create job").exits(0);
    sandbox.sh("leasehold task worker --prefix job --ttl 1ms -- true").exits(2);
    sandbox.sh("leasehold task worker --prefix job -- ./typo").exits(127).says("cannot start");
    assert_eq!(sandbox.shown()["unclean_ends"], 0);
}
