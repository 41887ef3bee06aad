//! A member of the child's group that notices Ctrl-C and Ctrl-\.
//!
//! The terminal sends those straight to the group that has it. Without a witness, a child that
//! traps one and exits with 0 would seem to have done its work.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{ExitStatus, Stdio};

use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::unistd::Pid;

use super::{sys, watchdog};

/// Its `argv[0]`.
const NAME: &str = "lease-witness";
const FROM_KEYBOARD: [Signal; 2] = [SIGINT, SIGQUIT];

/// Adds a witness to `group`. It ends with the TERM that the child's leftovers get.
pub(super) fn join(group: Pid) -> io::Result<Pid> {
    let mut command = watchdog::own_program(NAME)?;
    command.process_group(group.as_raw()).stdin(Stdio::null());
    // It inherits the mask, so a signal that comes while it starts is kept for it.
    let before = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let started = command.spawn();
    before.thread_set_mask()?;
    Ok(Pid::from_raw(started?.id().cast_signed()))
}

/// What the witness that ended with `status` has seen.
pub(super) fn testimony(status: ExitStatus) -> Option<Signal> {
    FROM_KEYBOARD.into_iter().find(|signal| status.code() == Some(*signal as i32))
}

/// Whether this process was started as a witness, and should call [`watch`].
pub fn is_this_process() -> bool {
    std::env::args_os().next().is_some_and(|name| name == NAME)
}

/// The witness's whole life. Its exit code is the first signal; of several, the lowest.
pub fn watch() -> u8 {
    let heeded = FROM_KEYBOARD.into_iter().filter(|signal| !sys::is_ignored(*signal));
    SigSet::from_iter(heeded.chain([SIGTERM])).wait().map_or(0, |signal| signal as u8)
}
