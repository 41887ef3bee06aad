//! How a store remembers what it has imported. Tokens and times of two stores cannot be compared, so
//! only this shows that one state of a name is older than another.

use serde::{Deserialize, Serialize};

use crate::contract::mark::Mark;
use crate::fence::Owner;

/// Present while a name that takes several writes is incomplete. It sorts before all other keys.
pub(super) const IMPORTING: &str = "\u{1f}!importing";

pub(super) const MAX_ANCESTORS: usize = 8;

const TAG: u128 = 0x1a_c0de;
const FIELD_BITS: u32 = 53;
const FIELD: u128 = (1 << FIELD_BITS) - 1;

/// The state of a name in the store that it came from. A later state is greater. It is kept in the owner
/// of the name's mark, until the next claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Origin {
    pub(super) mark: u64,
    pub(super) version: u64,
}

impl Origin {
    /// Of a name that an import is about to remove. It is older than any other.
    pub(super) const CLEARING: Self = Self { mark: 0, version: 0 };

    pub(super) fn new(mark: u64, version: u64) -> Self {
        Self { mark, version: version.min(FIELD as u64) }
    }

    /// No holder has this owner, so none passes the mark.
    pub(super) fn owner(self) -> Owner {
        Owner::from_bits(
            (TAG << FIELD_BITS | u128::from(self.mark)) << FIELD_BITS | u128::from(self.version),
        )
    }

    /// `None` unless the last writer was an import.
    pub(super) fn of(mark: Mark) -> Option<Self> {
        let bits = mark.owner?.to_bits();
        let origin =
            Self { mark: (bits >> FIELD_BITS & FIELD) as u64, version: (bits & FIELD) as u64 };
        (bits >> (2 * FIELD_BITS) == TAG && origin.mark <= mark.writer).then_some(origin)
    }
}
