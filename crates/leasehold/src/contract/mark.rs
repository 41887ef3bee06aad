//! The fence rules, free of I/O.

use crate::error::Result;
use crate::fence::{Fence, Mode, Owner};

/// What a store remembers for a name. A token of 0 stands for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Mark {
    /// The last writer's token.
    pub writer: u64,
    /// The last writer's owner.
    pub owner: Option<Owner>,
    /// The highest reader token.
    pub reader: u64,
}

impl Mark {
    /// A mark as it was stored.
    pub fn new(writer: u64, owner: Option<Owner>, reader: u64) -> Self {
        Self { writer, owner, reader }
    }

    /// Stands in for a missing mark: it admits nobody, and a claim must exceed the *prune floor*,
    /// the highest token that was pruned.
    pub fn floor(highest_pruned: u64) -> Self {
        Self::new(highest_pruned, None, 0)
    }

    /// The token that a writer's claim must exceed.
    pub fn highest(self) -> u64 {
        self.writer.max(self.reader)
    }

    /// The mark after a claim by `fence`.
    ///
    /// # Errors
    /// `Fenced`, with the token to beat.
    pub fn claim(self, fence: &Fence) -> Result<Self> {
        let token = fence.token().get();
        match fence.mode() {
            Mode::Writer if token > self.highest() => {
                Ok(Self { writer: token, owner: Some(fence.owner()), ..self })
            }
            Mode::Reader if token > self.writer => {
                Ok(Self { reader: self.reader.max(token), ..self })
            }
            _ => self.admit(fence).map(|()| self),
        }
    }

    /// Checks a read by `fence`.
    ///
    /// # Errors
    /// `Fenced` unless it has been claimed and no later claim has shut it out.
    pub fn admit(self, fence: &Fence) -> Result<()> {
        let token = fence.token().get();
        let passes = match fence.mode() {
            Mode::Writer => {
                token == self.writer && self.owner == Some(fence.owner()) && token > self.reader
            }
            Mode::Reader => self.writer < token && token <= self.reader,
        };
        if passes { Ok(()) } else { Err(fence.refused(self.highest())) }
    }

    /// Checks a write by `fence`.
    ///
    /// # Errors
    /// `Invalid` for a reader's fence; otherwise as [`Mark::admit`].
    pub fn admit_write(self, fence: &Fence) -> Result<()> {
        fence.require_writer()?;
        self.admit(fence)
    }
}
