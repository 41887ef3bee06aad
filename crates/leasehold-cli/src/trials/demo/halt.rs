//! How the demo ends before its last case.

use leasehold::Error;

/// Why the demo ends early.
pub enum Halt {
    Failed(Error),
    /// With this code, and nothing more to say.
    Exit(u8),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub type Result<T> = std::result::Result<T, Halt>;
