//! What an adapter finds when it inspects its server.

use crate::error::Error;

/// How one check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Nothing to change.
    Passed,
    /// It works, at a risk that the operator should know.
    Warning,
    /// It does not work, or is not safe.
    Fault,
    /// The check could not be made, as when the account may not make it.
    NotChecked,
}

/// The result of one check.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// What was checked, such as `persistence`.
    pub check: &'static str,
    /// How it came out.
    pub verdict: Verdict,
    /// What was found and, if it is wrong, how to fix it. It may quote the server.
    pub detail: String,
}

impl Finding {
    /// Puts a finding together.
    pub fn new(check: &'static str, verdict: Verdict, detail: impl Into<String>) -> Self {
        Self { check, verdict, detail: detail.into() }
    }

    /// A check that `error` prevented.
    pub fn not_checked(check: &'static str, error: &Error) -> Self {
        Self::new(check, Verdict::NotChecked, error.to_string())
    }
}
