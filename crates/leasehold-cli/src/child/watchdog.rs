//! A second process that kills the child and its descendants if we die without warning.
//!
//! Its arguments are our session and the child's tag. It reads the id of the child's group from a
//! pipe, and then waits for the kernel to close our end.

use std::io::{self, PipeWriter, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::str::FromStr;
use std::time::{Duration, Instant};

use nix::sys::signal::SigSet;
use nix::unistd::Pid;

use super::descendants::Descendants;
use super::processes::Tag;
use super::sys;

/// Its `argv[0]`. Someone who kills "leasehold" by name should not hit it too.
pub(super) const NAME: &str = "lease-watchdog";
const POLL: Duration = Duration::from_millis(10);
/// A look can miss a process whose parent forks it and ends meanwhile, and that can repeat.
const QUIET_LOOKS: u32 = 20;
/// What KILL has not removed by then is stuck in the kernel.
const GIVE_UP_AFTER: Duration = Duration::from_secs(5);

/// Dropping it calls the watchdog off.
pub(super) struct Watchdog {
    process: Child,
    lifeline: PipeWriter,
}

impl Watchdog {
    pub(super) fn start(session: Pid, tag: Tag) -> io::Result<Self> {
        let (reader, lifeline) = io::pipe()?;
        let mut command = own_program(NAME)?;
        command.args([session.to_string(), tag.to_string()]).stdin(reader);
        // There it survives a KILL that is sent to our group, or by a wrapper around us.
        sys::lead_session(&mut command);
        Ok(Self { process: command.spawn()?, lifeline })
    }

    /// Where the child announces its group.
    pub(super) fn pipe(&self) -> io::Result<PipeWriter> {
        self.lifeline.try_clone()
    }

    /// The group is empty, so its id may become someone else's.
    pub(super) fn forget_group(&mut self) {
        let _ = self.lifeline.write_all(&[0]);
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
pub fn own_program(name: &str) -> io::Result<Command> {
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
    let forgotten = io::copy(&mut io::stdin(), &mut io::sink())? > 0;
    let group = Some(i32::from_ne_bytes(group)).filter(|group| *group > 1 && !forgotten);
    let (session, tag) = (Pid::from_raw(argument(1)?), argument(2)?);
    let mut descendants = Descendants::new(session, group.map(Pid::from_raw), tag, false);
    let (started, mut quiet_looks) = (Instant::now(), 0);
    while quiet_looks < QUIET_LOOKS && started.elapsed() < GIVE_UP_AFTER {
        descendants.look();
        descendants.kill();
        let quiet = descendants.processes().count() == descendants.out_of_reach().count();
        quiet_looks = if quiet { quiet_looks + 1 } else { 0 };
        std::thread::sleep(POLL);
    }
    Ok(())
}

fn argument<T: FromStr>(position: usize) -> io::Result<T> {
    let parsed = std::env::args_os().nth(position).and_then(|text| text.to_str()?.parse().ok());
    parsed.ok_or_else(|| io::ErrorKind::InvalidInput.into())
}
