//! Runs a command in a process group of its own, of which nothing outlives the lease.

mod group;
mod margins;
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
}

/// How a child ended.
pub struct Ended {
    pub status: ExitStatus,
    /// The last signal that we passed on, of those that can end a process, or else one that the
    /// terminal sent to the child.
    pub forwarded: Option<Signal>,
    pub stop: Option<Stop>,
}

impl Ended {
    /// The child's own exit code, as a shell reports it.
    pub fn code(&self) -> u8 {
        let exited = self.status.code().and_then(|code| u8::try_from(code).ok());
        exited.or(self.status.signal().map(exit::for_signal)).unwrap_or(u8::MAX)
    }

    /// The code that the child exited with, unless it was told to stop or a signal ended it.
    pub fn own_exit_code(&self) -> Option<u8> {
        let undisturbed = self.forwarded.is_none() && self.stop.is_none();
        self.status.code().filter(|_| undisturbed)?.try_into().ok()
    }
}

/// The command whose program and arguments are `words`.
pub fn command(words: &[OsString]) -> Command {
    let mut words = words.iter();
    let mut command = Command::new(words.next().cloned().unwrap_or_default());
    command.args(words);
    command
}

/// Runs `command` until all of its group has ended. To capture its output, give it a pipe and read
/// that meanwhile. It reaps every child of this process, so run one at a time.
///
/// # Errors
/// The command could not be started.
pub async fn run(command: Command, bounds: Bounds<'_>, signals: &mut Signals) -> io::Result<Ended> {
    signals.catch_job_control()?;
    Ok(Supervisor::new(Group::start(command)?, bounds).supervise(signals).await)
}
