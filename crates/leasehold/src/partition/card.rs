//! What a worker tells the others, in the label of its entry in the roster.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

/// A bit for each fits in a label.
pub(super) const MAX_PARTITIONS: u32 = 4096;
const LEAVING: &str = "-";

pub(super) type Share = BTreeSet<u32>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Card {
    /// Of partitions.
    pub(super) count: u32,
    /// Random. A worker has two entries while it replaces its card.
    pub(super) worker: u64,
    /// The token of the worker's first entry, and 0 on that entry.
    pub(super) since: u64,
    /// What it holds or waits for. `None` while it leaves.
    pub(super) share: Option<Share>,
}

impl Card {
    /// `COUNT WORKER SINCE SHARE`, the last as a bitmap in base64.
    pub(super) fn label(&self) -> String {
        let Self { count, worker, since, share } = self;
        let bitmap = |share: &Share| {
            let byte = |at: u32| share.range(at * 8..at * 8 + 8).map(|n| 1_u8 << (n % 8)).sum();
            let length = share.last().map_or(0, |last| last / 8 + 1);
            STANDARD_NO_PAD.encode((0..length).map(byte).collect::<Vec<u8>>())
        };
        format!("{count} {worker} {since} {}", share.as_ref().map_or(LEAVING.to_owned(), bitmap))
    }

    /// Further fields are left for later versions.
    pub(super) fn read(label: &str) -> Option<Self> {
        let mut fields = label.split(' ');
        let count = fields.next()?.parse().ok().filter(|count| *count <= MAX_PARTITIONS)?;
        let (worker, since) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        let share = match fields.next()? {
            LEAVING => None,
            bitmap => {
                let bytes = STANDARD_NO_PAD.decode(bitmap).ok()?;
                let has =
                    |n: &u32| bytes.get(*n as usize / 8).is_some_and(|it| it >> (n % 8) & 1 == 1);
                Some((0..count).filter(has).collect())
            }
        };
        Some(Self { count, worker, since, share })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_reads_back_and_fits_in_a_label() {
        let shares = [Share::new(), Share::from([0, 7, 8, 4095]), (0..MAX_PARTITIONS).collect()];
        for share in shares.into_iter().map(Some).chain([None]) {
            let card = Card { count: MAX_PARTITIONS, worker: u64::MAX, since: u64::MAX, share };
            crate::name::check_text("label", &card.label()).unwrap();
            assert_eq!(Card::read(&card.label()), Some(card));
        }
    }

    #[test]
    fn the_stored_form_stays() {
        let card = Card { count: 64, worker: 7, since: 9, share: Some([0, 9].into()) };
        assert_eq!(card.label(), "64 7 9 AQI");
        assert_eq!(Card::read("64 7 9 AQI later"), Some(card));
        for label in ["", "host:17", "64 7 9", "64 7 9 !", "99999 7 9 AQI"] {
            assert_eq!(Card::read(label), None, "{label}");
        }
    }
}
