//! `task run` as a job's wrapper: occurrences, attempts and signals.

use nix::sys::signal::Signal;

use crate::sandbox::{Finished, Sandbox, wait_until};

fn run(sandbox: &Sandbox, options: &str, script: &str) -> Finished {
    Finished(sandbox.around(&format!("task run job {options}"), script).output().unwrap())
}

const KEY: &str = "leasehold step s -- sh -c 'echo $LEASEHOLD_IDEMPOTENCY_KEY >>effects'";

#[test]
fn a_call_within_the_period_is_the_same_occurrence_and_a_later_one_has_new_keys() {
    let sandbox = Sandbox::new();
    run(&sandbox, "--once-per 1h", &format!("{KEY}; exit 3")).exits(3);
    run(&sandbox, "--once-per 1h", KEY).exits(0);
    run(&sandbox, "--once-per 1h", "exit 4").exits(0).says("finished already");
    assert_eq!(sandbox.effects().len(), 1);

    run(&sandbox, "--once-per 1ms", KEY).exits(0);
    let keys = sandbox.effects();
    assert!(keys.len() == 2 && keys[0] != keys[1], "{keys:?}");
    run(&sandbox, "--once-per 0", "true").exits(2).says("raise it");
}

#[test]
fn tonight_waits_for_last_night_and_then_runs_once() {
    let sandbox = Sandbox::new();
    let mut last_night = sandbox.start_task("--once-per 2s", "echo in; cat; echo last >>effects");
    last_night.stdout.expect("in");
    let held_ms = || sandbox.status()[0]["holders"][0]["held_ms"].as_u64();
    let at_first = held_ms().unwrap();
    wait_until("the next night has come", || held_ms() > Some(at_first + 2000));
    let mut hosts = [(); 3].map(|()| sandbox.start_task("--once-per 2s", "echo tonight >>effects"));
    wait_until("all wait", || sandbox.status()[0]["waiters"] == 3);
    assert_eq!(sandbox.effects(), [""; 0]);

    last_night.close_stdin();
    assert_eq!(hosts.each_mut().map(|host| host.end()), [Some(0); 3]);
    assert_eq!(sandbox.effects(), ["last", "tonight"]);
}

#[test]
fn an_occurrence_that_did_not_finish_stays_visible_and_can_be_resolved() {
    let sandbox = Sandbox::new();
    run(&sandbox, "--once-per 1ms", "leasehold step mail -- false").exits(1);
    let key = sandbox.step("mail")["key"].as_str().unwrap().to_owned();
    run(&sandbox, "--once-per 1ms", "leasehold step mail -- true").exits(0).says("job@20");

    let earlier = sandbox.shown()["earlier_occurrences"][0].take();
    let name = earlier["name"].as_str().unwrap();
    assert_eq!((&earlier["status"], &earlier["unknown"][0]), (&"failed".into(), &"mail".into()));
    for look in ["task list --all", "task list --unknown", "task show job"] {
        assert!(
            sandbox.sh(&format!("leasehold {look}")).exits(0).stdout().contains(name),
            "{look}"
        );
    }
    assert!(sandbox.sh(&format!("leasehold task show {name}")).stdout().contains(&key));
    assert!(sandbox.sh("leasehold check job").exits(1).stdout().contains(name));
    sandbox.sh("leasehold task resolve job mail --applied").exits(2).says(name);
    sandbox
        .sh(&format!("leasehold task resolve {name} mail --not-applied"))
        .exits(0)
        .says("by hand");
    sandbox.sh("leasehold check job").exits(0).prints("");
}

#[test]
fn a_task_is_parked_after_its_attempts_whatever_its_progress() {
    let sandbox = Sandbox::new();
    let script = "echo ran >>effects; leasehold step s$(wc -l <effects) -- true; exit 3";
    assert!(!run(&sandbox, "--attempts 2", script).exits(3).stderr().contains("parked"));
    run(&sandbox, "--attempts 2", script).exits(3).says("leasehold task retry job\n");
    run(&sandbox, "--attempts 2", script).exits(78).says("leasehold task retry job\n");
    assert_eq!(sandbox.effects().len(), 2);

    sandbox.sh("leasehold task retry job").exits(0);
    assert!(!run(&sandbox, "--attempts 2", script).exits(3).stderr().contains("parked"));
    run(&sandbox, "--attempts 0", script).exits(2);
}

#[test]
fn a_signal_that_does_not_ask_to_stop_lets_the_task_finish() {
    for (signal, name) in [(Signal::SIGUSR1, "USR1"), (Signal::SIGUSR2, "USR2")] {
        let sandbox = Sandbox::new();
        let script = format!("trap 'exit 0' {name}; echo in; while :; do sleep 0.05; done");
        let mut job = sandbox.start_task("--outcome-file outcome", &script);
        job.stdout.expect("in");
        job.signal(signal);
        assert_eq!(job.end(), Some(0));
        assert_eq!(sandbox.outcome()["forwarded_signal"], signal as i32);
        assert_eq!(sandbox.shown()["status"], "finished");
    }
}

#[test]
fn such_a_signal_lets_a_step_be_recorded_too() {
    let sandbox = Sandbox::new();
    let step = "trap 'exit 0' USR1; echo in; while :; do sleep 0.05; done";
    let mut job = sandbox.start_task("", &format!("exec leasehold step s -- sh -c \"{step}\""));
    job.stdout.expect("in");
    job.signal(Signal::SIGUSR1);
    assert_eq!(job.end(), Some(0));
    assert_eq!(sandbox.step("s")["state"], "applied");
}

#[test]
fn nor_does_it_take_back_an_earlier_request_to_stop() {
    let sandbox = Sandbox::new();
    let script = "trap 'echo term' TERM; trap 'exit 0' USR1; echo in; while :; do sleep 0.05; done";
    let mut job = sandbox.start_task("", script);
    job.stdout.expect("in");
    job.signal(Signal::SIGTERM);
    job.stdout.expect("term");
    job.signal(Signal::SIGUSR1);
    assert_eq!(job.end(), Some(0));
    assert_eq!(sandbox.shown()["status"], "runnable");
}
