//! Tells exactly which updates were lost.
//!
//! An update stores its id, and we note the id that it read. The updates that count are those on
//! the path from a final value back to the start. Any other that was acknowledged is lost. A write
//! of unknown fate needs no guess: it is on the path or it is not, and nobody was promised it.

use leasehold::{Error, Result};

use super::timeline::Millis;

/// Keeps the table to some hundreds of megabytes.
const MAX_UPDATES: usize = 20_000_000;

pub type UpdateId = u32;

pub struct Update {
    pub worker: u8,
    pub lock: u8,
    pub at: Millis,
    follows: Option<UpdateId>,
    acknowledged: bool,
}

#[derive(Default)]
pub struct Lineage(Vec<Update>);

impl Lineage {
    /// Notes an update that is about to be written over what it `found`.
    pub fn begin(
        &mut self,
        worker: u8,
        lock: u8,
        at: Millis,
        found: Option<UpdateId>,
    ) -> Result<UpdateId> {
        self.check(lock, found)?;
        let id =
            UpdateId::try_from(self.0.len()).map_err(|_| Error::invalid("too many updates"))?;
        self.0.push(Update { worker, lock, at, follows: found, acknowledged: false });
        Ok(id)
    }

    pub fn acknowledge(&mut self, id: UpdateId) {
        if let Some(update) = self.0.get_mut(id as usize) {
            update.acknowledged = true;
        }
    }

    pub fn is_full(&self) -> bool {
        self.0.len() >= MAX_UPDATES
    }

    /// The lost updates, given the final value of each lock in turn.
    pub fn lost(&self, finals: &[Option<UpdateId>]) -> Result<impl Iterator<Item = &Update>> {
        let mut kept = vec![false; self.0.len()];
        for (lock, &last) in (0..).zip(finals) {
            self.check(lock, last)?;
            for id in std::iter::successors(last, |&id| self.0.get(id as usize)?.follows) {
                if let Some(kept) = kept.get_mut(id as usize) {
                    *kept = true;
                }
            }
        }
        let fates = self.0.iter().zip(kept);
        Ok(fates.filter(|(update, kept)| update.acknowledged && !kept).map(|(update, _)| update))
    }

    /// An update only follows an earlier one, so every path ends.
    fn check(&self, lock: u8, found: Option<UpdateId>) -> Result<()> {
        match found {
            Some(id) if self.0.get(id as usize).is_none_or(|update| update.lock != lock) => {
                Err(Error::unreadable(format_args!("the value {id}, which no worker put there")))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Updates of one lock, as what each found and whether it was acknowledged.
    fn lost(updates: &[(Option<UpdateId>, bool)], last: Option<UpdateId>) -> Vec<Millis> {
        let mut lineage = Lineage::default();
        for (at, &(found, acknowledged)) in (0..).zip(updates) {
            let id = lineage.begin(0, 0, at, found).unwrap();
            if acknowledged {
                lineage.acknowledge(id);
            }
        }
        lineage.lost(&[last]).unwrap().map(|update| update.at).collect()
    }

    #[test]
    fn a_stale_write_loses_everything_since_its_read() {
        let updates = [(None, true), (Some(0), true), (Some(1), true), (Some(0), true)];
        assert_eq!(lost(&updates, Some(3)), [1, 2]);
        assert_eq!(lost(&updates, Some(2)), [3]);
        assert_eq!(lost(&updates, None), [0, 1, 2, 3]);
    }

    #[test]
    fn a_write_of_unknown_fate_is_no_loss_and_hides_none() {
        let updates = [(None, true), (Some(0), false), (Some(1), true), (Some(2), false)];
        assert!(lost(&updates, Some(2)).is_empty());
        assert!(lost(&updates, Some(3)).is_empty());
        assert_eq!(lost(&[(None, true), (None, false)], Some(1)), [0]);
    }

    #[test]
    fn a_value_that_nobody_wrote_there_is_an_error() {
        let mut lineage = Lineage::default();
        assert!(lineage.begin(0, 0, 0, Some(0)).is_err());
        let id = lineage.begin(0, 0, 0, None).unwrap();
        assert!(lineage.lost(&[None, Some(id)]).is_err());
    }
}
