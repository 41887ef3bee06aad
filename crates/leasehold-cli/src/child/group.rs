//! The child's process group, and the job control that a shell would do for it.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use nix::errno::Errno;
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::killpg;
use nix::unistd::{Pid, getpgrp};

use super::terminal::Terminal;
use super::watchdog::Watchdog;
use super::{sys, witness};

/// Dropping it kills what is left of the group.
pub(super) struct Group {
    /// Also the id of the child, which leads it.
    id: Pid,
    /// How the child ended. Others of the group may still run.
    pub(super) status: Option<ExitStatus>,
    /// What the terminal has sent to the group, as far as the witness has told.
    pub(super) from_keyboard: Option<Signal>,
    witness: Option<Pid>,
    terminal: Terminal,
    /// We have passed on a Ctrl-Z, and the child has not stopped since.
    suspending: bool,
    _watchdog: Watchdog,
}

impl Group {
    pub(super) fn start(mut command: Command) -> io::Result<Self> {
        // Orphans become ours to reap. Under an init that does not reap, they would stay in the
        // group for ever as zombies.
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_child_subreaper(true);
        let watchdog = Watchdog::start()
            .map_err(|error| io::Error::other(format!("its watchdog did not start: {error}")))?;
        let terminal = Terminal::open();
        let to_lend = terminal.to_lend_at_once();
        let lent = to_lend.is_some();
        sys::lead_group(&mut command, watchdog.pipe()?, to_lend);
        let child = command.spawn().inspect_err(|_| {
            if lent {
                terminal.take();
            }
        })?;
        let id = Pid::from_raw(child.id().cast_signed());
        // The child runs already, so a failure here must not count as "not started".
        let witness = terminal.exists().then(|| witness::join(id).ok()).flatten();
        Ok(Self {
            id,
            status: None,
            from_keyboard: None,
            witness,
            terminal,
            suspending: false,
            _watchdog: watchdog,
        })
    }

    pub(super) fn signal(&self, signal: Signal) {
        let _ = killpg(self.id, signal);
        // A stopped process acts on these only once it runs again.
        if matches!(signal, SIGHUP | SIGINT | SIGQUIT | SIGTERM) {
            let _ = killpg(self.id, SIGCONT);
        }
    }

    /// Passes on the TSTP or CONT that our job was sent.
    pub(super) fn suspend_or_continue(&mut self, signal: Signal) {
        self.suspending = signal == SIGTSTP;
        self.signal(signal);
    }

    pub(super) fn is_empty(&self) -> bool {
        killpg(self.id, None) == Err(Errno::ESRCH)
    }

    /// Collects the processes that have ended, and gives the signal that stopped the child, if any.
    pub(super) fn reap(&mut self) -> Option<Signal> {
        let mut stopped_by = None;
        for (pid, status) in std::iter::from_fn(sys::next_status) {
            if Some(pid) == self.witness {
                self.from_keyboard = self.from_keyboard.or(witness::testimony(status));
            }
            if pid != self.id {
                continue;
            }
            stopped_by = status.stopped_signal().and_then(|signal| signal.try_into().ok());
            if status.stopped_signal().is_none() {
                self.status = Some(status);
            }
        }
        stopped_by
    }

    /// The child was stopped by `signal`. If it wants the terminal, it gets it. After Ctrl-Z, or in
    /// the background, we stop too so that our shell notices, and later continue it if it `may_go_on`.
    pub(super) fn follow_stop(&mut self, signal: Signal, may_go_on: impl FnOnce() -> bool) {
        let suspending = std::mem::take(&mut self.suspending);
        let signal = match signal {
            // CONT would discard its pending TSTP, and leave only our neighbours stopped.
            SIGTTIN | SIGTTOU if suspending => SIGTSTP,
            SIGTTIN | SIGTTOU if self.terminal.lend(self.id) => return self.signal(SIGCONT),
            // Some editors answer Ctrl-Z with STOP.
            SIGSTOP if self.terminal.is_with(self.id) => SIGTSTP,
            SIGTSTP | SIGTTIN | SIGTTOU if self.terminal.exists() => signal,
            _ => return,
        };
        let had_terminal = self.terminal.take_from(self.id);
        sys::stop_own_group(signal);
        if !may_go_on() {
            return self.signal(SIGKILL);
        }
        if had_terminal {
            self.terminal.lend(self.id);
        }
        self.signal(SIGCONT);
    }

    /// A neighbour in our pipeline, such as a pager, was stopped for using the terminal.
    pub(super) fn yield_terminal(&self, signal: Signal) {
        self.terminal.take_from(self.id);
        if self.terminal.is_ours() {
            let _ = killpg(getpgrp(), SIGCONT);
        } else {
            self.signal(signal);
        }
    }

    /// If Ctrl-C has ended the child while it had the terminal, the script or pipeline around us
    /// has not heard of it.
    pub(super) fn share_interrupt(&self, even_if_trapped: bool) {
        let interrupted = self.status.is_some_and(|status| status.signal() == Some(SIGINT as i32));
        let signal =
            interrupted.then_some(SIGINT).or(self.from_keyboard.filter(|_| even_if_trapped));
        if signal.is_some() && self.terminal.take_from(self.id) {
            let _ = killpg(getpgrp(), signal);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if !self.is_empty() {
            self.signal(SIGKILL);
        }
        self.terminal.take_from(self.id);
    }
}
