//! Whether leasehold has been at a server before.

/// What a look that creates nothing has found of a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Usage {
    /// The file or the tables are missing, and any other request would create them.
    NotSetUp,
    /// There is no sign of the namespace.
    Unused,
    /// The namespace has been used, or the adapter cannot tell.
    Used,
}
