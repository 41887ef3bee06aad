//! Whether a request, and the handle that it leads to, may write.

/// Marks a [`Fenced`](crate::Fenced) handle that can read and write.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ReadWrite;

/// Marks a [`Fenced`](crate::Fenced) handle that can only read.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ReadOnly;
