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

/// Names a boot clock.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Clock {
    pub(super) boot_id: String,
    /// How far a time namespace has set it ahead of the host's.
    pub(super) offset_ms: i64,
}

impl Clock {
    pub(super) fn of_this_process() -> Result<Self> {
        Ok(Self { boot_id: boot_id()?, offset_ms: offset_ms().unwrap_or(0) })
    }

    /// The time on this host's clock with that offset, where `self` is this process's. Time asleep
    /// counts. It is cut to the whole milliseconds that the file keeps.
    pub(super) fn now_at(&self, offset_ms: i64) -> Result<Duration> {
        let now = SINCE_BOOT.now().map_err(|error| unreadable("boot clock", error))?;
        let now_ms = u64::try_from(Duration::from(now).as_millis()).unwrap_or(u64::MAX);
        let shift_ms = offset_ms.saturating_sub(self.offset_ms);
        Ok(Duration::from_millis(now_ms.saturating_add_signed(shift_ms)))
    }
}

/// `None` on a system without time namespaces.
fn offset_ms() -> Option<i64> {
    let offsets = std::fs::read_to_string("/proc/self/timens_offsets").ok()?;
    let line = offsets.lines().find_map(|line| line.strip_prefix("boottime"))?;
    let mut numbers = line.split_whitespace().map(|number| number.parse::<i64>().ok());
    let (seconds, nanoseconds) = (numbers.next()??, numbers.next()??);
    Some(seconds.saturating_mul(1000).saturating_add(nanoseconds / 1_000_000))
}

/// Changes with every boot, when the clock starts again.
fn boot_id() -> Result<String> {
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
