//! Work that the wrapper is not permitted to signal.

use std::os::unix::process::CommandExt;

use nix::libc::{self, sock_filter, sock_fprog};
use nix::sys::signal::Signal::SIGTERM;
use nix::unistd::geteuid;
use serde_json::json;

use crate::sandbox::{Running, Sandbox, is_running};

/// It ends when its stdin closes.
const WORK: &str = "sh -c 'echo $$ >&3; exec cat' 3>worker";

#[derive(Clone, Copy)]
enum Barrier {
    /// A seccomp filter refuses every signal. Any user can set that up.
    Filter,
    /// The work runs as `nobody`, and the wrapper lacks root's right to signal other users.
    OtherUser,
}

fn barriers() -> impl Iterator<Item = Barrier> {
    [Barrier::Filter].into_iter().chain(geteuid().is_root().then_some(Barrier::OtherUser))
}

/// Runs `leasehold ARGUMENTS -- sh -c SCRIPT`, with WORK in `script` out of its reach. Its stderr
/// joins its stdout.
fn start(sandbox: &Sandbox, barrier: Barrier, arguments: &str, script: &str) -> Running {
    let (limited, as_nobody) = match barrier {
        Barrier::Filter => ("", ""),
        Barrier::OtherUser => ("setpriv --bounding-set=-kill", "setpriv --reuid=65534"),
    };
    let script = script.replace("WORK", &format!("{as_nobody} {WORK}"));
    std::fs::write(sandbox.path("script"), script).unwrap();
    let line = format!("exec {limited} leasehold {arguments} -- sh script 2>&1");
    let mut command = sandbox.command("sh");
    if matches!(barrier, Barrier::Filter) {
        refuse_signals(&mut command);
    }
    Running::start(command.args(["-c", &line]))
}

#[allow(unsafe_code)]
fn refuse_signals(command: &mut std::process::Command) {
    let op = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        op(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        op(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, libc::SYS_kill as u32),
        op(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        op(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    // SAFETY: it makes two system calls, and `program` outlives the one that reads it.
    unsafe {
        command.pre_exec(move || {
            let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
            nix::sys::prctl::set_no_new_privs()?;
            let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
            let set = libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program);
            Ok(nix::errno::Errno::result(set).map(drop)?)
        })
    };
}

#[test]
fn after_max_hold_the_lock_is_held_until_it_ends() {
    for barrier in barriers() {
        let sandbox = Sandbox::new();
        let arguments = "run job --max-hold 2s --grace 0 --outcome-file outcome";
        let mut running = start(&sandbox, barrier, arguments, "WORK; :");
        running.stdout.expect("warning: not permitted to signal process");
        // Longer than the wrapper gives KILL to work.
        sandbox.sh("leasehold run job --wait 3s -- true").exits(75);
        running.close_stdin();
        assert_eq!(running.end(), Some(76));

        let (outcome, worker) = (sandbox.outcome(), sandbox.pids("worker", 1)[0]);
        let message = outcome["message"].as_str().unwrap();
        assert!(message.starts_with("could not stop process"), "{message}");
        assert!(message.contains(&format!("{worker} (cat)")), "{message}");
        assert!(running.stdout.unread.contains(message));
        assert_eq!(json!([outcome["outcome"], outcome["still_running"]]), json!(["max_hold", []]));
        assert!(sandbox.is_free());
    }
}

#[test]
fn what_a_step_leaves_behind_holds_the_lock_and_the_record_back() {
    for barrier in barriers() {
        let sandbox = Sandbox::new();
        // A step's stdin is empty, so ours is passed on as descriptor 4.
        let script = "exec 4<&0; leasehold step a --input-file - -- sh <<'END'
            WORK <&4 &
            until [ -s worker ]; do sleep 0.1; done\nEND";
        let mut running = start(&sandbox, barrier, "task run job", script);
        running.stdout.expect("warning: not permitted to signal process");
        sandbox.sh("leasehold run job --wait 6s -- true").exits(75);
        assert_eq!(sandbox.step("a")["state"], "running");
        running.close_stdin();
        assert_eq!(running.end(), Some(0));
        assert_eq!(sandbox.step("a")["state"], "applied");
    }
}

#[test]
fn a_signal_that_cannot_be_passed_on_is_reported_and_frees_nothing() {
    for barrier in barriers() {
        let sandbox = Sandbox::new();
        let mut running = start(&sandbox, barrier, "run job --outcome-file outcome", "exec WORK");
        sandbox.pids("worker", 1);
        running.signal(SIGTERM);
        running.stdout.expect("not permitted to pass SIGTERM on");
        sandbox.sh("leasehold run job --no-wait -- true").exits(75);
        running.close_stdin();
        assert_eq!(running.end(), Some(0));
        assert!(sandbox.outcome()["forwarded_signal"].is_null());
    }
}

#[test]
fn once_the_lease_is_lost_the_wrapper_says_what_still_runs() {
    for barrier in barriers() {
        let sandbox = Sandbox::new();
        let arguments = "run job --ttl 5s --grace 0 --outcome-file outcome";
        let mut running = start(&sandbox, barrier, arguments, "exec WORK");
        let worker = sandbox.pids("worker", 1)[0];
        sandbox.revoke();
        running
            .stdout
            .expect(&format!("could not stop process {worker} (cat): that work is still"));
        assert_eq!(running.exit(), Some(76));
        assert!(is_running(&worker));

        let outcome = sandbox.outcome();
        let told = ["outcome", "still_running", "child_exit_code", "child_signal"];
        let expected = json!(["lease_lost", [worker.as_raw()], null, null]);
        assert_eq!(json!(told.map(|field| &outcome[field])), expected);
    }
}
