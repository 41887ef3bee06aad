//! `step`: what is recorded, what is replayed, and what stays unknown.

use std::fs::File;
use std::io;

use nix::sys::signal::Signal::*;
use serde_json::json;

use crate::sandbox::{Running, Sandbox, wait_until};

#[test]
fn a_result_is_replayed_in_the_same_run_and_in_the_next() {
    let sandbox = Sandbox::new();
    let script = r"
        leasehold step text -- sh -c 'echo text >>effects; echo é'
        leasehold step code --record 3,4 -- sh -c 'echo code >>effects; printf no; exit 4'; echo $?
        leasehold step bytes -- sh -c 'echo bytes >>effects; printf \\377\\0' | od -An -tx1";
    let once = "é\nno4\n ff 00\n";
    sandbox.task(&format!("{script}{script}; exit 1")).exits(1).prints(&once.repeat(2));
    sandbox.task(script).exits(0).prints(once);
    assert_eq!(sandbox.effects(), ["text", "code", "bytes"]);
    assert_eq!(sandbox.step("text")["result"], "é\n");
    assert_eq!(sandbox.step("code")["result"], json!({ "code": 4, "base64": "bm8=" }));
    assert_eq!(sandbox.step("bytes")["result"], json!({ "code": 0, "base64": "/wA=" }));
}

#[test]
fn other_input_is_an_error_and_never_the_recorded_result() {
    let sandbox = Sandbox::new();
    sandbox.sh(r"printf '\377\0a' >a; printf '\376\0a' >b").exits(0);
    for (first, other) in [
        ("argv -- echo a b", "argv -- echo 'a b'"),
        (r"raw -- echo $(printf '\377')", r"raw -- echo $(printf '\376')"),
        ("text --input 1 -- echo a", "text --input 2 -- echo a"),
        ("file --input-file a -- cat", "file --input-file b -- cat"),
        ("stdin --input-file - -- cat <a", "stdin --input-file - -- cat <b"),
    ] {
        let script = format!("leasehold step {first} >first && leasehold step {other}");
        sandbox.task(&script).exits(65).prints("").says("other input");
    }
    sandbox.sh("cmp a first").exits(0);
    sandbox.task("leasehold step text --input 1 -- echo b").exits(0).prints("a\n");
}

#[test]
fn stdin_is_empty_without_an_input_file() {
    let script = "echo ours | { leasehold step a -- cat; leasehold step b --input x -- cat; }";
    Sandbox::new().task(script).exits(0).prints("");
}

#[test]
fn an_unclassified_end_stops_the_next_call() {
    let sandbox = Sandbox::new();
    for (name, end, code) in [("exit", "exit 7", 7), ("signal", "kill -9 $$", 137)] {
        let step = format!("leasehold step {name} --record 137 -- sh -c 'echo x >>effects; {end}'");
        sandbox.task(&step).exits(code).says("may or may not");
        sandbox.task(&step).exits(79).says("task resolve");
    }
    assert_eq!(sandbox.effects().len(), 2);
}

#[test]
fn an_attempt_that_was_not_applied_or_not_started_leaves_no_trace() {
    let sandbox = Sandbox::new();
    sandbox.task("leasehold step a --not-applied 6,7 -- sh -c 'exit 7'").exits(7);
    sandbox.task("leasehold step a -- ./missing").exits(127).says("was not applied");
    sandbox.task("leasehold step a -- /").exits(126);
    assert_eq!(sandbox.shown()["steps"], json!([]));
    sandbox.task("leasehold step a -- echo done").exits(0).prints("done\n");
}

#[test]
fn bad_usage_runs_and_records_nothing() {
    let sandbox = Sandbox::new();
    sandbox.sh("leasehold run a -- leasehold step a -- true").exits(2).says("LEASEHOLD_TASK");
    for (arguments, reason) in [
        ("''", "step name"),
        ("a --record 3 --not-applied 3", "choose one"),
        ("a --not-applied 0", "--not-applied"),
        ("a --record 256", "--record"),
        ("a --input-file missing", "\"missing\" cannot be read"),
        ("a --input-file /dev/zero", "64 MiB"),
    ] {
        let step = format!("leasehold step {arguments} -- echo ran");
        sandbox.task(&step).exits(2).prints("").says(reason);
    }
    assert_eq!(sandbox.shown()["steps"], json!([]));
}

#[test]
fn stdout_past_the_limit_is_passed_on_but_not_recorded() {
    let sandbox = Sandbox::new();
    let step = "leasehold step big -- head -c 8388609 /dev/zero";
    sandbox.task(&format!("{step} | wc -c; exit 1")).prints("8388609\n").says("8388608 bytes");
    sandbox.task(step).exits(79);
}

#[test]
fn a_reader_that_leaves_does_not_cut_the_record_short() {
    let sandbox = Sandbox::new();
    let step = "leasehold step count -- seq 100000";
    let script = format!("{step} | head -1; {step} | tail -1; leasehold step y -- yes | head -1");
    sandbox.task(&script).exits(0).prints("1\n100000\ny\n");
}

/// Starts a task whose stdout nobody reads yet, with a step that fills the pipe.
fn start_unread(sandbox: &Sandbox, script: &str) -> (Running, File) {
    sandbox.sh("mkfifo unread").exits(0);
    let step = format!("exec leasehold step a -- sh -c 'echo $$ >worker; {script}' >unread");
    let running = sandbox.start_task("--grace 5m", &step);
    (running, File::open(sandbox.path("unread")).unwrap())
}

#[test]
fn a_result_is_recorded_before_a_slow_reader_has_taken_it() {
    for is_stopped in [false, true] {
        let sandbox = Sandbox::new();
        let (mut running, unread) = start_unread(&sandbox, "seq 15000");
        sandbox.pids("worker", 1);
        wait_until("the result is recorded", || sandbox.step("a")["result"].is_string());
        let whole = String::from_iter((1..=15000).map(|number| format!("{number}\n")));
        assert_eq!(sandbox.step("a")["result"], whole);
        if is_stopped {
            running.signal(SIGTERM);
            assert_eq!(running.exit(), Some(143));
        } else {
            assert_eq!(io::read_to_string(unread).unwrap(), whole);
            assert_eq!(running.exit(), Some(0));
        }
    }
}

#[test]
fn one_signal_ends_a_step_whose_output_nobody_reads() {
    let sandbox = Sandbox::new();
    let (mut running, _unread) = start_unread(&sandbox, "seq 15000; echo $$ >filled; exec yes");
    sandbox.pids("filled", 1);
    running.signal(SIGTERM);
    assert_eq!(running.exit(), Some(143));
    assert!(sandbox.is_free());
}

#[test]
fn a_step_belongs_to_its_task_inside_a_run_with_other_settings() {
    let sandbox = Sandbox::new();
    let step = "leasehold step a -- sh -c 'echo $LEASEHOLD_NAME'";
    let script = format!(
        "leasehold run inner --store sqlite:other.db --namespace other -- {step}
        leasehold run storeless --store '' -- {step}; {step}"
    );
    sandbox.task(&script).exits(0).prints("inner\ninner\ninner\n");
    assert_eq!(sandbox.step("a")["result"], "inner\n");
}

#[test]
fn exit_0_after_a_signal_or_a_stop_records_and_finishes_nothing() {
    let script = r#"trap : TERM
        leasehold step a -- sh -c 'trap "exit 0" TERM; (echo ready; exec sleep 300) & wait'"#;
    for (options, code, unclean_ends) in [("", 0, 0), ("--max-hold 3s --grace 1m", 76, 1)] {
        let sandbox = Sandbox::new();
        let mut worker = sandbox.start_task(options, script);
        worker.stdout.expect("ready");
        if options.is_empty() {
            worker.signal(SIGTERM);
        }
        assert_eq!(worker.end(), Some(code));
        let task = sandbox.shown();
        assert_eq!((&task["status"], &task["unknown"]), (&json!("runnable"), &json!(["a"])));
        assert_eq!(task["unclean_ends"], unclean_ends);
    }
}
