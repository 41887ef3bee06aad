//! Whether what the workers were told of each name is linearizable.
//!
//! Porcupine looks for an order of the calls, each at one instant between its start and its end, in
//! which one value behind one mark gives the same answers. Calls that failed for certain are left out.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use porcupine_rs::{CheckResult, Model, Operation, check_operations_timeout};

use crate::event::{Content, Event, Fate, Holder, Time};

const SEARCH_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug)]
enum Action {
    Claim,
    Read(Content),
    Write(u64),
    /// It took effect if its fence passed. One that never did is placed after the next claim.
    InDoubt(u64),
}

#[derive(Clone, Copy, Debug)]
struct Call {
    token: u64,
    is_reader: bool,
    action: Action,
}

/// The mark is that of the claims that were acknowledged. Others could only have refused more.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
struct State {
    writer: u64,
    reader: u64,
    value: Content,
}

#[derive(Clone, Debug)]
struct Specification;

impl Model for Specification {
    type State = State;
    type Op = Call;
    type Metadata = ();

    fn init() -> State {
        State::default()
    }

    fn step(&now: &State, &Call { token, is_reader, action }: &Call) -> (bool, State) {
        let passes = match is_reader {
            true => now.writer < token && token <= now.reader,
            false => now.writer == token && token > now.reader,
        };
        match action {
            Action::Claim if is_reader => {
                (token > now.writer, State { reader: token.max(now.reader), ..now })
            }
            Action::Claim => (token > now.writer.max(now.reader), State { writer: token, ..now }),
            Action::Read(found) => (passes && found == now.value, now),
            Action::InDoubt(_) if !passes => (true, now),
            Action::Write(id) | Action::InDoubt(id) => (passes, State { value: Some(id), ..now }),
        }
    }
}

/// How many calls there were, and the names for which no order was found. With `stale_reads`, a read
/// may show any moment since its holder's claim.
pub fn judge(events: &[Event], stale_reads: bool) -> (usize, Vec<String>) {
    let histories = histories(events, stale_reads);
    let calls = histories.values().map(Vec::len).sum();
    let unexplained = histories.into_iter().filter(|(name, calls)| {
        let verdict = check_operations_timeout(calls, SEARCH_TIMEOUT);
        assert_ne!(verdict, CheckResult::Unknown, "no verdict on {name:?}");
        verdict == CheckResult::Illegal
    });
    (calls, unexplained.map(|(name, _)| name.to_owned()).collect())
}

fn histories(events: &[Event], stale_reads: bool) -> BTreeMap<&str, Vec<Operation<Specification>>> {
    let ends: HashMap<_, _> = HashMap::from_iter(events.iter().filter_map(|event| match *event {
        Event::Wrote { id, fate, at } => Some((id, (fate, at))),
        _ => None,
    }));
    let mut histories = BTreeMap::<_, Vec<_>>::new();
    for event in events {
        let (holder, action, call_time, return_time) = match *event {
            Event::Claimed { ref holder, at } => (holder, Action::Claim, holder.began, at),
            Event::Read { ref holder, found, since, at } => {
                (holder, Action::Read(found), if stale_reads { holder.began } else { since }, at)
            }
            Event::Writing { ref holder, id, at, .. } => match ends.get(&id) {
                Some(&(Fate::Acknowledged, end)) => (holder, Action::Write(id), at, end),
                Some((Fate::Refused | Fate::NotApplied, _)) => continue,
                _ => (holder, Action::InDoubt(id), at, at.max(shut_out_at(events, holder)) + 1),
            },
            _ => continue,
        };
        let op = Call { token: holder.token, is_reader: holder.is_reader, action };
        let operation = Operation { client_id: None, call_time, return_time, op, metadata: None };
        histories.entry(&*holder.name).or_default().push(operation);
    }
    histories
}

/// A later place for a write in doubt would change nothing, and only widen the search.
fn shut_out_at(events: &[Event], writer: &Holder) -> Time {
    let later_claims = events.iter().filter_map(|event| match event {
        Event::Claimed { holder, at }
            if holder.token > writer.token && holder.name == writer.name =>
        {
            Some(*at)
        }
        _ => None,
    });
    later_claims.min().unwrap_or(Time::MAX - 1)
}

#[cfg(test)]
mod tests {
    use super::Action::{Claim, InDoubt, Read, Write};
    use super::*;

    /// Judges calls made one after another. Negative tokens are readers'.
    fn explains(calls: &[(i64, Action)]) -> bool {
        let events = (0..).step_by(10).zip(calls).flat_map(|(began, &(token, action))| {
            let (name, is_reader, at) = ("job".to_owned(), token < 0, began + 5);
            let holder = Holder { name, token: token.unsigned_abs(), is_reader, began };
            let writing =
                |id| Event::Writing { holder: holder.clone(), id, builds_on: None, at: began };
            match action {
                Claim => vec![Event::Claimed { holder, at }],
                Read(found) => vec![Event::Read { holder, found, since: began, at }],
                Write(id) => vec![writing(id), Event::Wrote { id, fate: Fate::Acknowledged, at }],
                InDoubt(id) => vec![writing(id)],
            }
        });
        judge(&Vec::from_iter(events), false).1.is_empty()
    }

    #[test]
    fn a_write_is_kept_and_one_in_doubt_lands_before_the_next_claim_or_never() {
        assert!(explains(&[(1, Claim), (1, Write(7)), (2, Claim), (2, Read(Some(7)))]));
        assert!(!explains(&[(1, Claim), (1, Write(7)), (2, Claim), (2, Read(None))]));
        for found in [None, Some(7)] {
            assert!(explains(&[(1, Claim), (1, InDoubt(7)), (2, Claim), (2, Read(found))]));
        }
        let late = [(1, Claim), (1, InDoubt(7)), (2, Claim), (2, Read(None)), (2, Read(Some(7)))];
        assert!(!explains(&late));
    }

    #[test]
    fn readers_share_and_a_claim_shuts_out_earlier_holders() {
        assert!(explains(&[(-3, Claim), (-2, Claim), (-2, Read(None)), (-3, Read(None))]));
        assert!(!explains(&[(-1, Claim), (2, Claim), (-1, Read(None))]));
        assert!(!explains(&[(1, Claim), (-2, Claim), (1, Write(7))]));
        assert!(!explains(&[(2, Claim), (1, Claim)]));
    }
}
