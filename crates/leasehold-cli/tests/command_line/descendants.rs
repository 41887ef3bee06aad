//! Stopping a command stops its descendants in every process group, and nobody else.

use std::fs;

use nix::sys::signal::Signal::*;
use nix::sys::signal::kill;
use nix::unistd::Pid;

use crate::sandbox::{Running, Sandbox, is_running, wait_until};

/// Starts `WORKERS` workers. `timeout` moves each to a process group of its own.
const SCATTER: &str = r#"
    timeout 60 sh work workers &
    (env -i timeout 60 sh work workers &)
    timeout -s KILL 60 sh -c "trap '' TERM; exec sh work workers" &
    leasehold run inner -- sh -c '(timeout 60 sh work workers &); timeout 60 sh work workers; :' &
    echo $PPID >wrapper
    until [ -e done ]; do sleep 0.1; done"#;
const WORKERS: usize = 5;
const OPTIONS: &str = "--grace 500ms --outcome-file outcome";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("work"), "echo $$ >>$1; exec sleep 60 >/dev/null 2>&1").unwrap();
    fs::write(sandbox.path("scatter"), SCATTER).unwrap();
    sandbox
}

/// Runs `check` under `run`, and in a step under `task run`.
fn with_scattered_work(options: &str, check: impl Fn(&Sandbox, Running, &[Pid])) {
    for in_step in [false, true] {
        let (sandbox, options) = (sandbox(), format!("{OPTIONS} {options}"));
        let running = match in_step {
            false => sandbox.start(&options, "exec sh scatter"),
            true => sandbox.start_task(&options, "timeout 60 leasehold step a -- sh scatter; :"),
        };
        let workers = sandbox.pids("workers", WORKERS);
        check(&sandbox, running, &workers);
    }
}

#[track_caller]
fn assert_none_outlives(mut running: Running, code: i32, workers: &[Pid]) {
    assert_eq!(running.exit(), Some(code));
    assert!(!workers.iter().any(is_running), "work goes on after the release");
}

#[test]
fn max_hold_stops_them() {
    with_scattered_work("--max-hold 6s", |sandbox, running, workers| {
        assert_none_outlives(running, 76, workers);
        assert_eq!(sandbox.outcome()["message"], "stopped the command after --max-hold 6s");
    });
}

#[test]
fn a_signal_stops_them() {
    with_scattered_work("", |_, running, workers| {
        running.signal(SIGTERM);
        assert_none_outlives(running, 143, workers);
    });
}

#[test]
fn a_lost_lease_stops_them() {
    with_scattered_work("--ttl 6s", |sandbox, running, workers| {
        let revoke = "leasehold --store= revoke job --token";
        let held = sandbox.status();
        let job = held.as_array().unwrap().iter().find(|lock| lock["name"] == "job").unwrap();
        sandbox.sh(&format!("{revoke} {}", job["holders"][0]["token"])).exits(0);
        assert_none_outlives(running, 76, workers);
    });
}

#[test]
fn the_commands_own_end_stops_them() {
    with_scattered_work("", |sandbox, running, workers| {
        sandbox.sh("touch done");
        assert_none_outlives(running, 0, workers);
    });
}

#[test]
fn killing_the_wrapper_stops_them() {
    with_scattered_work("", |_, running, workers| {
        running.signal(SIGKILL);
        wait_until("the workers are gone", || !workers.iter().any(is_running));
    });
}

#[test]
fn killing_a_step_stops_its_own_while_the_task_goes_on() {
    let sandbox = sandbox();
    let script = "timeout 60 sh work others & leasehold step a -- sh scatter; cat";
    let _task = sandbox.start_task(OPTIONS, script);
    let (workers, others) = (sandbox.pids("workers", WORKERS), sandbox.pids("others", 1));
    kill(sandbox.pids("wrapper", 1)[0], SIGKILL).unwrap();
    wait_until("the workers are gone", || !workers.iter().any(is_running));
    assert!(is_running(&others[0]));
}

#[test]
fn work_in_another_group_gets_the_signal_and_keeps_the_lock_while_it_cleans_up() {
    let sandbox = sandbox();
    let slow = "trap 'echo stopping; cat; exit' TERM; (echo ready; exec sleep 60) & wait";
    fs::write(sandbox.path("slow"), slow).unwrap();
    let script = "perl -e 'setpgrp; exec qw(sh slow)'; echo done";
    let mut running = sandbox.start("--grace 1h", script);
    running.stdout.expect("ready");
    running.signal(SIGTERM);
    running.stdout.expect("stopping");
    sandbox.sh("leasehold run job --wait 1s -- true").exits(75);
    running.close_stdin();
    assert_eq!(running.end(), Some(143));
    assert!(!running.stdout.unread.contains("done") && sandbox.is_free());
}

#[test]
fn the_command_of_a_nested_wrapper_gets_term_from_that_wrapper() {
    let sandbox = sandbox();
    let tell_sender = r#"use POSIX; $| = 1;
        my $tell = sub { print $_[1]{pid} == getppid ? "from parent\n" : "from afar\n"; _exit 0 };
        sigaction SIGTERM, POSIX::SigAction->new($tell, POSIX::SigSet->new, SA_SIGINFO);
        print "ready\n"; sleep 60"#;
    fs::write(sandbox.path("tell"), tell_sender).unwrap();
    let mut running = sandbox.start("--grace 1h", "leasehold run inner -- perl tell; :");
    running.stdout.expect("ready\n");
    running.signal(SIGTERM);
    assert_eq!((running.end(), running.stdout.unread.as_str()), (Some(143), "from parent\n"));
}

#[test]
fn daemons_and_the_other_processes_of_the_session_are_left_alone() {
    // The wrapper inherits two children by `exec`, and later adopts an orphan of one of them.
    let script = "sh work others &
        (until [ -e workers ]; do sleep 0.1; done; (timeout 60 sh work others &); echo $$ >orphaned) &
        exec leasehold run job --grace 500ms -- sh -c 'setsid sh work others & . ./scatter'";
    for signal in [SIGTERM, SIGKILL] {
        let sandbox = sandbox();
        let neighbour = Running::start(sandbox.command("sh").args(["work", "others"]));
        let mut running = Running::start(sandbox.command("sh").args(["-c", script]));
        let (workers, others) = (sandbox.pids("workers", WORKERS), sandbox.pids("others", 4));
        let watchdog = watchdog_of(sandbox.pids("orphaned", 1)[0]);
        running.signal(signal);
        running.exit();
        wait_until("all is over", || !is_running(&watchdog) && !workers.iter().any(is_running));

        let alive = Vec::from_iter(others.into_iter().filter(is_running));
        alive.iter().for_each(|id| kill(*id, SIGKILL).unwrap());
        assert_eq!(alive.len(), 4, "{signal}");
        drop(neighbour);
    }
}

#[test]
fn a_child_in_another_session_is_named_when_its_parent_is_stopped() {
    let sandbox = sandbox();
    let parent = "setsid --fork --wait sh work daemon; :";
    let script = format!(
        "leasehold run job -- leasehold run inner -- sh -c '{parent}' &
         until [ -s daemon ]; do sleep 0.1; done; kill $!; wait $!"
    );
    let finished = sandbox.sh(&script);
    let daemon = sandbox.pids("daemon", 1)[0];
    kill(daemon, SIGKILL).unwrap();
    finished.exits(143).says(&format!("not stopping process {daemon} ("));
}

fn watchdog_of(wrapper: Pid) -> Pid {
    let children = fs::read_to_string(format!("/proc/{wrapper}/task/{wrapper}/children")).unwrap();
    let is_watchdog = |id: &&str| {
        fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|it| it.starts_with(b"lease-watchdog"))
    };
    Pid::from_raw(children.split_whitespace().find(is_watchdog).unwrap().parse().unwrap())
}
