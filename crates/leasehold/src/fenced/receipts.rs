//! The last write of each recent handle, as kept in a name's head.
//!
//! Stored as big-endian 64-bit numbers: the token, the highest version forgotten, and then handle,
//! sequence and version for each receipt, oldest first. The newest version is the head's own.
//! A store whose lanes move that head adds a receipt of zeros, which is nobody's.

use crate::contract::batch::Version;
use crate::contract::store_types::Head;
use crate::error::{Error, Result};
use crate::fence::Token;

const MAX_RECEIPTS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct WriteId {
    handle: u64,
    sequence: u64,
}

impl WriteId {
    pub(super) fn first() -> Self {
        Self { handle: crate::random::random(), sequence: 0 }
    }

    pub(super) fn next(self) -> Self {
        Self { sequence: self.sequence.wrapping_add(1), ..self }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Applied(Version),
    NotApplied,
    /// So many handles have written since that its receipt would be gone.
    Forgotten,
}

pub(super) struct Receipts {
    token: u64,
    forgotten: u64,
    receipts: Vec<(WriteId, u64)>,
}

impl Receipts {
    /// The receipts for `token`. Those of earlier holders are dropped: the fence stops their resends.
    pub(super) fn read(head: &Head, token: Token) -> Result<Self> {
        let token = token.get();
        let (words, odd_bytes) = head.receipts.as_chunks::<8>();
        let words: Vec<u64> = words.iter().copied().map(u64::from_be_bytes).collect();
        let (forgotten, rest) = match words.as_slice() {
            [of, forgotten, rest @ ..] if *of == token => (*forgotten, rest),
            _ => return Ok(Self { token, forgotten: 0, receipts: Vec::new() }),
        };
        let ([], (triples, [])) = (odd_bytes, rest.as_chunks::<3>()) else {
            return Err(Error::unreadable("the receipts of earlier writes"));
        };
        let mut receipts: Vec<(WriteId, u64)> = triples
            .iter()
            .map(|&[handle, sequence, version]| (WriteId { handle, sequence }, version))
            .collect();
        if let Some((_, newest)) = receipts.last_mut() {
            *newest = head.version;
        }
        Ok(Self { token, forgotten, receipts })
    }

    /// What became of the write `id`, which was sent to follow the version `followed`.
    pub(super) fn fate(&self, id: WriteId, followed: u64) -> Fate {
        match self.receipts.iter().find(|(receipt, _)| *receipt == id) {
            Some((_, version)) => Fate::Applied(Version::new(*version)),
            None if self.forgotten > followed => Fate::Forgotten,
            None => Fate::NotApplied,
        }
    }

    /// The bytes to store with the write `id`.
    pub(super) fn with(mut self, id: WriteId) -> Vec<u8> {
        self.receipts.retain(|(receipt, _)| receipt.handle != id.handle);
        while self.receipts.len() >= MAX_RECEIPTS {
            self.forgotten = self.receipts.remove(0).1;
        }
        self.receipts.push((id, 0));
        let receipts =
            self.receipts.iter().flat_map(|(id, version)| [id.handle, id.sequence, *version]);
        [self.token, self.forgotten]
            .into_iter()
            .chain(receipts)
            .flat_map(u64::to_be_bytes)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(head: &Head, id: WriteId) -> Head {
        Head::new(head.version + 1, Receipts::read(head, Token::MAX).unwrap().with(id))
    }

    fn fate(head: &Head, id: WriteId, followed: u64) -> Fate {
        Receipts::read(head, Token::MAX).unwrap().fate(id, followed)
    }

    #[test]
    fn a_receipt_outlives_any_number_of_writes_by_few_handles() {
        let (ours, mut theirs) = (WriteId::first(), WriteId::first());
        let mut head = apply(&Head::default(), ours);
        for _ in 0..1000 {
            theirs = theirs.next();
            head = apply(&head, theirs);
        }
        assert_eq!(fate(&head, ours, 0), Fate::Applied(Version::new(1)));
        assert_eq!(fate(&head, ours.next(), 1), Fate::NotApplied);
    }

    #[test]
    fn a_dropped_receipt_is_never_mistaken_for_not_applied() {
        let ours = WriteId::first();
        let mut head = apply(&Head::default(), ours);
        for _ in 0..MAX_RECEIPTS {
            assert_eq!(fate(&head, ours, 0), Fate::Applied(Version::new(1)));
            head = apply(&head, WriteId::first());
        }
        assert_eq!(fate(&head, ours, 0), Fate::Forgotten);
        assert_eq!(head.receipts.len(), 16 + 24 * MAX_RECEIPTS);
    }
}
