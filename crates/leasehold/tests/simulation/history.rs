//! What callers were told about one name's keys, and the specification that must explain it.
//!
//! Porcupine looks for an order of the calls, each at one instant between its start and its end, in
//! which [`Specification`] gives the same answers. A call that failed for certain is left out, so any
//! trace of it has no explanation.

use std::collections::BTreeMap;
use std::time::Duration;

use porcupine_rs::{CheckResult, Model, Operation, check_operations_timeout};

pub const KEYS: [&str; 3] = ["a", "b", "c"];
const SEARCH_TIMEOUT: Duration = Duration::from_secs(60);

/// An index into [`KEYS`].
pub type Key = usize;
/// No two writes put the same number, so it also stands for the value's version. `None` is absent.
pub type Content = Option<u64>;
/// Counts starts and ends of calls, since many share an instant of the paused clock.
pub type Tick = i64;

#[derive(Clone, Debug, Default)]
pub struct Edit {
    pub requires: Vec<(Key, Content)>,
    pub changes: Vec<(Key, Content)>,
}

#[derive(Clone, Debug)]
pub enum Event {
    Claimed,
    Read(Key, Content),
    Listed(Vec<Key>),
    Wrote(Edit),
    Conflicted(Edit),
    /// The write was `Indeterminate`, or its future was dropped.
    InDoubt(Edit),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub token: u64,
    /// Clones of a handle share this.
    pub handle: u64,
    pub started: Tick,
    pub ended: Tick,
    pub event: Event,
}

impl Call {
    /// Whether the write `doubt` must take effect before this call or never.
    fn settles(&self, doubt: &Call) -> bool {
        match self.event {
            Event::InDoubt(_) => false,
            Event::Claimed => self.token > doubt.token,
            _ => self.handle == doubt.handle && self.started > doubt.ended,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct State {
    token: u64,
    contents: [Content; KEYS.len()],
    /// For each handle under `token`, the latest start of a call that has been answered.
    answered: BTreeMap<u64, Tick>,
}

impl State {
    fn allows(&self, edit: &Edit) -> bool {
        edit.requires.iter().all(|(key, content)| self.contents[*key] == *content)
    }

    fn apply(&mut self, edit: &Edit) {
        for (key, content) in &edit.changes {
            self.contents[*key] = *content;
        }
    }

    fn is_settled(&self, doubt: &Call) -> bool {
        self.token != doubt.token || self.answered.get(&doubt.handle) > Some(&doubt.ended)
    }
}

/// One map, which serves only the latest claim's token.
#[derive(Clone, Debug)]
struct Specification;

impl Model for Specification {
    type State = State;
    type Op = Call;
    type Metadata = ();

    fn init() -> State {
        State::default()
    }

    fn step(state: &State, call: &Call) -> (bool, State) {
        let mut next = state.clone();
        let is_right = match &call.event {
            Event::Claimed => {
                (next.token, next.answered) = (call.token, BTreeMap::new());
                return (call.token > state.token, next);
            }
            // One that never took effect is explained by a place after the call that settled it.
            Event::InDoubt(edit) => {
                if !state.is_settled(call) && state.allows(edit) {
                    next.apply(edit);
                }
                return (true, next);
            }
            Event::Read(key, content) => state.contents[*key] == *content,
            Event::Listed(keys) => {
                (0..KEYS.len()).all(|key| keys.contains(&key) == state.contents[key].is_some())
            }
            Event::Wrote(edit) => {
                next.apply(edit);
                state.allows(edit)
            }
            Event::Conflicted(edit) => !state.allows(edit),
        };
        let answered = next.answered.entry(call.handle).or_default();
        *answered = call.started.max(*answered);
        (is_right && call.token == state.token, next)
    }
}

fn is_linearizable(calls: &[Call]) -> bool {
    let operation = |call: &Call| {
        let return_time = match call.event {
            // A later place changes nothing, and would only widen the search.
            Event::InDoubt(_) => {
                let settling = calls.iter().filter(|other| other.settles(call));
                settling.map(|other| other.ended.max(call.ended) + 1).min().unwrap_or(Tick::MAX)
            }
            _ => call.ended,
        };
        let (call_time, op) = (call.started, call.clone());
        Operation::<Specification> { client_id: None, call_time, return_time, op, metadata: None }
    };
    let operations = Vec::from_iter(calls.iter().map(operation));
    let verdict = check_operations_timeout(&operations, SEARCH_TIMEOUT);
    assert_ne!(verdict, CheckResult::Unknown, "no verdict on {} calls", calls.len());
    verdict == CheckResult::Ok
}

/// The first answer that nothing explains, if there is one.
pub fn first_unexplained(calls: &[Call]) -> Option<&Call> {
    if is_linearizable(calls) {
        return None;
    }
    let mut by_end = Vec::from_iter(calls);
    by_end.sort_by_key(|call| call.ended);
    let explained = by_end.partition_point(|last| is_linearizable(&as_of(calls, last.ended)));
    Some(by_end[explained.min(calls.len() - 1)])
}

/// The history up to `now`, when the writes that are under way are still in doubt.
fn as_of(calls: &[Call], now: Tick) -> Vec<Call> {
    let known = |call: &Call| match &call.event {
        _ if call.ended <= now => Some(call.clone()),
        Event::Wrote(edit) | Event::InDoubt(edit) if call.started < now => {
            Some(Call { event: Event::InDoubt(edit.clone()), ..call.clone() })
        }
        _ => None,
    };
    calls.iter().filter_map(known).collect()
}

mod tests {
    use super::Event::{Claimed, Conflicted, InDoubt, Listed, Read, Wrote};
    use super::*;

    fn put(number: u64) -> Edit {
        Edit { requires: vec![], changes: vec![(0, Some(number))] }
    }

    fn create(number: u64) -> Edit {
        Edit { requires: vec![(0, None)], ..put(number) }
    }

    /// Judges calls made one after another, after a claim of token 1. Each has a token and a handle.
    fn explains<const N: usize>(events: [(u64, u64, Event); N]) -> bool {
        let events = (0..).step_by(10).zip([(1, 0, Claimed)].into_iter().chain(events));
        let calls = Vec::from_iter(events.map(|(started, (token, handle, event))| Call {
            token,
            handle,
            started,
            ended: started + 5,
            event,
        }));
        first_unexplained(&calls).is_none()
    }

    #[test]
    fn a_write_in_doubt_may_land_late_until_its_own_handle_gets_an_answer() {
        let lands_after =
            |call| explains([(1, 0, InDoubt(put(7))), call, (1, 1, Read(0, Some(7)))]);
        assert!(lands_after((1, 1, Read(0, None))));
        assert!(lands_after((1, 1, Wrote(put(8)))));
        assert!(lands_after((1, 0, Read(0, Some(7)))));
        assert!(!lands_after((1, 0, Read(0, None))));
        assert!(!lands_after((1, 0, Listed(vec![]))));
        assert!(!lands_after((1, 0, Wrote(put(8)))));
        assert!(explains([(1, 0, InDoubt(put(7))), (1, 0, Read(0, None))]));
    }

    #[test]
    fn a_claim_shuts_out_earlier_tokens_and_their_writes_in_doubt() {
        let (doubt, claim) = ((1, 0, InDoubt(put(7))), (2, 1, Claimed));
        assert!(explains([doubt.clone(), claim.clone(), (2, 1, Read(0, Some(7)))]));
        assert!(!explains([doubt, claim.clone(), (2, 1, Read(0, None)), (2, 1, Read(0, Some(7)))]));
        assert!(!explains([claim, (1, 0, Wrote(put(7)))]));
    }

    #[test]
    fn a_write_applies_once_and_only_if_its_conditions_hold() {
        let (seen, overwritten) = ((1, 1, Read(0, Some(7))), (1, 1, Wrote(put(8))));
        assert!(!explains([(1, 0, InDoubt(put(7))), seen.clone(), overwritten, seen.clone()]));
        assert!(explains([(1, 0, Wrote(create(7))), (1, 1, Conflicted(create(8))), seen.clone()]));
        assert!(!explains([(1, 0, Wrote(create(7))), (1, 1, Wrote(create(8)))]));
        assert!(!explains([(1, 0, Conflicted(create(7)))]));
        assert!(!explains([seen]));
    }
}
