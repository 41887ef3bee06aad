//! The system calls that have no safe wrapper.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{PipeWriter, Write};
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, killpg, sigaction};
use nix::unistd::{Pid, getpgrp, getpid, setsid, tcsetpgrp};

use crate::output::even_in_background;

pub fn is_ignored(signal: Signal) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only fills in `action`, for which all zeroes are valid.
    unsafe {
        libc::sigaction(signal as i32, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// Stops our own process group with `signal`, though we handle it. Returns once we are continued.
pub fn stop_own_group(signal: Signal) {
    let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
    // SAFETY: the default action runs none of our code.
    let Ok(handler) = (unsafe { sigaction(signal, &default) }) else { return };
    let _ = killpg(getpgrp(), signal);
    // SAFETY: this puts back exactly what was installed.
    let _ = unsafe { sigaction(signal, &handler) };
}

/// A child of ours that has ended or stopped, if there is one. nix's `waitpid` would lose the
/// status of a child that a real-time signal has ended.
pub fn next_status() -> Option<(Pid, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let pid = unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG | libc::WUNTRACED) };
    (pid > 0).then(|| (Pid::from_raw(pid), ExitStatus::from_raw(status)))
}

pub fn lead_session(command: &mut Command) {
    // SAFETY: `setsid` is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
}

/// Makes `command` lead a new process group, which it tells to the `watchdog` and puts in the
/// foreground of `terminal`. Both happen before its program starts, so no moment is uncovered.
pub fn lead_group(command: &mut Command, mut watchdog: PipeWriter, terminal: Option<File>) {
    let announce = move || {
        if let Some(terminal) = &terminal {
            let _ = even_in_background(|| tcsetpgrp(terminal, getpid()));
        }
        watchdog.write_all(&getpid().as_raw().to_ne_bytes())
    };
    // SAFETY: `announce` makes only async-signal-safe calls, and neither allocates nor locks.
    unsafe { command.process_group(0).pre_exec(announce) };
}
