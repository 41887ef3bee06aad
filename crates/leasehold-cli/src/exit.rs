//! Exit codes. Scripts depend on them.

use leasehold::{Error, ErrorKind};

pub const SUCCESS: u8 = 0;
/// The command worked, and its answer is "no".
pub const NEGATIVE: u8 = 1;
pub const USAGE: u8 = 2;
pub const OTHER_INPUT: u8 = 65;
pub const UNAVAILABLE: u8 = 69;
pub const CANNOT_PRINT: u8 = 74;
pub const BUSY: u8 = 75;
pub const LOST: u8 = 76;
pub const DENIED: u8 = 77;
pub const NOT_RUNNABLE: u8 = 78;
pub const UNKNOWN_OUTCOME: u8 = 79;
/// As `timeout` has it.
pub const OUT_OF_TIME: u8 = 124;
pub const CANNOT_START: u8 = 126;
pub const NOT_FOUND: u8 = 127;

pub fn for_error(error: &Error) -> u8 {
    match error.kind() {
        ErrorKind::Invalid => USAGE,
        ErrorKind::Busy | ErrorKind::TimedOut => BUSY,
        ErrorKind::NotRunnable | ErrorKind::Suspended => NOT_RUNNABLE,
        ErrorKind::LeaseLost | ErrorKind::Fenced => LOST,
        ErrorKind::Denied => DENIED,
        ErrorKind::InputMismatch => OTHER_INPUT,
        _ => UNAVAILABLE,
    }
}

/// 128 + `signal`, as shells report it.
pub fn for_signal(signal: i32) -> u8 {
    u8::try_from(signal).unwrap_or(u8::MAX).saturating_add(128)
}
