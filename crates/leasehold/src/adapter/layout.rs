//! Versions of stored layouts, so that rolling upgrades work and an incompatible one is refused.

use std::fmt;

use crate::error::{Error, ErrorKind, Result, quoted};

/// The version of a stored layout, and the oldest version that can still use it.
/// As text: the two numbers with a space between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    version: u32,
    oldest: u32,
}

impl Layout {
    /// The layout that an adapter writes.
    pub const fn new(version: u32, oldest: u32) -> Self {
        Self { version, oldest }
    }

    /// Checks that an adapter with this layout can use the one whose text was found in `place`.
    ///
    /// # Errors
    /// `Incompatible` if the stored layout needs a newer adapter or cannot be read.
    pub fn accept(self, stored: &str, place: &str) -> Result<()> {
        let mut numbers = stored.split(' ').map(str::parse::<u32>);
        let (Some(Ok(version)), Some(Ok(oldest))) = (numbers.next(), numbers.next()) else {
            return Err(Error::unreadable(format!(
                "the layout version {} in {place}",
                quoted(stored)
            )));
        };
        if oldest <= self.version {
            return Ok(());
        }
        let message = format!(
            "{place} has layout {version}, which needs layout {oldest} or later, \
             but this program knows layout {}: upgrade leasehold",
            self.version
        );
        Err(Error::new(ErrorKind::Incompatible, message))
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.version, self.oldest)
    }
}
