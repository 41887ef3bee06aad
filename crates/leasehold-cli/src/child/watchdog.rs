//! A second process that kills the child's group if we die without warning.
//!
//! It reads the group's id from a pipe, and then waits for the kernel to close our end.

use std::io::{self, PipeWriter, Read};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{SigSet, Signal, killpg};
use nix::unistd::Pid;

/// Its `argv[0]`. Someone who kills "leasehold" by name should not hit it too.
const NAME: &str = "lease-watchdog";

/// Dropping it calls the watchdog off.
pub(super) struct Watchdog {
    process: Child,
    lifeline: PipeWriter,
}

impl Watchdog {
    pub(super) fn start() -> io::Result<Self> {
        let (reader, lifeline) = io::pipe()?;
        // In a group of its own it survives a KILL that is sent to ours.
        let process = own_program(NAME)?.process_group(0).stdin(reader).spawn()?;
        Ok(Self { process, lifeline })
    }

    /// Where the child announces its group.
    pub(super) fn pipe(&self) -> io::Result<PipeWriter> {
        self.lifeline.try_clone()
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // If it has been reaped already, its id may be someone else's by now.
        if matches!(self.process.try_wait(), Ok(None)) && self.process.kill().is_ok() {
            let _ = self.process.wait();
        }
    }
}

/// This program, to be started under `name` and without output.
pub(super) fn own_program(name: &str) -> io::Result<Command> {
    // On Linux this still works after an upgrade has replaced our file.
    let running = Some(PathBuf::from("/proc/self/exe")).filter(|path| path.exists());
    let mut command = Command::new(running.map_or_else(std::env::current_exe, Ok)?);
    command.arg0(name).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(command)
}

/// Whether this process was started as a watchdog, and should call [`watch`].
pub fn is_this_process() -> bool {
    std::env::args_os().next().is_some_and(|name| name == NAME)
}

/// The watchdog's whole life.
pub fn watch() -> io::Result<()> {
    SigSet::all().thread_block()?;
    let mut group = [0; 4];
    io::stdin().read_exact(&mut group)?;
    io::copy(&mut io::stdin(), &mut io::sink())?;
    match i32::from_ne_bytes(group) {
        group @ 2.. => Ok(killpg(Pid::from_raw(group), Signal::SIGKILL)?),
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}
