//! Errors and their kinds.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};

use leasehold::{Error, ErrorKind, Result, Token};

fn result<T, E>(
    own: Result<T>,
    other: Result<T, E>,
) -> (std::result::Result<T, Error>, std::result::Result<T, E>) {
    (own, other)
}

mod error {
    use super::*;

    fn traits(
        this: Error,
    ) -> impl Clone + Display + Debug + std::error::Error + Send + Sync + Unpin {
        this
    }

    fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error::new(kind, message)
    }

    fn invalid(message: impl Into<String>) -> Error {
        Error::invalid(message)
    }

    fn unreadable(what: impl Display) -> Error {
        Error::unreadable(what)
    }

    fn with_source(
        this: Error,
        source: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Error {
        Error::with_source(this, source)
    }

    fn with_token_to_beat(this: Error, token: Option<Token>) -> Error {
        Error::with_token_to_beat(this, token)
    }

    fn kind(this: &Error) -> ErrorKind {
        Error::kind(this)
    }

    fn token_to_beat(this: &Error) -> Option<Token> {
        Error::token_to_beat(this)
    }

    fn is_transient(this: &Error) -> bool {
        Error::is_transient(this)
    }

    fn without_doubt(this: Error) -> Error {
        Error::without_doubt(this)
    }
}

mod error_kind {
    use super::*;

    fn variants(this: ErrorKind) {
        match this {
            ErrorKind::Busy => {}
            ErrorKind::LeaseLost => {}
            ErrorKind::Fenced => {}
            ErrorKind::Unavailable => {}
            ErrorKind::Indeterminate => {}
            ErrorKind::Denied => {}
            ErrorKind::Invalid => {}
            ErrorKind::Conflict => {}
            ErrorKind::Incompatible => {}
            ErrorKind::UnknownOutcome => {}
            ErrorKind::StepFailed => {}
            ErrorKind::InputMismatch => {}
            ErrorKind::Closed => {}
            _ => {}
        }
    }

    fn traits(
        this: ErrorKind,
    ) -> impl Clone
    + Copy
    + Debug
    + PartialEq
    + Eq
    + Hash
    + Send
    + Sync
    + Unpin
    + UnwindSafe
    + RefUnwindSafe {
        this
    }
}
