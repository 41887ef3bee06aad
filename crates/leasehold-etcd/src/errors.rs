//! Sorts etcd's and the driver's errors into leasehold's kinds.

use std::error::Error as _;

use leasehold::{Error, ErrorKind};
use tonic::Code;

const LEASE_NOT_FOUND: &str = "lease not found";
/// etcd applies the request that takes it over its quota, and answers with this all the same.
const SPACE_EXCEEDED: &str = "space exceeded";
/// The driver's and the server's words for a reply that is too large to be passed on.
const REPLY_TOO_LARGE: [&str; 2] = ["decoded message length", "trying to send message larger"];

pub(crate) struct Failure {
    pub(crate) error: Error,
    /// Another member, or a new login, may do better.
    pub(crate) reconnect: bool,
}

pub(crate) fn is_lease_not_found(error: &Error) -> bool {
    error.kind() == ErrorKind::Unavailable && error.to_string().contains(LEASE_NOT_FOUND)
}

/// The request may have been applied, but it is over: unlike one that timed out, it cannot land later.
pub(crate) fn is_space_exceeded(error: &Error) -> bool {
    error.kind() == ErrorKind::Indeterminate && error.to_string().contains(SPACE_EXCEEDED)
}

pub(crate) fn is_reply_too_large(error: &Error) -> bool {
    error.kind() == ErrorKind::Incompatible
        && REPLY_TOO_LARGE.iter().any(|words| error.to_string().contains(words))
}

pub(crate) fn classify(endpoint: &str, error: etcd_client::Error) -> Failure {
    let (code, text) = describe(&error);
    let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
    let (kind, reconnect, fix) = if has(&[LEASE_NOT_FOUND, "too many requests"]) {
        (ErrorKind::Unavailable, false, "")
    } else if has(&[SPACE_EXCEEDED]) {
        (ErrorKind::Indeterminate, false, "; compact and defragment etcd, then disarm its alarm")
    } else if has(&REPLY_TOO_LARGE) {
        (ErrorKind::Incompatible, false, "")
    } else if has(&["authentication failed", "user name is empty", "authentication is not enabled"])
    {
        (ErrorKind::Denied, true, "; check the user and password in the URL")
    } else if code == Code::PermissionDenied || has(&["permission denied"]) {
        (
            ErrorKind::Denied,
            false,
            "; grant the account readwrite on the namespace and the lock prefix",
        )
    } else if has(&["ertificate", "UnknownCA"]) {
        (ErrorKind::Denied, true, "; check the URL's ca, cert and key")
    } else if has(&[
        "invalid auth token",
        "auth store is old",
        "no leader",
        "connect error",
        "dns error",
    ]) {
        (ErrorKind::Unavailable, true, "")
    } else if matches!(code, Code::InvalidArgument | Code::OutOfRange) || has(&["larger than max"])
    {
        (ErrorKind::Invalid, false, "")
    } else {
        (ErrorKind::Indeterminate, true, "")
    };
    let shown: String = text.chars().take(300).filter(|c| !c.is_control()).collect();
    Failure {
        error: Error::new(kind, format!("etcd at {endpoint}: {shown}{fix}")).with_source(error),
        reconnect,
    }
}

/// The driver's own text hides the cause, such as a refused connection, among its sources.
fn describe(error: &etcd_client::Error) -> (Code, String) {
    let (code, mut text, mut cause) = match error {
        etcd_client::Error::GRpcStatus(status) => {
            (status.code(), status.message().to_owned(), status.source())
        }
        etcd_client::Error::TransportError(error) => {
            (Code::Unknown, error.to_string(), error.source())
        }
        other => (Code::Unknown, other.to_string(), None),
    };
    while let Some(source) = cause {
        let more = source.to_string();
        if !text.contains(&more) {
            text = format!("{text}: {more}");
        }
        cause = source.source();
    }
    (code, text)
}
