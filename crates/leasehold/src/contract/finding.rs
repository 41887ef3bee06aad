//! What an adapter finds when it inspects its server.

use crate::error::{Error, Result, quoted};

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

    /// For a store whose marks can be restored apart from its values. `found` is how many names have
    /// values that their mark does not account for, and one of them.
    pub fn of_lost_marks(found: Result<(u64, Option<String>)>) -> Self {
        const CHECK: &str = "marks";
        match found {
            Ok((_, None)) => Self::new(CHECK, Verdict::Passed, "all data has its mark"),
            Ok((count, Some(name))) => Self::new(
                CHECK,
                Verdict::Fault,
                format!(
                    "{count} names, such as {}, have data but have lost their marks, so tasks go \
                     unlisted and old holders can return. This comes of restoring into a store that \
                     was in use: stop all holders, and restore into an empty one",
                    quoted(&name)
                ),
            ),
            Err(error) => Self::not_checked(CHECK, &error),
        }
    }

    /// A check that `error` prevented.
    pub fn not_checked(check: &'static str, error: &Error) -> Self {
        Self::new(check, Verdict::NotChecked, error.to_string())
    }
}
