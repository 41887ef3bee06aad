//! An interactive shell on a pseudo-terminal, and a person who types into it.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Child;

use nix::libc;

use crate::sandbox::{Sandbox, Stream, is_running, wait_until};

/// The sums keep what a command prints apart from the terminal's echo of the command.
const ASK: &str = "sh -c 'echo ready$((1+1)) >&2; read line; echo got-$line'";
const PROMPT: &str = "prompt>";

struct Session {
    shell: Child,
    keyboard: File,
    screen: Stream,
    sandbox: Sandbox,
}

impl Session {
    #[allow(unsafe_code)]
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let pty = nix::pty::openpty(None, None).unwrap();
        // Unlike the originals, the copies are closed on exec.
        let device = || pty.slave.try_clone().unwrap();
        let keyboard = File::from(pty.master.try_clone().unwrap());
        let mut shell = sandbox.command("sh");
        shell.arg("-i").env("PS1", PROMPT).stdin(device()).stdout(device()).stderr(device());
        // SAFETY: both calls are async-signal-safe.
        unsafe {
            shell.pre_exec(|| {
                nix::unistd::setsid()?;
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                Ok(())
            })
        };
        let mut screen = Stream::new(keyboard.try_clone().unwrap());
        let shell = shell.spawn().unwrap();
        screen.expect(PROMPT);
        Self { shell, keyboard, screen, sandbox }
    }

    #[track_caller]
    fn enter(&mut self, keys: &str, answer: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self.screen.expect(answer);
        self
    }

    #[track_caller]
    fn ends_with(&mut self, code: u8) {
        self.enter("", PROMPT).enter("echo code=$?.\n", &format!("code={code}.")).enter("", PROMPT);
        wait_until("the lock is free", || self.sandbox.is_free());
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.shell.kill().and_then(|()| self.shell.wait());
    }
}

#[test]
fn the_child_reads_the_terminal_alone_in_a_pipeline_and_nested() {
    let mut session = Session::new();
    for line in [
        format!("leasehold run a -- {ASK}\n"),
        format!("leasehold run a -- {ASK} | cat\n"),
        format!("leasehold run a -- leasehold run b -- {ASK}\n"),
        format!("leasehold run a -- leasehold run b -- {ASK} | cat\n"),
    ] {
        session.enter(&line, "ready2").enter("hello\n", "got-hello").ends_with(0);
    }
}

#[test]
fn a_script_gets_the_terminal_back_even_if_the_child_did_not_start() {
    let mut session = Session::new();
    let script = format!("leasehold run a -- true; {ASK}; leasehold run a -- ./missing; {ASK}");
    std::fs::write(session.sandbox.path("script"), script).unwrap();
    session.enter("sh script\n", "ready2").enter("one\n", "got-one").enter("", "ready2");
    session.enter("two\n", "got-two").ends_with(0);
}

#[test]
fn a_pager_in_the_pipeline_gets_the_terminal_after_the_child_had_it() {
    let mut session = Session::new();
    let child = "sh -c 'read line; echo; exec sleep 300'";
    let line = format!("leasehold run a -- {child} | (read line; {ASK} </dev/tty)\nfirst\n");
    session.enter(&line, "ready2").enter("second\n", "got-second");
    session.enter("\x03", PROMPT);
    wait_until("the lock is free", || session.sandbox.is_free());
}

#[test]
fn ctrl_c_ends_the_child_and_the_script_around_it() {
    let mut session = Session::new();
    for line in ["leasehold run a -- CHILD", "true | leasehold run a -- CHILD"] {
        let line = line.replace("CHILD", "sh -c 'echo ready$((1+1)); read line </dev/tty'\n");
        session.enter(&line, "ready2").enter("\x03", "").ends_with(130);
    }
    let script = format!("leasehold run a -- {ASK}; exit 0");
    std::fs::write(session.sandbox.path("script"), script).unwrap();
    session.enter("sh script\n", "ready2").enter("\x03", "").ends_with(130);
}

#[test]
fn ctrl_z_suspends_the_job_and_fg_resumes_it() {
    let mut session = Session::new();
    for rest in ["", "| cat"] {
        session.enter(&format!("leasehold run a --ttl 1m -- {ASK} {rest}\n"), "ready2");
        session.enter("\x1a", PROMPT).enter("fg\nhello\n", "got-hello").ends_with(0);
    }
}

#[test]
fn ctrl_z_suspends_a_pipeline_whose_child_is_just_reaching_for_the_terminal() {
    let mut session = Session::new();
    // The trap makes the read come after Ctrl-Z and before the stop, which is otherwise a race.
    let child = "trap 'read line; echo got-$line; exit 0' TSTP; sleep 300 & echo ready2; wait";
    std::fs::write(session.sandbox.path("child"), child).unwrap();
    session.enter("leasehold run a --ttl 1m -- sh child | cat\n", "ready2");
    session.enter("\x1a", PROMPT).enter("fg\nhello\n", "got-hello").ends_with(0);
}

#[test]
fn a_job_that_was_suspended_past_its_lease_never_runs_again() {
    let mut session = Session::new();
    session.enter(&format!("leasehold run a --ttl 3s --outcome-file outcome -- {ASK}\n"), "ready2");
    session.enter("\x1a", PROMPT);
    wait_until("the lease expires", || session.sandbox.is_free());
    session.enter("fg\n", "ran out").ends_with(76);
    assert_eq!(session.sandbox.outcome()["child_signal"], libc::SIGKILL);
}

#[test]
fn a_trapped_ctrl_c_neither_finishes_a_task_nor_records_a_step() {
    let mut session = Session::new();
    // A signal that comes back shows that the wrapper has completed the group. The script ends in
    // `wait`, since dash puts off a trap whose signal comes just before a `read` blocks.
    let child = "trap 'exit 0' INT; trap 'back=1' WINCH; kill -WINCH $PPID
        until [ $back ]; do sleep 0.05; done
        read line </dev/tty; echo got-$line; sleep 300 & wait";
    std::fs::write(session.sandbox.path("child"), child).unwrap();
    for (command, unknown) in [("sh child", 0), ("leasehold step a -- sh child", 1)] {
        session.enter(&format!("leasehold task run job -- {command}\nhello\n"), "got-hello");
        session.enter("\x03", "after SIGINT").ends_with(0);
        let task = session.sandbox.shown();
        assert_eq!(task["unknown"].as_array().unwrap().len(), unknown);
        assert_eq!(task["status"], "runnable");
        assert_eq!(task["unclean_ends"], 0);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn ctrl_z_and_fg_reach_work_in_other_groups() {
    let mut session = Session::new();
    let child = format!("timeout 60 sh -c 'echo $$ >worker; exec sleep 60' & {ASK}");
    std::fs::write(session.sandbox.path("child"), child).unwrap();
    session.enter("leasehold run a --ttl 1m -- sh child\n", "ready2");
    let stat = format!("/proc/{}/stat", session.sandbox.pids("worker", 1)[0]);
    let is_stopped = || std::fs::read_to_string(&stat).unwrap().contains(") T ");
    session.enter("\x1a", PROMPT);
    wait_until("the worker is stopped", is_stopped);
    session.enter("fg\n", "");
    wait_until("the worker runs", || !is_stopped());
    session.enter("hello\n", "got-hello").ends_with(0);
}

#[test]
fn stopping_a_nested_shell_spares_the_users_jobs_and_returns_the_terminal() {
    let mut session = Session::new();
    session.enter("sleep 60 & echo $! >job\n", PROMPT);
    let job = session.sandbox.pids("job", 1)[0];
    // The nested shell gives the terminal to its job, and both are killed.
    let inner = "trap '' TERM; sh -c 'echo $$ >worker; exec sleep 60'; :";
    std::fs::write(session.sandbox.path("inner"), inner).unwrap();
    let script = format!("leasehold run job --ttl 5s --grace 0 -- sh -m inner; {ASK}");
    std::fs::write(session.sandbox.path("script"), script).unwrap();
    session.enter("sh script\n", "");
    let worker = session.sandbox.pids("worker", 1)[0];
    session.sandbox.revoke();
    session.enter("", "ready2").enter("hello\n", "got-hello").ends_with(0);
    assert!(is_running(&job) && !is_running(&worker));
    session.enter("kill %1\n", PROMPT);
}

#[test]
fn ctrl_s_delays_neither_the_kill_nor_the_release() {
    let mut session = Session::new();
    let child = "sh -c 'trap \"\" TERM; echo $$ >worker; exec sleep 60'";
    let line = format!("leasehold -vvv run job --max-hold 3s --grace 0 -- {child}\n");
    session.enter(&line, "starting").enter("\x13", "");
    let worker = session.sandbox.pids("worker", 1)[0];
    wait_until("it has ended", || !is_running(&worker) && session.sandbox.is_free());
    session.enter("\x11", "").ends_with(76);
}

#[test]
fn a_waiter_says_whom_it_waits_for() {
    let mut session = Session::new();
    let mut holder = session.sandbox.hold("--label web-1");
    assert_eq!(
        session.sandbox.sh("leasehold run job --wait 1s -- true").stderr().lines().count(),
        1
    );
    session.enter("leasehold run job -- true\n", "waiting for \"job\", held by web-1 (token ");
    holder.close_stdin();
    session.ends_with(0);
}

#[test]
fn an_export_and_an_import_show_their_progress() {
    let mut session = Session::new();
    session.sandbox.task("true").exits(0);
    session.enter("leasehold export >file\n", "\x1b[Kleasehold: names exported: 1").ends_with(0);
    let import = "leasehold --store sqlite:new.db import";
    session.enter(&format!("{import} <file\n"), "\x1b[Kleasehold: names imported: 1").ends_with(0);
    session.enter(&format!("{import}\n"), "read from stdin").ends_with(2);
}
