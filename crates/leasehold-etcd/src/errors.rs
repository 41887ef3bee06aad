//! Sorts etcd's and the driver's errors into causes, and those into leasehold's kinds.
//!
//! etcd uses one status code for many causes, so some differ only in their text. No other file
//! reads that text.

use std::error::Error as _;

use leasehold::{Error, ErrorKind};
use tonic::Code;

/// grpc-proxy passes etcd's errors on without their status code.
const BAD_REQUESTS: [&str; 11] = [
    "larger than max",
    "etcdserver: mvcc: required revision",
    "etcdserver: too many operations",
    "etcdserver: request is too large",
    "etcdserver: too large lease TTL",
    "etcdserver: duplicate key",
    "etcdserver: key is not provided",
    "etcdserver: key not found",
    "etcdserver: value is provided",
    "etcdserver: lease is provided",
    "etcdserver: invalid sort option",
];

/// Why a request failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    LeaseNotFound,
    /// etcd turned the request away, or the stream for it, because it has too many.
    TooManyRequests,
    /// etcd applies the request that takes it over its quota, and answers with this all the same.
    /// Unlike a request that timed out, that one is over and cannot land later.
    SpaceExceeded,
    ReplyTooLarge,
    BadLogin,
    /// A login was tried, and etcd has authentication turned off.
    NoLoginNeeded,
    PermissionDenied,
    BadCertificate,
    /// The token has expired, or the account has changed since it was given.
    StaleLogin,
    /// The member is out of reach, or has no leader.
    NotServed,
    /// The member only copies the others' data, and serves no request of ours.
    Learner,
    /// A read asked for a revision that etcd no longer has.
    Compacted,
    /// A read asked for a revision that etcd has not reached.
    FutureRevision,
    BadRequest,
    /// Any other error that etcd itself sent.
    ServerFailed,
    /// The connection broke without a word from etcd.
    ConnectionClosed,
    /// We stopped waiting for the answer.
    TimedOut,
}

impl Cause {
    /// The cause of an error that [`classify`] made. It is found through the error's source, which
    /// stays the driver's error so that applications can downcast it. `None` for any other error.
    pub(crate) fn of(error: &Error) -> Option<Self> {
        let (code, text) = describe(error.source()?.downcast_ref()?);
        Some(Self::read(code, &text))
    }

    fn read(code: Code, text: &str) -> Self {
        let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
        let bad_login = ["authentication failed", "user name is empty"];
        let not_served = ["no leader", "connect error", "dns error"];
        let is_bad_request =
            matches!(code, Code::InvalidArgument | Code::OutOfRange) || has(&BAD_REQUESTS);
        match code {
            _ if has(&["lease not found"]) => Self::LeaseNotFound,
            _ if has(&["too many requests", "refused stream"]) => Self::TooManyRequests,
            _ if has(&["space exceeded"]) => Self::SpaceExceeded,
            // The driver's words, and the server's.
            _ if has(&["decoded message length", "trying to send message larger"]) => {
                Self::ReplyTooLarge
            }
            _ if has(&bad_login) => Self::BadLogin,
            _ if has(&["authentication is not enabled"]) => Self::NoLoginNeeded,
            _ if has(&["not supported for learner"]) => Self::Learner,
            Code::PermissionDenied => Self::PermissionDenied,
            _ if has(&["permission denied"]) => Self::PermissionDenied,
            _ if has(&["ertificate", "UnknownCA"]) => Self::BadCertificate,
            _ if has(&["invalid auth token", "auth store is old"]) => Self::StaleLogin,
            _ if has(&not_served) => Self::NotServed,
            _ if is_bad_request && has(&["compacted"]) => Self::Compacted,
            _ if is_bad_request && has(&["future revision"]) => Self::FutureRevision,
            _ if is_bad_request => Self::BadRequest,
            _ if has(&["etcdserver"]) => Self::ServerFailed,
            _ => Self::ConnectionClosed,
        }
    }

    fn kind(self) -> ErrorKind {
        match self {
            Self::LeaseNotFound
            | Self::TooManyRequests
            | Self::NoLoginNeeded
            | Self::StaleLogin
            | Self::NotServed
            | Self::Learner => ErrorKind::Unavailable,
            Self::ReplyTooLarge => ErrorKind::Incompatible,
            Self::BadLogin | Self::PermissionDenied | Self::BadCertificate => ErrorKind::Denied,
            Self::Compacted | Self::FutureRevision | Self::BadRequest => ErrorKind::Invalid,
            Self::SpaceExceeded | Self::ServerFailed | Self::ConnectionClosed | Self::TimedOut => {
                ErrorKind::Indeterminate
            }
        }
    }

    /// Whether another member, or a new login, may do better.
    pub(crate) fn needs_new_link(self) -> bool {
        matches!(
            self,
            Self::BadLogin
                | Self::BadCertificate
                | Self::StaleLogin
                | Self::NotServed
                | Self::Learner
                | Self::ServerFailed
                | Self::ConnectionClosed
                | Self::TimedOut
        )
    }

    /// What to do about it, as the end of a message.
    fn fix(self) -> &'static str {
        match self {
            Self::SpaceExceeded => "; compact and defragment etcd, then disarm its alarm",
            Self::BadLogin => {
                "; check the user and password in the URL, the client or the provider"
            }
            Self::PermissionDenied => {
                "; grant the account readwrite on the namespace and the lock prefix"
            }
            Self::BadCertificate => "; check the URL's ca, cert and key",
            Self::Learner => "; list voting members in the URL",
            _ => "",
        }
    }
}

pub(crate) struct Failure {
    pub(crate) cause: Cause,
    pub(crate) error: Error,
}

impl Failure {
    pub(crate) fn timed_out(endpoint: &str) -> Self {
        let (cause, message) =
            (Cause::TimedOut, format!("etcd at {endpoint} did not answer in time"));
        Self { cause, error: Error::new(cause.kind(), message) }
    }

    /// On a connection from before authentication was turned on, a denial only asks for a login.
    pub(crate) fn before_login(self) -> Self {
        if !matches!(self.cause, Cause::BadLogin | Cause::PermissionDenied) {
            return self;
        }
        let cause = Cause::NotServed;
        Self { cause, error: Error::new(cause.kind(), self.error.to_string()) }
    }
}

pub(crate) fn classify(endpoint: &str, error: etcd_client::Error) -> Failure {
    let (code, text) = describe(&error);
    let cause = Cause::read(code, &text);
    let shown: String = text.chars().take(300).filter(|c| !c.is_control()).collect();
    let message = format!("etcd at {endpoint}: {shown}{}", cause.fix());
    Failure { cause, error: Error::new(cause.kind(), message).with_source(error) }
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

#[cfg(test)]
mod tests {
    use tonic::Status;

    use super::*;

    fn failure(endpoint: &str, code: Code, text: &str) -> Failure {
        classify(endpoint, etcd_client::Error::GRpcStatus(Status::new(code, text)))
    }

    #[test]
    fn an_error_keeps_its_cause_when_it_is_passed_on() {
        for (code, text, cause) in [
            (Code::NotFound, "etcdserver: requested lease not found", Cause::LeaseNotFound),
            (
                Code::ResourceExhausted,
                "etcdserver: mvcc: database space exceeded",
                Cause::SpaceExceeded,
            ),
            (Code::OutOfRange, "Error, decoded message length too large", Cause::ReplyTooLarge),
            (
                Code::OutOfRange,
                "etcdserver: mvcc: required revision has been compacted",
                Cause::Compacted,
            ),
            (
                Code::OutOfRange,
                "etcdserver: mvcc: required revision is a future revision",
                Cause::FutureRevision,
            ),
            (Code::InvalidArgument, "etcdserver: invalid auth token", Cause::StaleLogin),
            (Code::Unknown, "etcdserver: too many operations in txn request", Cause::BadRequest),
            (Code::Unavailable, "etcdserver: rpc not supported for learner", Cause::Learner),
            (Code::Unavailable, "etcdserver: request timed out", Cause::ServerFailed),
            (Code::Unknown, "transport error", Cause::ConnectionClosed),
        ] {
            let failure = failure("member:2379", code, text);
            assert_eq!(failure.cause, cause, "{text}");
            assert_eq!(Cause::of(&failure.error.without_doubt()), Some(cause), "{text}");
        }
    }

    #[test]
    fn our_own_part_of_a_message_decides_nothing() {
        for host in ["etcdserver:2379", "compacted:2379"] {
            let closed = failure(host, Code::Unknown, "transport error");
            assert_eq!(Cause::of(&closed.error), Some(Cause::ConnectionClosed), "{host}");
        }
        assert_eq!(Cause::of(&Error::new(ErrorKind::Unavailable, "lease not found")), None);
    }
}
