//! Nothing of the child's group outlives the lock, and the lock outlives the child.

use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::Signal::*;
use nix::sys::signal::killpg;
use nix::unistd::Pid;
use sqlx::{Connection, SqliteConnection};

use crate::sandbox::{Running, Sandbox, wait_until};

/// The shell passes no signal on to its worker, which keeps stdout open while it lives.
const WITH_WORKER: &str = "(echo ready; exec sleep 300) & wait";
/// Says when it gets TERM, and then goes on until its stdin closes.
const SLOW_TO_STOP: &str =
    "trap 'echo stopping; cat; exit 0' TERM; (echo ready; exec sleep 300) & wait";

fn start(sandbox: &Sandbox, options: &str, script: &str) -> Running {
    let mut running = sandbox.start(&format!("{options} --outcome-file outcome"), script);
    running.stdout.expect("ready");
    running
}

#[test]
fn a_signal_to_the_wrapper_ends_the_whole_group() {
    for signal in [SIGTERM, SIGHUP, SIGUSR1] {
        let sandbox = Sandbox::new();
        let mut running = start(&sandbox, "", WITH_WORKER);
        running.signal(signal);
        assert_eq!(running.end(), Some(128 + signal as i32));
        assert_eq!(sandbox.outcome()["forwarded_signal"], signal as i32);
        assert!(sandbox.is_free());
    }
}

#[test]
fn killing_the_wrapper_kills_the_whole_group_and_those_of_nested_runs() {
    let sandbox = Sandbox::new();
    let script = format!("trap '' TERM HUP; leasehold run inner -- sh -c '{WITH_WORKER}' & wait");
    let mut running = start(&sandbox, "", &script);
    running.signal(SIGKILL);
    assert_eq!(running.end(), None);
}

#[test]
fn losing_the_lock_ends_the_whole_group() {
    let sandbox = Sandbox::new();
    let mut running = start(&sandbox, "--ttl 3s", WITH_WORKER);
    sandbox.revoke();
    assert_eq!(running.end(), Some(76));
    assert_eq!(sandbox.outcome()["outcome"], "lease_lost");
    assert_eq!(sandbox.outcome()["child_signal"], SIGTERM as i32);
}

#[test]
fn after_a_loss_a_child_that_does_not_stop_is_killed() {
    let sandbox = Sandbox::new();
    let mut running = start(&sandbox, "--ttl 3s", SLOW_TO_STOP);
    sandbox.revoke();
    running.stdout.expect("stopping");
    assert_eq!(running.end(), Some(76));
    assert_eq!(sandbox.outcome()["child_signal"], SIGKILL as i32);
}

#[test]
fn a_child_that_traps_term_keeps_the_lease_until_it_ends() {
    let sandbox = Sandbox::new();
    let mut running = start(&sandbox, "--ttl 3s", SLOW_TO_STOP);
    running.signal(SIGTERM);
    running.stdout.expect("stopping");
    sandbox.sh("leasehold run job --wait 8s -- true").exits(75);
    running.close_stdin();
    assert_eq!(running.end(), Some(0));
    assert!(sandbox.is_free());
}

#[test]
fn max_hold_keeps_the_lease_through_the_grace_and_overrides_exit_0() {
    let sandbox = Sandbox::new();
    let mut running = start(&sandbox, "--ttl 3s --max-hold 2s --grace 1h", SLOW_TO_STOP);
    running.stdout.expect("stopping");
    sandbox.sh("leasehold run job --wait 3s -- true").exits(75);
    running.close_stdin();
    assert_eq!(running.end(), Some(76));
    assert_eq!(sandbox.outcome()["outcome"], "max_hold");
    assert_eq!(sandbox.outcome()["child_exit_code"], 0);
}

#[test]
fn a_long_grace_does_not_disturb_a_healthy_lease() {
    Sandbox::new().sh("leasehold run job --ttl 3s --grace 1h -- sleep 3").exits(0);
}

#[tokio::test]
async fn when_renewals_fail_the_group_is_gone_within_the_lease_whatever_the_grace() {
    let sandbox = Sandbox::new();
    let script = format!("echo $$ >group; {SLOW_TO_STOP}");
    let mut running = start(&sandbox, "--ttl 5s --grace 1h --timeout 1s", &script);
    let group = Pid::from_raw(sandbox.sh("cat group").stdout().trim().parse().unwrap());
    let mut blocker = SqliteConnection::connect(&sandbox.url("leases.db")).await.unwrap();
    sqlx::query("BEGIN IMMEDIATE").execute(&mut blocker).await.unwrap();

    running.stdout.expect("stopping");
    wait_until("the lease expires", || sandbox.is_free());
    assert_eq!(killpg(group, None), Err(Errno::ESRCH), "the group has outlived the lease");
    assert_eq!(running.end(), Some(76));
    assert_eq!(sandbox.outcome()["child_signal"], SIGKILL as i32);
}

#[tokio::test]
async fn a_failed_release_only_warns() {
    let sandbox = Sandbox::new();
    let script = "exec leasehold run job --ttl 1h --timeout 2s -- sh -c 'echo ready; cat' 2>&1";
    let mut running = Running::start(sandbox.command("sh").args(["-c", script]));
    running.stdout.expect("ready");
    let mut blocker = SqliteConnection::connect(&sandbox.url("leases.db")).await.unwrap();
    sqlx::query("BEGIN IMMEDIATE").execute(&mut blocker).await.unwrap();
    running.close_stdin();
    running.stdout.expect("warning");
    assert_eq!(running.end(), Some(0));
}

#[test]
fn what_the_child_leaves_behind_ends_before_the_release() {
    let sandbox = Sandbox::new();
    let script = format!("exec 3<&0; ({SLOW_TO_STOP}) <&3 & until [ -e go ]; do sleep 0.1; done");
    let mut running = start(&sandbox, "--grace 1h", &script);
    sandbox.sh("touch go");
    running.stdout.expect("stopping");
    assert!(!sandbox.is_free());
    running.close_stdin();
    assert_eq!(running.end(), Some(0));

    let mut stubborn = sandbox.start("--grace 100ms", "trap '' TERM; sleep 300 & exit 3");
    assert_eq!(stubborn.end(), Some(3));
}

#[test]
fn a_signal_that_was_ignored_on_entry_stays_ignored() {
    let sandbox = Sandbox::new();
    let script = "trap '' HUP
        exec leasehold run job --outcome-file outcome -- sh -c 'kill -HUP $PPID $$; echo alive'";
    sandbox.sh(script).exits(0).prints("alive\n");
    assert!(sandbox.outcome()["forwarded_signal"].is_null());
}

#[test]
fn a_hangup_ends_the_demo_unless_it_was_ignored_on_entry() {
    let sandbox = Sandbox::new();
    let hung_up = |script| {
        let mut demo = Running::start(sandbox.command("sh").args(["-c", script]));
        demo.stdout.expect("SIGSTOP");
        demo.signal(SIGHUP);
        demo
    };
    assert_eq!(hung_up("exec leasehold demo").end(), Some(129));

    let mut demo = hung_up("trap '' HUP; exec leasehold demo");
    demo.stdout.expect("SIGCONT");
    demo.signal(SIGTERM);
    assert_eq!(demo.end(), Some(143));
}

#[test]
fn the_store_refuses_the_child_of_a_frozen_wrapper_after_a_takeover() {
    let sandbox = Sandbox::new();
    let script = "echo ready; cat; leasehold put key stale; echo put=$?";
    let mut stalled = start(&sandbox, "--ttl 3s", script);
    // Frozen inside a renewal, it would keep the file locked; so it is tried until it is not.
    wait_until("another holder has written", || {
        stalled.signal(SIGCONT);
        std::thread::sleep(Duration::from_millis(50));
        stalled.signal(SIGSTOP);
        sandbox.sh("leasehold run job --timeout 1s -- leasehold put key fresh").0.status.success()
    });
    stalled.close_stdin();
    stalled.stdout.expect("put=76");
    stalled.signal(SIGCONT);
    assert_eq!(stalled.end(), Some(76));
    sandbox.sh("leasehold get --name job key").prints("fresh");
}
