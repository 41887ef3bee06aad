//! An exhaustive check of the fence rules, and of the need for each.

#![cfg(test)]

mod protocol;

use protocol::{Action, Flaw, NOTHING_LOST, Protocol, Request};
use stateright::{Checker, Model};

/// A shortest run that loses an acknowledged update.
fn counterexample(flaw: Flaw) -> Vec<Action> {
    let checker = Protocol(Some(flaw)).checker().spawn_bfs().join();
    let actions = checker.assert_any_discovery(NOTHING_LOST).into_actions();
    println!("{flaw:?}: {actions:?}");
    actions
}

#[test]
fn no_interleaving_loses_an_acknowledged_update() {
    let checker = Protocol(None).checker().spawn_bfs().join();
    println!("{} states", checker.unique_state_count());
    checker.assert_properties();
}

#[test]
fn reading_before_the_claim_loses_an_update() {
    let run = counterexample(Flaw::ReadBeforeClaim);
    assert_eq!(run.iter().filter(|action| matches!(action, Action::Read(_))).count(), 2);
}

#[test]
fn allowing_equal_tokens_loses_an_update() {
    assert!(counterexample(Flaw::EqualTokens).contains(&Action::RollBack));
}

#[test]
fn a_new_token_with_old_reads_loses_an_update() {
    let run = counterexample(Flaw::NewTokenOldReads);
    assert_eq!(run.iter().filter(|action| matches!(action, Action::Acquire(_))).count(), 3);
}

#[test]
fn pruning_without_a_floor_loses_an_update() {
    let run = counterexample(Flaw::PruneWithoutFloor);
    assert!(run.iter().any(|action| matches!(action, Action::Prune(_))));
    assert!(run.iter().any(|action| matches!(action, Action::Land(Request::Claim(_)))));
}
