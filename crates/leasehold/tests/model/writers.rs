//! Holders that each add one update to a shared value, over a backend that promises nothing.
//!
//! Leases are left out: anybody may be granted the lock at any time, which covers every stall and
//! takeover. A request stays in the network for good, so it may land late, often or never.

use leasehold::Fence;
use leasehold::adapter::Mark;
use stateright::{Model, Property};

use crate::fences::{GRANTS, Grant};
use crate::search::{counterexample, post, verify};

const NOTHING_LOST: &str = "no acknowledged update is lost";
const HOLDERS: usize = 3;

/// A rule that is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flaw {
    ReadBeforeClaim,
    EqualTokens,
    NewTokenOldReads,
    PruneWithoutFloor,
}

#[derive(Clone, Copy)]
struct Writers(Option<Flaw>);

/// A set of holders' updates, one bit each.
type Updates = u8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Request {
    Claim(Grant),
    Write { grant: Grant, value: Updates },
    Prune(Grant),
    RaiseFloor(u8),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Holder {
    grant: Option<Grant>,
    read: Option<Updates>,
    awaits: Option<Request>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct State {
    counter: u8,
    grants: u8,
    mark: Option<Mark>,
    highest_pruned: u64,
    value: Updates,
    holders: [Holder; HOLDERS],
    network: Vec<Request>,
    /// Acknowledged, and not removed on purpose since.
    acknowledged: Updates,
    /// Those whose prune has applied. Only its first copy removes anything on purpose.
    pruners: u8,
    finished: Updates,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    /// Also how a holder starts over, at any point.
    Acquire(usize),
    Read(usize),
    Write(usize),
    Prune(usize),
    /// A copy lands and its sender gets the reply.
    Answer(usize),
    /// A copy lands and the reply is lost.
    Land(Request),
    RollBack,
}

impl State {
    fn mark(&self) -> Mark {
        self.mark.unwrap_or(Mark::floor(self.highest_pruned))
    }

    fn send(&mut self, holder: usize, request: Request) {
        self.holders[holder].awaits = Some(request);
        post(&mut self.network, request);
    }

    fn is_token_shared(&self) -> bool {
        matches!(self.holders.map(|holder| holder.grant), [Some(a), Some(b), ..] if a.token == b.token)
    }

    fn has_overtaken_write(&self) -> bool {
        let is_overtaken = |grant: Grant| u64::from(grant.token) < self.mark().writer;
        self.network
            .iter()
            .any(|sent| matches!(sent, Request::Write { grant, .. } if is_overtaken(*grant)))
    }
}

impl Writers {
    fn has(&self, flaw: Flaw) -> bool {
        self.0 == Some(flaw)
    }

    fn fence(&self, grant: Grant) -> &'static Fence {
        // With one owner for all, the mark cannot tell equal tokens apart.
        if self.has(Flaw::EqualTokens) { Grant { owner: 0, ..grant } } else { grant }.writer()
    }

    /// Applies `request` at its server, unless it is refused.
    fn land(&self, state: &mut State, request: Request) -> Option<()> {
        match request {
            Request::Claim(grant) => state.mark = Some(state.mark().claim(self.fence(grant)).ok()?),
            Request::Write { grant, value } => {
                state.mark().admit_write(self.fence(grant)).ok()?;
                state.value = value;
            }
            Request::Prune(grant) => {
                state.mark().admit_write(self.fence(grant)).ok()?;
                (state.mark, state.value) = (None, 0);
                if state.pruners & (1 << grant.owner) == 0 {
                    (state.acknowledged, state.pruners) = (0, state.pruners | (1 << grant.owner));
                }
                if !self.has(Flaw::PruneWithoutFloor) {
                    state.highest_pruned = state.highest_pruned.max(grant.token.into());
                }
            }
            Request::RaiseFloor(floor) => state.counter = state.counter.max(floor),
        }
        Some(())
    }

    fn acquire(&self, state: &mut State, holder: usize) {
        let grant = Grant { token: state.counter + 1, owner: state.grants };
        (state.counter, state.grants) = (grant.token, state.grants + 1);
        let read = state.holders[holder].read.filter(|_| self.has(Flaw::NewTokenOldReads));
        state.holders[holder] = Holder { grant: Some(grant), read, awaits: None };
        if !self.has(Flaw::ReadBeforeClaim) {
            state.send(holder, Request::Claim(grant));
        }
    }

    fn read(&self, state: &mut State, holder: usize) -> Option<()> {
        let grant = state.holders[holder].grant?;
        if self.has(Flaw::ReadBeforeClaim) {
            state.send(holder, Request::Claim(grant));
        } else {
            state.mark().admit(self.fence(grant)).ok()?;
        }
        state.holders[holder].read = Some(state.value);
        Some(())
    }

    fn answer(&self, state: &mut State, holder: usize) -> Option<()> {
        let request = state.holders[holder].awaits.take()?;
        match (request, self.land(state, request)) {
            (Request::Claim(_), Some(())) => return Some(()),
            (Request::Claim(_), None) => {
                let floor = state.mark().highest().try_into().unwrap();
                post(&mut state.network, Request::RaiseFloor(floor));
            }
            (Request::Write { .. }, Some(())) => {
                state.acknowledged |= 1 << holder;
                state.finished |= 1 << holder;
            }
            _ => {}
        }
        state.holders[holder] = Holder::default();
        Some(())
    }
}

impl Model for Writers {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        vec![State::default()]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        for (at, holder) in state.holders.iter().enumerate() {
            if state.grants < GRANTS && state.finished & (1 << at) == 0 {
                actions.push(Action::Acquire(at));
            }
            match holder {
                Holder { grant: None, .. } => {}
                Holder { awaits: Some(_), .. } => actions.push(Action::Answer(at)),
                Holder { read: None, .. } => actions.extend([Action::Read(at), Action::Prune(at)]),
                Holder { read: Some(_), .. } => actions.push(Action::Write(at)),
            }
        }
        actions.extend(state.network.iter().copied().map(Action::Land));
        // The other flaws must show even with a backend that never goes backwards.
        if state.counter > 0
            && state.grants < GRANTS
            && self.0.is_none_or(|flaw| flaw == Flaw::EqualTokens)
        {
            actions.push(Action::RollBack);
        }
    }

    fn next_state(&self, state: &State, action: Action) -> Option<State> {
        let mut next = state.clone();
        match action {
            Action::Acquire(at) => self.acquire(&mut next, at),
            Action::Read(at) => self.read(&mut next, at)?,
            Action::Write(at) => {
                let Holder { grant, read, .. } = state.holders[at];
                next.send(at, Request::Write { grant: grant?, value: read? | (1 << at) });
            }
            Action::Prune(at) => next.send(at, Request::Prune(state.holders[at].grant?)),
            Action::Answer(at) => self.answer(&mut next, at)?,
            Action::Land(request) => self.land(&mut next, request)?,
            Action::RollBack => next.counter -= 1,
        }
        (next != *state).then_some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        type Check = Property<Writers>;
        vec![
            Check::always(NOTHING_LOST, |_, state| state.acknowledged & !state.value == 0),
            Check::sometimes("every update is acknowledged", |_, state| {
                state.acknowledged.count_ones() as usize == HOLDERS
            }),
            Check::sometimes("a write is overtaken", |_, state| state.has_overtaken_write()),
            Check::sometimes("two holders share a token", |_, state| state.is_token_shared()),
            Check::sometimes("work resumes after a floor is sent", |_, state| {
                let floor = |sent: &Request| matches!(sent, Request::RaiseFloor(_));
                state.acknowledged != 0 && state.network.iter().any(floor)
            }),
            Check::sometimes("work resumes after pruning", |_, state| {
                state.highest_pruned > 0 && state.acknowledged != 0
            }),
        ]
    }
}

#[test]
fn no_interleaving_loses_an_acknowledged_update() {
    verify(Writers(None));
}

#[test]
fn reading_before_the_claim_loses_an_update() {
    let run = counterexample(Writers(Some(Flaw::ReadBeforeClaim)), NOTHING_LOST);
    assert_eq!(run.iter().filter(|action| matches!(action, Action::Read(_))).count(), 2);
}

#[test]
fn allowing_equal_tokens_loses_an_update() {
    assert!(
        counterexample(Writers(Some(Flaw::EqualTokens)), NOTHING_LOST).contains(&Action::RollBack)
    );
}

#[test]
fn a_new_token_with_old_reads_loses_an_update() {
    let run = counterexample(Writers(Some(Flaw::NewTokenOldReads)), NOTHING_LOST);
    assert_eq!(run.iter().filter(|action| matches!(action, Action::Acquire(_))).count(), 3);
}

#[test]
fn pruning_without_a_floor_loses_an_update() {
    let run = counterexample(Writers(Some(Flaw::PruneWithoutFloor)), NOTHING_LOST);
    assert!(run.iter().any(|action| matches!(action, Action::Prune(_))));
    assert!(run.iter().any(|action| matches!(action, Action::Land(Request::Claim(_)))));
}
