//! Readers and writers of a shared lock, over a backend that promises nothing.
//!
//! Anybody may be granted the lock in either mode at any time, with any token. A claim or a write
//! may land late and often. Nothing may change between two reads that a holder is allowed.

use leasehold::Fence;
use leasehold::adapter::Mark;
use stateright::{Model, Property};

use crate::fences::{GRANTS, Grant};
use crate::search::{counterexample, verify};

const READS_AGREE: &str = "no other holder's write falls between a holder's reads";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flaw {
    /// A reader passes if its token is above the writer's, and leaves no trace in the mark.
    ReadersDoNotClaim,
    /// A reader's claim does not shut out the writer before it.
    WritesIgnoreReaders,
    /// A reader passes with any token up to the highest reader's.
    ReadsIgnoreWriters,
}

#[derive(Clone, Copy)]
struct Readers(Option<Flaw>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Holder {
    grant: Grant,
    is_reader: bool,
    has_claimed: bool,
    has_read: bool,
    /// Another holder has written since this one first read.
    is_stale: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct State {
    mark: Mark,
    holders: Vec<Holder>,
    is_written: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    Acquire { token: u8, is_reader: bool },
    Claim(usize),
    Read(usize),
    Write(usize),
}

impl Holder {
    fn fence(self) -> &'static Fence {
        if self.is_reader { self.grant.reader() } else { self.grant.writer() }
    }
}

impl Readers {
    fn admits(&self, mut mark: Mark, holder: Holder) -> bool {
        match (self.0, holder.is_reader) {
            (Some(Flaw::ReadersDoNotClaim), true) => mark.reader = u64::MAX,
            (Some(Flaw::ReadsIgnoreWriters), true) => mark.writer = 0,
            (Some(Flaw::WritesIgnoreReaders), false) => mark.reader = 0,
            _ => {}
        }
        holder.has_claimed && mark.admit(holder.fence()).is_ok()
    }

    /// The holders that have read, and may read again.
    fn at_work(&self, state: &State) -> impl Iterator<Item = Holder> {
        state.holders.iter().copied().filter(|it| it.has_read && self.admits(state.mark, *it))
    }
}

impl Model for Readers {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        vec![State::default()]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        // A grant is unseen until it is claimed, so making all of them first and in order loses no run.
        if state.holders.len() < GRANTS.into() {
            for token in state.holders.last().map_or(1, |last| last.grant.token)..=GRANTS {
                actions.extend([false, true].map(|is_reader| Action::Acquire { token, is_reader }));
            }
            return;
        }
        for (at, holder) in state.holders.iter().enumerate() {
            actions.push(Action::Claim(at));
            if self.admits(state.mark, *holder) {
                actions.push(Action::Read(at));
                actions.extend((!holder.is_reader).then_some(Action::Write(at)));
            }
        }
    }

    fn next_state(&self, state: &State, action: Action) -> Option<State> {
        let mut next = state.clone();
        match action {
            Action::Acquire { token, is_reader } => next.holders.push(Holder {
                grant: Grant { token, owner: state.holders.len() as u8 },
                is_reader,
                has_claimed: false,
                has_read: false,
                is_stale: false,
            }),
            Action::Claim(at) => {
                let holder = &mut next.holders[at];
                if !(holder.is_reader && self.0 == Some(Flaw::ReadersDoNotClaim)) {
                    next.mark = state.mark.claim(holder.fence()).ok()?;
                }
                holder.has_claimed = true;
            }
            Action::Read(at) => next.holders[at].has_read = true,
            Action::Write(at) => {
                next.is_written = true;
                for (other, holder) in next.holders.iter_mut().enumerate() {
                    holder.is_stale |= other != at && holder.has_read;
                }
            }
        }
        (next != *state).then_some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        type Check = Property<Readers>;
        vec![
            Check::always(READS_AGREE, |model, state| model.at_work(state).all(|it| !it.is_stale)),
            Check::always("a writer works alone", |model, state| {
                model.at_work(state).count() < 2 || model.at_work(state).all(|it| it.is_reader)
            }),
            Check::sometimes("two readers share what a writer has left", |model, state| {
                state.is_written && model.at_work(state).count() == 2
            }),
            Check::sometimes("a writer overtakes a reader", |_, state| {
                state.holders.iter().any(|holder| holder.is_reader && holder.is_stale)
            }),
        ]
    }
}

#[test]
fn no_write_falls_between_the_reads_of_a_holder() {
    verify(Readers(None));
}

#[test]
fn readers_that_do_not_claim_see_a_change() {
    counterexample(Readers(Some(Flaw::ReadersDoNotClaim)), READS_AGREE);
}

#[test]
fn a_writer_that_ignores_later_readers_changes_what_they_see() {
    counterexample(Readers(Some(Flaw::WritesIgnoreReaders)), READS_AGREE);
}

#[test]
fn a_reader_that_ignores_later_writers_sees_a_change() {
    counterexample(Readers(Some(Flaw::ReadsIgnoreWriters)), READS_AGREE);
}
