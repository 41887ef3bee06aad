//! The URL options of redis-py and other clients that do not concern TLS.

use std::time::Duration;

use leasehold::Result;
use leasehold::adapter::ServerUrl;

/// These tune another client's timeouts, retries, pool and decoding. None of them protects
/// anything, and leasehold has its own, so a URL that is shared with that client may have them.
const WITHOUT_EFFECT: [&str; 16] = [
    "decode_responses",
    "encoding",
    "encoding_errors",
    "family",
    "health_check_interval",
    "lib_name",
    "lib_version",
    "max_connections",
    "protocol",
    "retry_on_error",
    "retry_on_timeout",
    "socket_keepalive",
    "socket_keepalive_options",
    "socket_read_size",
    "socket_type",
    "timeout",
];

pub(super) struct ClientOptions {
    /// What `CLIENT LIST` shows.
    pub(super) name: Option<String>,
    pub(super) connect_timeout: Option<Duration>,
}

impl ClientOptions {
    pub(super) fn take(url: &mut ServerUrl) -> Result<Self> {
        for option in WITHOUT_EFFECT {
            url.take(option);
        }
        let any_timeout = take_seconds(url, "socket_timeout")?;
        let connect_timeout = take_seconds(url, "socket_connect_timeout")?.or(any_timeout);
        Ok(Self { name: take_given(url, "client_name"), connect_timeout })
    }
}

/// As in redis-py, an option with an empty value is as good as absent.
pub(super) fn take_given(url: &mut ServerUrl, option: &str) -> Option<String> {
    url.take(option).filter(|value| !value.is_empty())
}

pub(super) fn take_flag(url: &mut ServerUrl, option: &str) -> Result<Option<bool>> {
    match take_given(url, option).map(|value| value.to_ascii_lowercase()).as_deref() {
        None => Ok(None),
        Some("0" | "f" | "false" | "n" | "no") => Ok(Some(false)),
        Some("1" | "t" | "true" | "y" | "yes") => Ok(Some(true)),
        Some(_) => Err(url.error(&format!("{option} must be true or false"))),
    }
}

/// Zero is no limit.
fn take_seconds(url: &mut ServerUrl, option: &str) -> Result<Option<Duration>> {
    let Some(text) = take_given(url, option) else { return Ok(None) };
    let span = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let span = span.ok_or_else(|| url.error(&format!("{option} must be a number of seconds")))?;
    Ok(Some(span).filter(|span| !span.is_zero()))
}
