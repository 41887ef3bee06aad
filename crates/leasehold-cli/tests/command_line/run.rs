//! Acquiring, waiting, exit codes and nesting.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::sandbox::{Sandbox, wait_until};

#[test]
fn the_outcome_file_tells_the_childs_exit_code_from_ours() {
    let sandbox = Sandbox::new();
    for (rest, code, word, source) in [
        ("-- true", 0, "exited", "child"),
        ("-- sh -c 'exit 75'", 75, "exited", "child"),
        ("-- sh -c 'kill -9 $$'", 137, "signaled", "child"),
        ("-- sh -c 'kill -40 $$'", 168, "signaled", "child"),
        ("-- no-such-program", 127, "not_started", "leasehold"),
        ("-- /", 126, "not_started", "leasehold"),
        ("--ttl soon -- true", 2, "invalid", "leasehold"),
        ("--max-hold 100ms -- sleep 60", 76, "max_hold", "leasehold"),
        ("--backend nowhere -- true", 2, "invalid", "leasehold"),
    ] {
        sandbox.sh(&format!("leasehold run job --outcome-file outcome {rest}")).exits(code);
        let outcome = sandbox.outcome();
        let told = json!([outcome["exit_code"], outcome["outcome"], outcome["source"]]);
        assert_eq!(told, json!([code, word, source]), "{rest}");
        assert!(sandbox.is_free(), "{rest}");
    }
}

#[test]
fn arguments_stdin_and_stdout_pass_through_untouched() {
    let script = r#"printf '\376in' | leasehold run job -- \
        sh -c 'cat; printf "[%s]" "$@"' sh '$HOME *' '' --ttl -- "$(printf '\377')""#;
    let finished = Sandbox::new().sh(script).exits(0);
    assert_eq!(finished.0.stdout, b"\xfein[$HOME *][][--ttl][--][\xff]");
    assert_eq!(finished.stderr(), "");
}

#[test]
fn contending_workers_lose_no_update() {
    let script = r#"leasehold run job -- leasehold put n 0
        for worker in 1 2 3 4 5 6; do
            leasehold run job -- sh -c 'leasehold put n $(($(leasehold get n) + 1))' &
        done
        wait; leasehold get --name job n"#;
    Sandbox::new().sh(script).exits(0).prints("6");
}

#[test]
fn a_held_lock_is_busy_and_the_command_never_starts() {
    let sandbox = Sandbox::new();
    let _holder = sandbox.hold("");
    for wait in ["--no-wait", "--wait 0", "--wait 200ms"] {
        let script = format!("leasehold run job {wait} --outcome-file=outcome -- echo ran");
        sandbox.sh(&script).exits(75).says("\"job\" is held").prints("");
        assert_eq!(sandbox.outcome()["outcome"], "busy");
    }
}

#[test]
fn a_signal_ends_the_wait_and_leaves_the_queue() {
    let sandbox = Sandbox::new();
    let _holder = sandbox.hold("");
    let mut waiter = sandbox.start("--ttl 1h --outcome-file outcome", "echo ran");
    wait_until("it queues", || sandbox.status()[0]["waiters"] == 1);
    waiter.signal(Signal::SIGTERM);
    assert_eq!((waiter.end(), waiter.stdout.unread.as_str()), (Some(143), ""));
    assert_eq!(sandbox.status()[0]["waiters"], 0);
    assert_eq!(sandbox.outcome()["outcome"], "interrupted");
}

#[test]
fn a_nested_run_of_a_held_name_is_refused_at_any_depth() {
    let sandbox = Sandbox::new();
    let outer = "leasehold run a --wait 20 -- leasehold run b --wait 20 --";
    for inner in ["run a", "run b", "run a --backend sqlite:./leases.db"] {
        let script = format!("{outer} leasehold {inner} --wait 20 -- echo ran");
        sandbox.sh(&script).exits(2).says("an enclosing").prints("");
    }
    for inner in ["run c", "run a --namespace other", "run a --backend sqlite:other.db --store="] {
        sandbox.sh(&format!("{outer} leasehold {inner} -- echo ran")).exits(0).prints("ran\n");
    }
}

#[test]
fn the_same_name_and_token_at_another_backend_is_only_busy() {
    let sandbox = Sandbox::new();
    let _holder = sandbox.hold("");
    let script = "leasehold run job --backend sqlite:other.db --store= -- \
        leasehold run job --backend sqlite:leases.db --no-wait -- true";
    sandbox.sh(script).exits(75);
}

#[test]
fn a_backend_that_cannot_be_used_is_not_reported_as_busy() {
    let script = "yes | head -c 9000 >leases.db; leasehold run job --timeout 1s -- echo ran";
    Sandbox::new().sh(script).exits(69).says("leases.db").prints("");
}
