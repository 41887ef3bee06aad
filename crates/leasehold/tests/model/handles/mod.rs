//! Two handles under one fence read and write one key, through heads, lanes and receipts.
//!
//! An attempt is either answered, or times out and leaves a copy in the network that may land late,
//! often or never. An answered attempt may leave a duplicate too, unless so many handles write that
//! receipts are dropped. To keep the search small, only the first handle's attempts leave copies.
//! Its caller may also give up or drop a call at any point.

mod store;
mod tests;

use stateright::{Model, Property};

use self::store::{Call, Fate, Store, Write, Written};
use crate::search::post;

const ONCE: &str = "a write applies at most once";
const ACKNOWLEDGED: &str = "an acknowledged write has applied";
const REFUSED: &str = "a write that was refused never applies";
const SETTLED: &str = "a write in doubt never applies after its handle's next answer";
const CALLS: usize = 2;
/// Each may cost an empty write, so without a bound the heads would rise for ever.
const COPIES: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flaw {
    ReadWithoutSettling,
    ConflictWithoutSettling,
    /// A conflict is settled only after a timeout.
    DuplicatesIgnored,
    LaneChangeInDoubt,
    /// Any move of the head is taken to be another handle's.
    ReceiptsIgnored,
    /// Any move of the head after a timeout is taken to be the write's own.
    MoveTakenAsOwn,
    ForgottenTakenAsNotApplied,
}

#[derive(Clone, Copy)]
struct Handles(Option<Flaw>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Told {
    Read,
    Written,
    Conflict,
    Indeterminate,
}

/// What became of a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Record {
    told: Option<Told>,
    applied: u8,
    /// It applied after a later call of its handle was answered.
    is_late: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Handle {
    /// How many calls have ended, which is the number of the one under way.
    ended: u8,
    call: Option<Call>,
    lane: u8,
    follows: u8,
    /// A copy of some write that follows this head may have landed, or may still land.
    is_unsettled: bool,
    /// That may be a copy of the call under way.
    is_in_doubt: bool,
    /// It sends an empty write before it goes on with the call.
    is_settling: bool,
    /// The call ends in a conflict, unless settling finds that a duplicate has applied.
    is_refused: bool,
    records: [Record; CALLS],
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct State {
    store: Store,
    handles: [Handle; 2],
    network: Vec<Write>,
    copies: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    Start(usize, Call),
    Answer(usize),
    AnswerAndDuplicate(usize),
    TimeOut(usize),
    GiveUp(usize),
    ChangeLane(usize),
    Land(Write),
}

impl Handle {
    fn end(&mut self, told: Told) {
        self.records[usize::from(self.ended)].told = Some(told);
        (self.call, self.is_in_doubt, self.is_settling) = (None, false, false);
        (self.ended, self.is_refused) = (self.ended + 1, false);
    }

    fn is_reading(&self) -> bool {
        self.call == Some(Call::Read) && !self.is_settling
    }
}

impl State {
    /// The write of the call under way.
    fn write_of(&self, at: usize) -> Write {
        let Handle { ended, call, lane, follows, .. } = self.handles[at];
        Write { handle: at as u8, lane, follows, change: call.map(|call| (ended, call)) }
    }

    fn request_of(&self, at: usize) -> Write {
        let write = self.write_of(at);
        if self.handles[at].is_settling { Write { change: None, ..write } } else { write }
    }

    fn land(&mut self, write: Write) -> Written {
        let written = self.store.write(write);
        if let (Written::Applied, Some((number, _))) = (written, write.change) {
            let records = &mut self.handles[usize::from(write.handle)].records;
            let (record, later) = records[number.into()..].split_first_mut().unwrap();
            record.applied += 1;
            record.is_late |=
                later.iter().any(|it| it.told.is_some_and(|told| told != Told::Indeterminate));
        }
        written
    }

    fn records(&self) -> impl Iterator<Item = &Record> {
        self.handles.iter().flat_map(|handle| &handle.records)
    }
}

impl Handles {
    fn has(&self, flaw: Flaw) -> bool {
        self.0 == Some(flaw)
    }

    fn answer(&self, state: &mut State, at: usize) {
        let (write, request) = (state.write_of(at), state.request_of(at));
        let written = state.land(request);
        let handle = &mut state.handles[at];
        if written == Written::Conflict {
            handle.is_refused = !handle.is_unsettled;
            handle.is_unsettled |= !self.has(Flaw::DuplicatesIgnored);
            handle.is_settling = handle.is_unsettled && !self.has(Flaw::ConflictWithoutSettling);
            if !handle.is_settling {
                handle.end(Told::Conflict);
            }
            return;
        }
        let head = state.store.heads[usize::from(handle.lane)];
        (handle.follows, handle.is_unsettled, handle.is_settling) = (head.version, false, false);
        let was_in_doubt = std::mem::take(&mut handle.is_in_doubt);
        let fate = match (self.0, head.fate(write)) {
            _ if handle.is_reading() => return,
            (Some(Flaw::ReceiptsIgnored), _) if written == Written::Moved => Fate::NotApplied,
            (Some(Flaw::MoveTakenAsOwn), _) if was_in_doubt => Fate::Applied,
            (Some(Flaw::ForgottenTakenAsNotApplied), Fate::Forgotten) => Fate::NotApplied,
            (_, fate) => fate,
        };
        match fate {
            Fate::Applied => handle.end(Told::Written),
            _ if handle.is_refused => handle.end(Told::Conflict),
            Fate::Forgotten if was_in_doubt => handle.end(Told::Indeterminate),
            Fate::Forgotten | Fate::NotApplied => {}
        }
    }
}

impl Model for Handles {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        let start = |(has_key, is_crowded)| State {
            store: Store { has_key, is_crowded, ..Store::default() },
            ..State::default()
        };
        [(false, false), (true, false), (false, true), (true, true)].map(start).into()
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        for (at, handle) in state.handles.iter().enumerate() {
            if handle.call.is_none() {
                if usize::from(handle.ended) < CALLS {
                    actions
                        .extend([Call::Create, Call::Delete].map(|call| Action::Start(at, call)));
                    // Only a read after a write in doubt can be contradicted.
                    actions.extend(handle.is_unsettled.then_some(Action::Start(at, Call::Read)));
                }
                continue;
            }
            actions.push(Action::Answer(at));
            if at == 0 && !handle.is_reading() {
                actions.push(Action::GiveUp(at));
                if state.copies < COPIES {
                    actions.push(Action::TimeOut(at));
                    actions.extend(
                        (!state.store.is_crowded).then_some(Action::AnswerAndDuplicate(at)),
                    );
                }
            }
            if handle.lane == 0 && (!handle.is_unsettled || self.has(Flaw::LaneChangeInDoubt)) {
                actions.push(Action::ChangeLane(at));
            }
        }
        actions.extend(state.network.iter().copied().map(Action::Land));
    }

    fn next_state(&self, state: &State, action: Action) -> Option<State> {
        let mut next = state.clone();
        match action {
            Action::Start(at, call) => {
                let handle = &mut next.handles[at];
                handle.call = Some(call);
                handle.is_settling = call == Call::Read && !self.has(Flaw::ReadWithoutSettling);
            }
            Action::Answer(at) if state.handles[at].is_reading() => {
                next.handles[at].end(Told::Read)
            }
            Action::Answer(at) => self.answer(&mut next, at),
            Action::AnswerAndDuplicate(at) => {
                post(&mut next.network, state.request_of(at));
                next.copies += 1;
                self.answer(&mut next, at);
            }
            Action::TimeOut(at) => {
                post(&mut next.network, state.request_of(at));
                next.copies += 1;
                let handle = &mut next.handles[at];
                handle.is_unsettled = true;
                handle.is_in_doubt |= !handle.is_settling;
            }
            Action::GiveUp(at) => next.handles[at].end(Told::Indeterminate),
            Action::ChangeLane(at) => (next.handles[at].lane, next.handles[at].follows) = (1, 0),
            Action::Land(write) => _ = next.land(write),
        }
        // Heads only rise, so the others can do nothing any more.
        let store = next.store;
        next.network.retain(|write| store.is_current(*write));
        (next != *state).then_some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        type Check = Property<Handles>;
        vec![
            Check::always(ONCE, |_, state| state.records().all(|record| record.applied <= 1)),
            Check::always(ACKNOWLEDGED, |_, state| {
                state.records().all(|it| it.told != Some(Told::Written) || it.applied > 0)
            }),
            Check::always(REFUSED, |_, state| {
                state.records().all(|it| it.told != Some(Told::Conflict) || it.applied == 0)
            }),
            Check::always(SETTLED, |_, state| state.records().all(|record| !record.is_late)),
            Check::sometimes("all writes are acknowledged, in different lanes", |_, state| {
                state.records().all(|record| record.told == Some(Told::Written))
                    && state.store.heads.iter().all(|head| head.version > 0)
            }),
            Check::sometimes("both handles write in one lane", |_, state| {
                usize::from(state.store.heads[1].version) == 2 * CALLS
            }),
            Check::sometimes("a write in doubt applies, and a read follows", |_, state| {
                let [write, read] = state.handles[0].records;
                (write.told, write.applied, read.told)
                    == (Some(Told::Indeterminate), 1, Some(Told::Read))
            }),
            Check::sometimes("a write in doubt is stopped, and a read follows", |_, state| {
                let [write, read] = state.handles[0].records;
                (write.told, write.applied, read.told)
                    == (Some(Told::Indeterminate), 0, Some(Told::Read))
            }),
            Check::sometimes("a write applies while its conflict is being settled", |_, state| {
                let handle = &state.handles[0];
                handle.is_settling && handle.ended == 0 && handle.records[0].applied == 1
            }),
            Check::sometimes("a conflict is reported", |_, state| {
                state.records().any(|record| record.told == Some(Told::Conflict))
            }),
            Check::sometimes("the receipt of a write in doubt is forgotten", |_, state| {
                let handle = &state.handles[0];
                let head = state.store.heads[usize::from(handle.lane)];
                handle.is_in_doubt && head.fate(state.write_of(0)) == Fate::Forgotten
            }),
        ]
    }
}
