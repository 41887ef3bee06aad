//! The child with its descendants, and the job control that a shell would do for it.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::killpg;
use nix::unistd::{Pid, getpgrp, getsid};

use super::descendants::{Descendants, is_out_of_reach, named, send, whole};
use super::processes::{self, State};
use super::terminal::Terminal;
use super::watchdog::Watchdog;
use super::{sys, witness};
use crate::output;

/// Dropping it kills what is left.
pub(super) struct Group {
    /// The id of the child, and of the process group that it leads.
    id: Pid,
    /// How the child ended. Its descendants may still run.
    pub(super) status: Option<ExitStatus>,
    /// What the terminal has sent to the group, as far as the witness has told.
    pub(super) from_keyboard: Option<Signal>,
    pub(super) descendants: Descendants,
    /// When `descendants` were last looked for, unless one has been reaped since.
    looked_at: Option<Instant>,
    witness: Option<Pid>,
    terminal: Terminal,
    /// The last of the descendants' groups that was seen to have the terminal.
    last_in_foreground: Pid,
    /// We have passed on a Ctrl-Z, and the child has not stopped since.
    suspending: bool,
    has_sought_daemons: bool,
    watchdog: Watchdog,
}

impl Group {
    pub(super) fn start(mut command: Command) -> io::Result<Self> {
        let owns_orphans = processes::adopt_orphans();
        let (session, tag) = (getsid(None)?, processes::new_tag());
        processes::set_tag(&mut command, tag);
        let watchdog = Watchdog::start(session, tag)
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
            descendants: Descendants::new(session, Some(id), tag, owns_orphans),
            looked_at: None,
            witness,
            terminal,
            last_in_foreground: id,
            suspending: false,
            has_sought_daemons: false,
            watchdog,
        })
    }

    /// Brings `descendants` up to date, unless nothing has happened since a look that is younger
    /// than `max_age`. Tells whether it has looked.
    pub(super) fn look_unless_fresh(&mut self, max_age: Duration) -> bool {
        let stale = self.looked_at.is_none_or(|at| at.elapsed() >= max_age);
        if stale {
            self.look();
        }
        stale
    }

    fn look(&mut self) {
        let had_own_group = self.descendants.has_own_group();
        self.descendants.look();
        self.looked_at = Some(Instant::now());
        if had_own_group && !self.descendants.has_own_group() {
            self.watchdog.forget_group();
        }
        let is_theirs = |group: &Pid| self.descendants.processes().any(|it| it.group == *group);
        if let Some(group) = self.terminal.foreground().filter(is_theirs) {
            self.last_in_foreground = group;
        }
    }

    /// A signal that asks to stop goes to all descendants, and any other to the child's own group.
    pub(super) fn signal(&mut self, signal: Signal) {
        match signal {
            SIGKILL => {
                self.look();
                self.descendants.kill();
            }
            SIGHUP | SIGINT | SIGQUIT | SIGTERM => {
                self.look();
                self.warn_of_daemons();
                // A nested wrapper has to know of the signal before its command can end from it.
                let targets = self.descendants.targets(|member| !member.is_nested);
                send(&targets, signal);
                // A stopped process acts on these only once it runs again.
                send(&targets, SIGCONT);
            }
            _ if self.descendants.has_own_group() => send(&[whole(self.id)], signal),
            _ => {}
        }
    }

    /// `su -c` makes one of what its user takes for the work. Once its parent has ended, nothing
    /// tells whose it was.
    fn warn_of_daemons(&mut self) {
        if std::mem::replace(&mut self.has_sought_daemons, true) {
            return;
        }
        if let Some(daemons) = named(self.descendants.daemons().iter()) {
            output::warn(format_args!(
                "not stopping {daemons}: setsid, su -c or the like has started a new session for it"
            ));
        }
    }

    /// Passes on the TSTP or CONT that our job was sent.
    pub(super) fn suspend_or_continue(&mut self, signal: Signal) {
        self.suspending = signal == SIGTSTP;
        self.signal(signal);
    }

    pub(super) fn child_is_out_of_reach(&self) -> bool {
        self.status.is_none() && is_out_of_reach(self.id)
    }

    pub(super) fn has_work_in_reach(&mut self) -> bool {
        self.look();
        self.descendants
            .processes()
            .any(|it| Some(it.id) != self.witness && !is_out_of_reach(it.id))
    }

    /// Collects the processes that have ended, and gives the signal that stopped the child, if any.
    pub(super) fn reap(&mut self) -> Option<Signal> {
        let mut stopped_by = None;
        for (pid, status) in std::iter::from_fn(sys::next_status) {
            self.looked_at = None;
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
        // The terminal stops one group only, and the others would run on while nobody renews.
        self.look();
        let mut others =
            self.descendants.targets(|it| !it.in_own_group && it.process.state == State::Running);
        send(&others, SIGSTOP);
        sys::stop_own_group(signal);
        if !may_go_on() {
            return self.signal(SIGKILL);
        }
        if had_terminal {
            self.terminal.lend(self.id);
        }
        // Children first, so that no shell among them finds its job stopped.
        others.reverse();
        send(&others, SIGCONT);
        self.signal(SIGCONT);
    }

    /// A neighbour in our pipeline, such as a pager, was stopped for using the terminal.
    pub(super) fn yield_terminal(&mut self, signal: Signal) {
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
        if self.status.is_none() || !self.descendants.is_empty() {
            self.signal(SIGKILL);
        }
        // A nested shell or wrapper that was killed has not handed the terminal back.
        if !self.terminal.take_from(self.id) {
            self.terminal.take_from(self.last_in_foreground);
        }
    }
}
