//! Our lines on stderr: their JSON form, and a reader that takes none of them.

use std::io::{self, PipeReader, Write};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use serde_json::Value;
use sqlx::{Connection, SqliteConnection};

use crate::sandbox::{Finished, Running, Sandbox, Stream, is_running, wait_until};

/// Starts a `run` whose stderr is a pipe with no room left.
fn start_on_full_pipe(sandbox: &Sandbox, options: &str, flags: OFlag) -> (Running, PipeReader) {
    let (reader, mut writer) = io::pipe().unwrap();
    fcntl(&writer, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
    while writer.write(&[b'\n'; 512]).is_ok() {}
    fcntl(&writer, FcntlArg::F_SETFL(flags)).unwrap();
    let arguments = format!("-vvv run job --outcome-file outcome {options}");
    let mut command = sandbox.around(&arguments, "trap '' TERM; echo $$ >worker; exec sleep 60");
    (Running::start(command.stderr(writer)), reader)
}

#[tokio::test]
async fn a_full_pipe_delays_neither_renewals_nor_the_kill_nor_the_exit() {
    let sandbox = Sandbox::new();
    let (mut running, _unread) =
        start_on_full_pipe(&sandbox, "--ttl 5s --timeout 1s", OFlag::empty());
    let worker = sandbox.pids("worker", 1)[0];
    sandbox.sh("leasehold run job --wait 6s -- true").exits(75);

    let mut blocker = SqliteConnection::connect(&sandbox.url("leases.db")).await.unwrap();
    sqlx::query("BEGIN IMMEDIATE").execute(&mut blocker).await.unwrap();
    wait_until("the lease expires", || sandbox.is_free());
    assert!(!is_running(&worker), "the work has outlived the lease");
    assert_eq!(running.exit(), Some(76));
    assert_eq!(sandbox.outcome()["outcome"], "lease_lost");
}

#[test]
fn a_reader_that_comes_late_gets_every_line() {
    for flags in [OFlag::empty(), OFlag::O_NONBLOCK] {
        let sandbox = Sandbox::new();
        let (mut running, pipe) = start_on_full_pipe(&sandbox, "--max-hold 1s --grace 0", flags);
        let has_ended = || sandbox.path("outcome").metadata().is_ok_and(|file| file.len() > 0);
        wait_until("the run has ended", has_ended);
        let mut stderr = Stream::new(pipe);
        for text in ["starting", "sent KILL", "leasehold: stopped the command after"] {
            stderr.expect(text);
        }
        assert_eq!(running.exit(), Some(76));
    }
}

/// The level and the message of each line, all of which must be JSON objects.
#[track_caller]
fn lines(finished: &Finished) -> Vec<String> {
    let describe = |line: &str| {
        let object: Value = serde_json::from_str(line).unwrap_or_else(|_| panic!("{finished:?}"));
        humantime::parse_rfc3339(object["timestamp"].as_str().unwrap()).unwrap();
        assert!(object["target"].is_string(), "{line}");
        format!("{} {}", object["level"].as_str().unwrap(), object["message"].as_str().unwrap())
    };
    finished.stderr().lines().map(describe).collect()
}

#[test]
fn in_json_every_message_and_log_is_one_object() {
    let sandbox = Sandbox::new();
    for (script, code, expected) in [
        ("leasehold --log-format json -vvv run job -- true", 0, "INFO starting"),
        ("leasehold run job --log-format=json -- ./missing", 127, "ERROR cannot start"),
        ("leasehold run job --bad --log-format json -- true", 2, "ERROR unexpected argument"),
        ("LEASEHOLD_LOG_FORMAT=json leasehold run", 2, "ERROR the following required"),
        ("LEASEHOLD_LOG_FORMAT=json leasehold status --backend x", 2, "ERROR "),
        ("RUST_LOG=a=b=c leasehold --log-format json status", 0, "WARN ignoring \"a=b=c\""),
        ("leasehold --log-format json run a -- leasehold get k", 1, "INFO there is no key"),
        (
            "leasehold --log-format json task run t -- leasehold step s -- false",
            1,
            "ERROR the step",
        ),
        ("leasehold --log-format json run a -- leasehold run b -- leasehold nope", 2, "ERROR unre"),
        (
            "unset LEASEHOLD_BACKEND LEASEHOLD_STORE; leasehold --log-format json status",
            0,
            "INFO no --backend given",
        ),
    ] {
        let lines = lines(&sandbox.sh(script).exits(code));
        assert!(lines.iter().any(|line| line.starts_with(expected)), "{script}: {lines:?}");
    }
}

#[test]
fn json_carries_any_text_without_steering_a_terminal() {
    let name = "a\u{202e}\"b\\";
    let finished =
        Sandbox::new().sh(&format!("leasehold --log-format json -v run '{name}' -- true"));
    let stderr = finished.exits(0).stderr();
    let starting = stderr.lines().find(|line| line.contains("starting")).unwrap();
    assert_eq!(serde_json::from_str::<Value>(starting).unwrap()["name"], name);
    assert!(stderr.is_ascii(), "{stderr}");
}

#[test]
fn the_childs_stderr_is_its_own_and_text_can_be_chosen_again() {
    let sandbox = Sandbox::new();
    let outer = "leasehold --log-format json run a --";
    assert_eq!(sandbox.sh(&format!("{outer} sh -c 'echo plain >&2'")).stderr(), "plain\n");
    for inner in
        ["leasehold --log-format text run b -- leasehold", "env LEASEHOLD_LOG_FORMAT= leasehold"]
    {
        let stderr = sandbox.sh(&format!("{outer} {inner} get k")).exits(1).stderr();
        assert_eq!(stderr, "leasehold: there is no key \"k\"\n");
    }
}
