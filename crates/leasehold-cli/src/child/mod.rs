//! Runs a command, and stops it and its descendants before the lease ends.

mod descendants;
mod group;
mod margins;
mod processes;
mod signals;
mod supervisor;
mod sys;
mod terminal;
pub mod watchdog;
pub mod witness;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use leasehold::{Error, Guard};
use nix::sys::signal::Signal;

use self::group::Group;
pub use self::signals::Signals;
use self::supervisor::Supervisor;
pub use self::sys::is_ignored;
pub use self::watchdog::own_program;
use crate::exit;

/// When a child has to stop.
#[derive(Clone, Copy)]
pub struct Bounds<'a> {
    /// The lease that it works under, unless an enclosing process looks after that.
    pub guard: Option<&'a Guard>,
    /// From TERM to KILL.
    pub grace: Duration,
    pub max_hold: Option<Duration>,
    /// Whether the script around us gets a Ctrl-C even if the child has trapped it.
    pub shares_trapped_keys: bool,
}

/// Why the child's end does not count as its own.
pub enum Stop {
    LeaseLost(Error),
    MaxHold(Duration),
    /// By `revoke --graceful`.
    Asked,
}

/// How a child ended.
pub struct Ended {
    /// `None` if it is among the survivors.
    pub status: Option<ExitStatus>,
    /// The last signal that we passed on, of those that can end a process, or else one that the
    /// terminal sent to the child. One that asks to stop comes before any other.
    pub forwarded: Option<Signal>,
    pub stop: Option<Stop>,
    /// Names the processes that had to stop, and that we could only wait for.
    pub unstoppable: Option<String>,
    pub survivors: Option<Survivors>,
}

/// The processes that still ran when the lease was lost and we gave up waiting for them.
pub struct Survivors {
    pub ids: Vec<i32>,
    pub named: String,
}

impl Ended {
    /// The child's own exit code, as a shell reports it.
    pub fn code(&self) -> u8 {
        let exited = self.exit_code().and_then(|code| u8::try_from(code).ok());
        exited.or(self.signal().map(exit::for_signal)).unwrap_or(u8::MAX)
    }

    pub fn exit_code(&self) -> Option<i32> {
        self.status?.code()
    }

    /// The signal that ended the child.
    pub fn signal(&self) -> Option<i32> {
        self.status?.signal()
    }

    /// The signal by which the child was told to stop.
    pub fn stop_signal(&self) -> Option<Signal> {
        self.forwarded.filter(|signal| signals::asks_to_stop(*signal))
    }

    /// The code that the child exited with, unless it was told to stop or a signal ended it.
    pub fn own_exit_code(&self) -> Option<u8> {
        let undisturbed = self.stop_signal().is_none() && self.stop.is_none();
        self.exit_code().filter(|_| undisturbed)?.try_into().ok()
    }
}

/// The command whose program and arguments are `words`.
pub fn command(words: &[OsString]) -> Command {
    let mut words = words.iter();
    let mut command = Command::new(words.next().cloned().unwrap_or_default());
    command.args(words);
    command
}

/// Runs `command` until it and its descendants in our session have ended. To capture its output,
/// give it a pipe and read that meanwhile. It reaps every child of this process, so run only one.
///
/// # Errors
/// The command could not be started.
pub async fn run(command: Command, bounds: Bounds<'_>, signals: &mut Signals) -> io::Result<Ended> {
    signals.catch_job_control()?;
    Ok(Supervisor::new(Group::start(command)?, bounds).supervise(signals).await)
}
