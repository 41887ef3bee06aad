//! The clock that all processes on a host share and that nobody can set.

use std::time::Duration;

use leasehold::{Error, ErrorKind, Result};
use nix::time::ClockId;

#[cfg(target_os = "linux")]
const SINCE_BOOT: ClockId = ClockId::CLOCK_BOOTTIME;
#[cfg(not(target_os = "linux"))]
const SINCE_BOOT: ClockId = ClockId::CLOCK_MONOTONIC;

fn unreadable(what: &str, error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unavailable, format!("cannot read this host's {what}: {error}"))
}

/// Time asleep counts. It is cut to the whole milliseconds that the file keeps.
pub(super) fn since_boot() -> Result<Duration> {
    let now = Duration::from(SINCE_BOOT.now().map_err(|error| unreadable("boot clock", error))?);
    Ok(Duration::new(now.as_secs(), now.subsec_millis() * 1_000_000))
}

/// Changes with every boot, when [`since_boot`] starts again.
pub(super) fn boot_id() -> Result<String> {
    let id = if cfg!(target_os = "linux") {
        std::fs::read("/proc/sys/kernel/random/boot_id")
    } else {
        let key = if cfg!(target_os = "macos") { "kern.bootsessionuuid" } else { "kern.boottime" };
        let sysctl = if cfg!(target_os = "macos") { "/usr/sbin/sysctl" } else { "/sbin/sysctl" };
        std::process::Command::new(sysctl).args(["-n", key]).output().map(|output| output.stdout)
    };
    let id = id.map_err(|error| unreadable("boot id", error))?;
    match String::from_utf8_lossy(&id).trim() {
        "" => Err(unreadable("boot id", "it is empty")),
        id => Ok(id.to_owned()),
    }
}
