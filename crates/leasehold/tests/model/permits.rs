//! Clients that want a permit, with different numbers of permits, beside one that wants the plain lock.
//!
//! A permit is two leases: a membership, which is a reader of the name, and a slot. Either can run
//! out at any time. The holder's deadline never comes after the backend's, so the worst case is that
//! both learn of it at once.

use stateright::{Model, Property};

use crate::search::{counterexample, verify};

const VISIBLE: &str = "whoever works under a permit is a member, which status and revoke need";
const EXCLUSIVE: &str = "nobody works under a permit beside the plain lock";
const WITHIN_NUMBER: &str = "no more work at once than any of them allows";
/// The number of permits that each client asks for.
const PERMITS: [u8; 4] = [2, 2, 2, 1];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flaw {
    MembershipUnwatchedAfterGrant,
    SlotUnwatched,
    NumbersNotCompared,
}

#[derive(Clone, Copy)]
struct Permits(Option<Flaw>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Phase {
    #[default]
    Idle,
    Joined,
    /// It has found no earlier member with another number.
    Agreed,
    /// It believes that it holds a permit.
    Working,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct State {
    phases: [Phase; PERMITS.len()],
    /// In the order of their tokens.
    members: Vec<usize>,
    slots: [Option<usize>; 2],
    is_locked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    Join(usize),
    Agree(usize),
    TakeSlot(usize, usize),
    /// It stops, and leaves its leases to end one by one, by release or expiry.
    Stop(usize),
    EndMembership(usize),
    EndSlot(usize),
    Lock,
    Unlock,
}

impl State {
    fn workers(&self) -> impl Iterator<Item = usize> {
        (0..PERMITS.len()).filter(|client| self.phases[*client] == Phase::Working)
    }

    fn has_lease(&self, client: usize) -> bool {
        self.members.contains(&client) || self.slots.contains(&Some(client))
    }
}

impl Permits {
    fn has(&self, flaw: Flaw) -> bool {
        self.0 == Some(flaw)
    }

    fn may_agree(&self, state: &State, client: usize) -> bool {
        let mut earlier = state.members.iter().take_while(|member| **member != client);
        self.has(Flaw::NumbersNotCompared) || earlier.all(|it| PERMITS[*it] == PERMITS[client])
    }
}

impl Model for Permits {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        vec![State::default()]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        for (client, phase) in state.phases.into_iter().enumerate() {
            match phase {
                Phase::Idle if state.is_locked || state.has_lease(client) => {}
                Phase::Idle => actions.push(Action::Join(client)),
                Phase::Joined if self.may_agree(state, client) => {
                    actions.push(Action::Agree(client))
                }
                Phase::Joined => {}
                Phase::Agreed => {
                    let slots = 0..usize::from(PERMITS[client]);
                    let free = slots.filter(|slot| state.slots[*slot].is_none());
                    actions.extend(free.map(|slot| Action::TakeSlot(client, slot)));
                }
                Phase::Working => actions.push(Action::Stop(client)),
            }
        }
        actions.extend(state.members.iter().copied().map(Action::EndMembership));
        actions.extend((0..state.slots.len()).map(Action::EndSlot));
        if state.members.is_empty() {
            actions.push(if state.is_locked { Action::Unlock } else { Action::Lock });
        }
    }

    fn next_state(&self, state: &State, action: Action) -> Option<State> {
        let mut next = state.clone();
        match action {
            Action::Join(client) => {
                next.members.push(client);
                next.phases[client] = Phase::Joined;
            }
            Action::Agree(client) => next.phases[client] = Phase::Agreed,
            Action::TakeSlot(client, slot) => {
                (next.slots[slot], next.phases[client]) = (Some(client), Phase::Working);
            }
            Action::Stop(client) => next.phases[client] = Phase::Idle,
            Action::EndMembership(client) => {
                next.members.retain(|member| *member != client);
                let is_granted = state.phases[client] == Phase::Working;
                if !(is_granted && self.has(Flaw::MembershipUnwatchedAfterGrant)) {
                    next.phases[client] = Phase::Idle;
                }
            }
            Action::EndSlot(slot) => {
                let client = next.slots[slot].take()?;
                if !self.has(Flaw::SlotUnwatched) {
                    next.phases[client] = Phase::Idle;
                }
            }
            Action::Lock | Action::Unlock => next.is_locked = action == Action::Lock,
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        type Check = Property<Permits>;
        vec![
            Check::always(VISIBLE, |_, state| {
                state.workers().all(|client| state.members.contains(&client))
            }),
            Check::always(EXCLUSIVE, |_, state| !state.is_locked || state.workers().count() == 0),
            Check::always(WITHIN_NUMBER, |_, state| {
                state.workers().all(|client| state.workers().count() <= PERMITS[client].into())
            }),
            Check::sometimes("two work while a third waits", |_, state| {
                state.workers().count() == 2 && state.phases.contains(&Phase::Agreed)
            }),
            Check::sometimes("the client with the other number works", |_, state| {
                state.workers().any(|client| PERMITS[client] == 1)
            }),
            Check::sometimes("the plain lock is taken while a slot is left over", |_, state| {
                state.is_locked && state.slots.iter().any(Option::is_some)
            }),
        ]
    }
}

#[test]
fn a_permit_ends_with_either_of_its_leases() {
    verify(Permits(None));
}

#[test]
fn a_permit_that_outlives_its_membership_is_unseen_and_runs_beside_the_plain_lock() {
    for property in [VISIBLE, EXCLUSIVE, WITHIN_NUMBER] {
        let run = counterexample(Permits(Some(Flaw::MembershipUnwatchedAfterGrant)), property);
        assert!(run.iter().any(|action| matches!(action, Action::EndMembership(_))));
    }
}

#[test]
fn a_permit_that_outlives_its_slot_exceeds_the_number() {
    let run = counterexample(Permits(Some(Flaw::SlotUnwatched)), WITHIN_NUMBER);
    assert!(run.iter().any(|action| matches!(action, Action::EndSlot(_))));
}

#[test]
fn members_that_do_not_compare_numbers_exceed_the_lower() {
    counterexample(Permits(Some(Flaw::NumbersNotCompared)), WITHIN_NUMBER);
}
