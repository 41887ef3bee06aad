//! The variables and defaults that the command and the Python package share. Not part of the API.
#![allow(missing_docs)]

mod absolute_url;
pub mod duration;
mod url_file;
pub mod urls;

use std::time::Duration;

pub const NAMESPACE: &str = "LEASEHOLD_NAMESPACE";
pub const LOCK_PREFIX: &str = "LEASEHOLD_LOCK_PREFIX";
pub const TIMEOUT: &str = "LEASEHOLD_TIMEOUT";

const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

pub fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    let in_range = |timeout: &Duration| !timeout.is_zero() && *timeout <= MAX_TIMEOUT;
    Some(duration::parse(text)?).filter(in_range).ok_or("use more than 0, up to 24h")
}
