//! A pruner that does not claim, beside holders whose claims and writes land late, often or never.
//!
//! The pruner reads the mark, looks at the name, and sends a removal, which may also land late and
//! often. Its lease is left out, since it may have run out at any point.

use leasehold::adapter::Mark;
use stateright::{Model, Property};

use crate::fences::Grant;
use crate::search::{counterexample, post, verify};

const NOTHING_LOST: &str = "only an empty name or an ended task without open steps is removed";
const SHUT_OUT: &str = "a holder that was overtaken or removed never passes again";
const HOLDERS: [(Grant, bool); 3] = [
    (Grant { token: 1, owner: 0 }, false),
    (Grant { token: 2, owner: 1 }, true),
    (Grant { token: 3, owner: 2 }, false),
];
const PRUNES: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flaw {
    MarkMayChange,
    NeedNotBeEmpty,
    NoFloor,
    FloorIgnoresReaders,
    LookBeforeMark,
    /// An intent does not require the task's record to be unchanged.
    IntentAfterEnd,
}

#[derive(Clone, Copy)]
struct Pruning(Option<Flaw>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Content {
    #[default]
    Empty,
    /// A plain lock's keys.
    Keys,
    Task,
    /// An ended task with no open step.
    Ended,
    EndedWithOpenStep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Removal {
    /// Tokens are not repeated here, so the writer's and the reader's tell marks apart.
    tokens: (u64, u64),
    only_if_empty: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct State {
    mark: Option<Mark>,
    prune_floor: u64,
    content: Content,
    /// What the pruner has read so far.
    seen: (Option<Mark>, Option<Content>),
    prunes: u8,
    network: Vec<Removal>,
    /// For each holder, whether it has ever passed, and whether it was refused after that.
    has_passed: [bool; HOLDERS.len()],
    is_shut_out: [bool; HOLDERS.len()],
    has_lost_data: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    Claim(usize),
    Write(usize, Content),
    ReadMark,
    Look,
    Send,
    Remove(Removal),
}

fn tokens(mark: Mark) -> (u64, u64) {
    (mark.writer, mark.reader)
}

fn fence(holder: usize) -> &'static leasehold::Fence {
    let (grant, is_reader) = HOLDERS[holder];
    if is_reader { grant.reader() } else { grant.writer() }
}

impl State {
    fn mark(&self) -> Mark {
        self.mark.unwrap_or(Mark::floor(self.prune_floor))
    }

    fn passes(&self, holder: usize) -> bool {
        self.mark().admit(fence(holder)).is_ok()
    }
}

impl Pruning {
    fn has(&self, flaw: Flaw) -> bool {
        self.0 == Some(flaw)
    }

    /// What a writer can make of `content`.
    fn successors(&self, content: Content) -> &'static [Content] {
        match content {
            Content::Empty => &[Content::Keys, Content::Task],
            Content::Keys => &[Content::Empty],
            Content::Task => &[Content::Ended, Content::EndedWithOpenStep],
            Content::EndedWithOpenStep => &[Content::Ended],
            Content::Ended if self.has(Flaw::IntentAfterEnd) => &[Content::EndedWithOpenStep],
            Content::Ended => &[],
        }
    }

    fn remove(&self, state: &mut State, removal: Removal) -> Option<()> {
        let mark = state.mark?;
        let has_changed = tokens(mark) != removal.tokens && !self.has(Flaw::MarkMayChange);
        let must_be_empty = removal.only_if_empty && !self.has(Flaw::NeedNotBeEmpty);
        if has_changed || (must_be_empty && state.content != Content::Empty) {
            return None;
        }
        state.has_lost_data |= !matches!(state.content, Content::Empty | Content::Ended);
        (state.mark, state.content) = (None, Content::Empty);
        state.prune_floor = state.prune_floor.max(match self.0 {
            Some(Flaw::NoFloor) => 0,
            Some(Flaw::FloorIgnoresReaders) => mark.writer,
            _ => mark.highest(),
        });
        Some(())
    }
}

impl Model for Pruning {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        vec![State::default()]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        for (at, (_, is_reader)) in HOLDERS.into_iter().enumerate() {
            actions.push(Action::Claim(at));
            if !is_reader && state.passes(at) {
                let contents = self.successors(state.content).iter();
                actions.extend(contents.map(|content| Action::Write(at, *content)));
            }
        }
        actions.extend(match state.seen {
            _ if state.prunes == PRUNES => None,
            (None, None) if self.has(Flaw::LookBeforeMark) => Some(Action::Look),
            (None, _) => Some(Action::ReadMark),
            (Some(_), None) => Some(Action::Look),
            (Some(_), Some(_)) => Some(Action::Send),
        });
        actions.extend(state.network.iter().copied().map(Action::Remove));
    }

    fn next_state(&self, state: &State, action: Action) -> Option<State> {
        let mut next = state.clone();
        match action {
            Action::Claim(at) => next.mark = Some(state.mark().claim(fence(at)).ok()?),
            Action::Write(_, content) => next.content = content,
            Action::ReadMark => next.seen.0 = Some(state.mark?),
            Action::Look if matches!(state.content, Content::Empty | Content::Ended) => {
                next.seen.1 = Some(state.content);
            }
            Action::Look => next.seen = (None, None),
            Action::Send => {
                let (mark, content) = std::mem::take(&mut next.seen);
                let only_if_empty = content? == Content::Empty;
                post(&mut next.network, Removal { tokens: tokens(mark?), only_if_empty });
                next.prunes += 1;
            }
            Action::Remove(removal) => self.remove(&mut next, removal)?,
        }
        for at in 0..HOLDERS.len() {
            let passes = next.passes(at);
            next.is_shut_out[at] |= next.has_passed[at] && !passes;
            next.has_passed[at] |= passes;
        }
        (next != *state).then_some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        type Check = Property<Pruning>;
        vec![
            Check::always(NOTHING_LOST, |_, state| !state.has_lost_data),
            Check::always(SHUT_OUT, |_, state| {
                (0..HOLDERS.len()).all(|at| !(state.is_shut_out[at] && state.passes(at)))
            }),
            Check::sometimes("an ended task is removed, and the name is used again", |_, state| {
                let ended = Removal { tokens: (1, 0), only_if_empty: false };
                state.prune_floor == 1 && state.network == [ended] && state.content == Content::Task
            }),
            Check::sometimes("a reader's mark is removed", |_, state| state.prune_floor == 2),
            Check::sometimes("a key is put just before a removal", |_, state| {
                let is_due = |removal: &Removal| state.mark.map(tokens) == Some(removal.tokens);
                state.content == Content::Keys && state.network.iter().any(is_due)
            }),
        ]
    }
}

#[test]
fn pruning_without_a_claim_loses_nothing_and_readmits_nobody() {
    verify(Pruning(None));
}

#[test]
fn removing_whatever_the_mark_loses_the_data_of_a_later_holder() {
    let run = counterexample(Pruning(Some(Flaw::MarkMayChange)), NOTHING_LOST);
    assert_eq!(run.iter().filter(|action| matches!(action, Action::Claim(_))).count(), 2);
}

#[test]
fn removing_a_name_that_is_no_longer_empty_loses_a_key_of_its_last_holder() {
    let run = counterexample(Pruning(Some(Flaw::NeedNotBeEmpty)), NOTHING_LOST);
    assert_eq!(run.iter().filter(|action| matches!(action, Action::Claim(_))).count(), 1);
}

#[test]
fn looking_before_reading_the_mark_loses_the_data_of_a_later_holder() {
    counterexample(Pruning(Some(Flaw::LookBeforeMark)), NOTHING_LOST);
}

#[test]
fn an_intent_after_the_end_of_its_task_is_lost() {
    let run = counterexample(Pruning(Some(Flaw::IntentAfterEnd)), NOTHING_LOST);
    assert!(run.iter().any(|it| matches!(it, Action::Write(_, Content::EndedWithOpenStep))));
}

#[test]
fn a_floor_below_the_mark_readmits_old_holders() {
    for flaw in [Flaw::NoFloor, Flaw::FloorIgnoresReaders] {
        let run = counterexample(Pruning(Some(flaw)), SHUT_OUT);
        assert!(matches!(run[..], [.., Action::Remove(_), Action::Claim(_)]));
    }
}
