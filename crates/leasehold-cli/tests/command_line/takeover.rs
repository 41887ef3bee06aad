//! Holders that are killed in the middle of a step, and those who come after them.

use nix::sys::signal::Signal::SIGKILL;
use nix::sys::signal::killpg;
use nix::unistd::Pid;

use crate::sandbox::{Running, Sandbox, wait_until};

const EFFECT: &str = "echo $LEASEHOLD_IDEMPOTENCY_KEY >>effects";
const HANG: &str = "echo $$ >group; echo ready; exec sleep 300";

fn charge(options: &str, script: &str) -> String {
    format!("leasehold step charge --input order {options} -- sh -c '{script}'")
}

fn start_charging(sandbox: &Sandbox, script: &str) -> Running {
    let mut holder = sandbox.start_task("--ttl 3s", &charge("", script));
    holder.stdout.expect("ready");
    holder
}

/// Kills the holder alone. The step's command has to follow.
fn kill(sandbox: &Sandbox, mut holder: Running) {
    let group = Pid::from_raw(sandbox.sh("cat group").stdout().trim().parse().unwrap());
    assert_eq!(killpg(group, None), Ok(()));
    holder.signal(SIGKILL);
    assert_eq!(holder.end(), None);
    // Where init does not reap, it stays as a zombie.
    let is_alive = format!("grep -q '^State:.[^Z]' /proc/{group}/status");
    wait_until("the step's command is gone", || !sandbox.sh(&is_alive).0.status.success());
}

#[test]
fn a_long_step_runs_once_among_duplicates_and_one_successor_decides() {
    let sandbox = Sandbox::new();
    let holder = start_charging(&sandbox, &format!("{EFFECT}; {HANG}"));
    let rerun = charge("--on-unknown rerun", EFFECT);
    for _ in 0..4 {
        assert_eq!(sandbox.start_task("--wait 1s", &rerun).end(), Some(75));
    }
    assert_eq!(sandbox.effects().len(), 1);
    assert_eq!(sandbox.step("charge")["state"], "running");

    kill(&sandbox, holder);
    let script = format!("echo deciding >>effects; {rerun}");
    let successors = Vec::from_iter((0..10).map(|_| sandbox.start_task("", &script)));
    for mut successor in successors {
        assert_eq!(successor.end(), Some(0));
    }
    let key = sandbox.step("charge")["key"].as_str().unwrap().to_owned();
    assert_eq!(sandbox.effects(), [&key, "deciding", &key]);
    assert_eq!(sandbox.shown()["unclean_ends"], 1);
}

#[test]
fn a_kill_before_or_after_the_effect_is_unknown_and_a_rerun_sends_the_same_key() {
    for (script, applied) in [(HANG.to_owned(), 0), (format!("{EFFECT}; {HANG}"), 1)] {
        let sandbox = Sandbox::new();
        kill(&sandbox, start_charging(&sandbox, &script));
        sandbox.task(&charge("", EFFECT)).exits(79);
        assert_eq!(sandbox.effects().len(), applied);
        let unknown = sandbox.step("charge");
        assert_eq!(unknown["state"], "unknown");

        sandbox.task(&charge("--on-unknown rerun", EFFECT)).exits(0);
        assert_eq!(sandbox.effects(), vec![unknown["key"].as_str().unwrap(); applied + 1]);
    }
}

#[test]
fn a_rerun_that_was_not_applied_leaves_the_first_attempt_unknown() {
    let sandbox = Sandbox::new();
    kill(&sandbox, start_charging(&sandbox, &format!("{EFFECT}; {HANG}")));
    let refused = charge("--on-unknown rerun --not-applied 7", "exit 7");
    sandbox.task(&refused).exits(7).says("earlier attempt");
    sandbox.task(&charge("", EFFECT)).exits(79);
    assert_eq!(sandbox.effects().len(), 1);
}

#[test]
fn the_steps_of_an_earlier_holder_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.task("echo $LEASEHOLD_TASK >old; exit 1").exits(1);
    sandbox.task(&format!("LEASEHOLD_TASK=$(cat old) {}", charge("", EFFECT))).exits(76);
    assert!(sandbox.effects().is_empty());
}
