//! Two processes under one fence and a successor run the same SQL step, under READ COMMITTED.
//!
//! Each finds no record of the step, books a row in a transaction, checks that the record is still
//! absent, writes it and commits. A check sees only what is committed. The second process may run
//! the step as an ordinary one instead: its effect follows the commit of its intent, under the same
//! check. A process may freeze or roll back at any point.

use stateright::{Model, Property};

use crate::search::{counterexample, verify};

const ONCE: &str = "the step takes effect at most once";
const CLAIM_PASSES: &str = "a frozen transaction never blocks the successor's claim";
const SHUT_OUT: &str = "nothing commits under the old fence after the claim";
const SUCCESSOR: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flaw {
    AbsenceCheckedWithoutLock,
    /// The check takes turns by locking the mark's row, which a claim must update.
    MarkRowAsLock,
    ClaimLeavesTransactionsOpen,
}

#[derive(Clone, Copy)]
struct SqlSteps(Option<Flaw>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Phase {
    #[default]
    Idle,
    FoundNoRecord,
    /// Its transaction has passed the fence, and has done the work.
    Begun,
    Checked,
    /// It holds the lock on the record's row.
    Recorded,
    Committed,
    Replayed,
    Conflicted,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct State {
    phases: [Phase; 3],
    is_second_ordinary: bool,
    is_claimed: bool,
    has_late_commit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    Load(usize),
    Begin(usize),
    Check(usize),
    Record(usize),
    Commit(usize),
    RollBack(usize),
    Claim,
}

impl State {
    fn count(&self, phase: Phase) -> usize {
        self.phases.iter().filter(|other| **other == phase).count()
    }

    fn is_past_check(&self, process: usize) -> bool {
        matches!(self.phases[process], Phase::Checked | Phase::Recorded)
    }

    fn is_open(&self, process: usize) -> bool {
        self.phases[process] == Phase::Begun || self.is_past_check(process)
    }

    /// An ordinary write is one statement, which holds the mark's row and cannot freeze half way.
    fn is_statement(&self, process: usize) -> bool {
        process == 1 && self.is_second_ordinary
    }

    fn passes_fence(&self, process: usize) -> bool {
        self.is_claimed == (process == SUCCESSOR)
    }
}

impl SqlSteps {
    fn has(&self, flaw: Flaw) -> bool {
        self.0 == Some(flaw)
    }

    fn may_check(&self, state: &State) -> bool {
        self.has(Flaw::AbsenceCheckedWithoutLock) || !(0..3).any(|other| state.is_past_check(other))
    }

    fn is_mark_held_by_transaction(&self, state: &State) -> bool {
        self.has(Flaw::MarkRowAsLock)
            && (0..SUCCESSOR).any(|it| state.is_past_check(it) && !state.is_statement(it))
    }
}

impl Model for SqlSteps {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        [false, true]
            .map(|is_second_ordinary| State { is_second_ordinary, ..State::default() })
            .into()
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        for (at, phase) in state.phases.into_iter().enumerate() {
            actions.extend(match phase {
                Phase::Idle if state.passes_fence(at) => Some(Action::Load(at)),
                Phase::FoundNoRecord if state.passes_fence(at) => Some(Action::Begin(at)),
                Phase::Begun if self.may_check(state) => Some(Action::Check(at)),
                Phase::Checked if state.count(Phase::Recorded) == 0 => Some(Action::Record(at)),
                Phase::Recorded => Some(Action::Commit(at)),
                _ => None,
            });
            actions.extend(state.is_open(at).then_some(Action::RollBack(at)));
        }
        let is_in_statement = state.is_statement(1) && state.is_open(1);
        if !(state.is_claimed || is_in_statement || self.is_mark_held_by_transaction(state)) {
            actions.push(Action::Claim);
        }
    }

    fn next_state(&self, state: &State, action: Action) -> Option<State> {
        let (mut next, is_recorded) = (state.clone(), state.count(Phase::Committed) > 0);
        match action {
            Action::Load(at) if is_recorded => next.phases[at] = Phase::Replayed,
            Action::Load(at) => next.phases[at] = Phase::FoundNoRecord,
            Action::Begin(at) => next.phases[at] = Phase::Begun,
            Action::Check(at) if is_recorded => next.phases[at] = Phase::Conflicted,
            Action::Check(at) => next.phases[at] = Phase::Checked,
            Action::Record(at) => next.phases[at] = Phase::Recorded,
            Action::Commit(at) => {
                next.phases[at] = Phase::Committed;
                next.has_late_commit |= !state.passes_fence(at);
            }
            Action::RollBack(at) => next.phases[at] = Phase::Idle,
            Action::Claim => {
                next.is_claimed = true;
                for at in 0..SUCCESSOR {
                    if state.is_open(at) && !self.has(Flaw::ClaimLeavesTransactionsOpen) {
                        next.phases[at] = Phase::Idle;
                    }
                }
            }
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        type Check = Property<SqlSteps>;
        vec![
            Check::always(ONCE, |_, state| state.count(Phase::Committed) <= 1),
            Check::always(SHUT_OUT, |_, state| !state.has_late_commit),
            Check::always(CLAIM_PASSES, |model, state| {
                let mut actions = Vec::new();
                model.actions(state, &mut actions);
                let is_in_statement = state.is_statement(1) && state.is_open(1);
                state.is_claimed || is_in_statement || actions.contains(&Action::Claim)
            }),
            Check::sometimes("one commits, one conflicts and the successor replays", |_, state| {
                state.phases == [Phase::Committed, Phase::Conflicted, Phase::Replayed]
            }),
            Check::sometimes("one waits for the other's record", |_, state| {
                state.phases[..SUCCESSOR] == [Phase::Begun, Phase::Recorded]
            }),
            Check::sometimes("the successor commits", |_, state| {
                state.phases[SUCCESSOR] == Phase::Committed
            }),
        ]
    }
}

#[test]
fn a_sql_step_commits_once_and_blocks_no_claim() {
    verify(SqlSteps(None));
}

#[test]
fn checking_absence_without_a_lock_commits_twice_under_one_fence() {
    let run = counterexample(SqlSteps(Some(Flaw::AbsenceCheckedWithoutLock)), ONCE);
    assert!(!run.contains(&Action::Claim));
}

#[test]
fn locking_the_mark_instead_lets_a_frozen_holder_block_the_claim() {
    counterexample(SqlSteps(Some(Flaw::MarkRowAsLock)), CLAIM_PASSES);
}

#[test]
fn a_claim_that_leaves_transactions_open_lets_the_old_holder_commit() {
    counterexample(SqlSteps(Some(Flaw::ClaimLeavesTransactionsOpen)), SHUT_OUT);
}
