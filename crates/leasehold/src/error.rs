//! The one error type, and the kinds that tell a caller what to do next.

use std::fmt;
use std::sync::Arc;

use crate::fence::Token;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Source = Arc<dyn std::error::Error + Send + Sync>;

/// What went wrong, by what the caller should do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Someone else held the lock for the whole wait. Try later.
    Busy,
    /// The lease has ended: it expired, was revoked or was released. Start over with a new guard.
    LeaseLost,
    /// The store refused the fence. Discard what was read under it and start over with a new guard.
    Fenced,
    /// The request was not applied. It is safe to try again.
    Unavailable,
    /// The request was perhaps applied, or may still be. After a write, a read through the same
    /// handle tells for certain. Any other read does so only after a new claim.
    Indeterminate,
    /// The server refused the credentials or lacks a permission. Fix the account.
    Denied,
    /// The input is wrong. Nothing was changed.
    Invalid,
    /// A version that a batch required did not match. Nothing was changed; read again.
    Conflict,
    /// Stored data or a reply is not in a form that this version understands. Nothing was changed.
    Incompatible,
    /// A step may or may not have had its effect. Ask the remote system, or have an operator resolve it.
    UnknownOutcome,
    /// A step has failed, and that is recorded. Every run gets this again: go on without it, or fail the task.
    StepFailed,
    /// A step or a task exists with other input, or a strict run has left out a step. Nothing was run.
    InputMismatch,
    /// The client has been [shut down](crate::Locks::shutdown), and takes no more locks. Stop.
    Closed,
    /// No message or result came within the caller's limit.
    TimedOut,
    /// The run has ended cleanly, and the task waits for a message. Stop working on it.
    Suspended,
    /// The task has ended, or is parked.
    NotRunnable,
}

/// Any failure of this crate or of an adapter. Match on [`Error::kind`].
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    token_to_beat: Option<Token>,
    source: Option<Source>,
    may_retry: bool,
}

impl Error {
    /// An error of the given kind. The message should name the cause and hold no secret.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Arc::new(Details {
            kind,
            message,
            token_to_beat: None,
            source: None,
            may_retry: true,
        }))
    }

    /// An [`ErrorKind::Invalid`] error. The message should name the value and the fix.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// An [`ErrorKind::Incompatible`] error for something stored or received that cannot be read.
    pub fn unreadable(what: impl fmt::Display) -> Self {
        let hint = "another program or a newer version of leasehold may have written it";
        Self::new(ErrorKind::Incompatible, format!("cannot read {what}: {hint}"))
    }

    /// Keeps the underlying error for [`std::error::Error::source`].
    #[must_use]
    pub fn with_source(
        mut self,
        source: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        Arc::make_mut(&mut self.0).source = Some(source.into().into());
        self
    }

    /// Records the token that a claim has to exceed.
    #[must_use]
    pub fn with_token_to_beat(mut self, token: Option<Token>) -> Self {
        Arc::make_mut(&mut self.0).token_to_beat = token;
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// After a refused claim: the token that the next claim has to exceed.
    /// See [`Locks::raise_floor`](crate::Locks::raise_floor).
    pub fn token_to_beat(&self) -> Option<Token> {
        self.0.token_to_beat
    }

    /// Whether the server was out of reach, so that the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self.kind(), ErrorKind::Unavailable | ErrorKind::Indeterminate)
    }

    /// The same error under another kind, with `context` before its message.
    pub(crate) fn recast(mut self, kind: ErrorKind, context: &str) -> Self {
        let details = Arc::make_mut(&mut self.0);
        details.kind = kind;
        details.message = format!("{context}: {}", details.message);
        self
    }

    /// For adapters: ends the operation at once, where sending it again would harm the server.
    #[must_use]
    pub fn without_retry(mut self) -> Self {
        Arc::make_mut(&mut self.0).may_retry = false;
        self
    }

    pub(crate) fn may_retry(&self) -> bool {
        self.0.may_retry
    }

    /// For adapters: turns `Indeterminate` into `Unavailable`, for a request that changes nothing.
    #[must_use]
    pub fn without_doubt(mut self) -> Self {
        if self.kind() == ErrorKind::Indeterminate {
            Arc::make_mut(&mut self.0).kind = ErrorKind::Unavailable;
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

/// Text from outside, made safe for a message: quoted, escaped and cut to 80 characters.
pub fn quoted(text: &str) -> String {
    quoted_up_to(text, 80)
}

pub(crate) fn quoted_up_to(text: &str, max_chars: usize) -> String {
    let shown: String = text.chars().take(max_chars).collect();
    let cut = if shown.len() < text.len() { "…" } else { "" };
    format!("{shown:?}{cut}")
}
