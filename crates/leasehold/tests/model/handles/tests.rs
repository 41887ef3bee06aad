use super::store::Call;
use super::{ACKNOWLEDGED, Action, Flaw, Handles, ONCE, REFUSED, SETTLED};
use crate::search::{counterexample, verify};

#[test]
fn each_caller_is_told_the_truth_and_no_write_lands_late() {
    verify(Handles(None));
}

#[test]
fn a_read_that_does_not_settle_is_contradicted() {
    let run = counterexample(Handles(Some(Flaw::ReadWithoutSettling)), SETTLED);
    assert!(matches!(
        run[..],
        [.., Action::Start(0, Call::Read), Action::Answer(0), Action::Land(_)]
    ));
}

#[test]
fn a_conflict_reported_while_a_copy_is_in_flight_is_contradicted() {
    let flawed = Handles(Some(Flaw::ConflictWithoutSettling));
    // It takes two lanes for the key to go without a move of the head that the copy follows.
    let run = counterexample(flawed, REFUSED);
    assert_eq!(run.iter().filter(|action| matches!(action, Action::ChangeLane(_))).count(), 1);
    counterexample(flawed, SETTLED);
}

#[test]
fn a_conflict_that_leaves_the_head_alone_is_contradicted_by_a_duplicate() {
    let run = counterexample(Handles(Some(Flaw::DuplicatesIgnored)), REFUSED);
    assert!(run.contains(&Action::AnswerAndDuplicate(0)));
}

#[test]
fn changing_lane_in_doubt_applies_a_write_twice_or_late() {
    for property in [ONCE, SETTLED] {
        let run = counterexample(Handles(Some(Flaw::LaneChangeInDoubt)), property);
        assert!(run.contains(&Action::ChangeLane(0)));
    }
}

#[test]
fn without_receipts_a_write_applies_twice_or_is_acknowledged_in_vain() {
    counterexample(Handles(Some(Flaw::ReceiptsIgnored)), ONCE);
    counterexample(Handles(Some(Flaw::MoveTakenAsOwn)), ACKNOWLEDGED);
}

#[test]
fn taking_a_forgotten_receipt_as_not_applied_applies_a_write_twice() {
    let run = counterexample(Handles(Some(Flaw::ForgottenTakenAsNotApplied)), ONCE);
    assert!(run.contains(&Action::Answer(1)));
}
