//! How a step's effect says what its failure means.

use std::fmt;

pub(super) type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The failure of a step's effect. Any error converts into one, and then means that the outcome
/// is **unknown**: use the constructors for failures whose meaning is certain.
pub struct StepError {
    pub(super) meaning: Meaning,
    pub(super) cause: Cause,
    pub(super) output: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    Unknown,
    Failed,
    NotApplied,
}

impl StepError {
    /// How much of its output [`StepError::with_output`] keeps.
    pub const MAX_OUTPUT_BYTES: usize = 2048;

    /// If the outcome is unknown, stores the end of `output` for whoever has to settle it: see
    /// [`StepInfo::output`](crate::StepInfo::output). Leave out what is secret.
    #[must_use]
    pub fn with_output(self, output: impl AsRef<[u8]>) -> Self {
        let end = output.as_ref().rchunks(Self::MAX_OUTPUT_BYTES).next();
        Self { output: end.map(|end| String::from_utf8_lossy(end).into_owned()), ..self }
    }

    /// The remote system answered no, as with a declined card. The message is recorded, and every
    /// later run gets it as [`StepFailed`](crate::ErrorKind::StepFailed).
    pub fn failed(cause: impl Into<Cause>) -> Self {
        Self { meaning: Meaning::Failed, cause: cause.into(), output: None }
    }

    /// This attempt certainly had no effect, as with a refused connection. The journal goes back to
    /// what it was before this attempt, so an earlier unknown outcome stays unknown.
    pub fn not_applied(cause: impl Into<Cause>) -> Self {
        Self { meaning: Meaning::NotApplied, cause: cause.into(), output: None }
    }
}

impl<E: Into<Cause>> From<E> for StepError {
    fn from(cause: E) -> Self {
        Self { meaning: Meaning::Unknown, cause: cause.into(), output: None }
    }
}

impl fmt::Debug for StepError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.meaning, self.cause)
    }
}
