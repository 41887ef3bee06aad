//! A worker's errors.

use leasehold::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

pub fn broken(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unavailable, message)
}

/// A worker's error on its way to the parent. Its kind decides the exit code, so it comes along.
#[derive(Serialize, Deserialize)]
pub struct Failure {
    kind: Kind,
    message: String,
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        Self { kind: error.kind().into(), message: error.to_string() }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::new(failure.kind.into(), failure.message)
    }
}

macro_rules! kinds {
    ($($kind:ident),* $(,)?) => {
        /// An [`ErrorKind`] that can be serialised. One that is not listed becomes `Unavailable`.
        #[derive(Serialize, Deserialize)]
        enum Kind {
            $($kind),*
        }

        impl From<ErrorKind> for Kind {
            fn from(kind: ErrorKind) -> Self {
                match kind {
                    $(ErrorKind::$kind => Self::$kind,)*
                    _ => Self::Unavailable,
                }
            }
        }

        impl From<Kind> for ErrorKind {
            fn from(kind: Kind) -> Self {
                match kind {
                    $(Kind::$kind => Self::$kind),*
                }
            }
        }
    };
}

kinds![
    Busy,
    LeaseLost,
    Fenced,
    Unavailable,
    Indeterminate,
    Denied,
    Invalid,
    Conflict,
    Incompatible,
    UnknownOutcome,
    StepFailed,
    InputMismatch,
    Closed
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_reaches_the_parent_with_its_kind_and_message() {
        for kind in [ErrorKind::Denied, ErrorKind::Invalid, ErrorKind::Unavailable] {
            let line = serde_json::to_string(&Failure::from(&Error::new(kind, "why"))).unwrap();
            let error = Error::from(serde_json::from_str::<Failure>(&line).unwrap());
            assert_eq!((error.kind(), error.to_string().as_str()), (kind, "why"));
        }
    }
}
