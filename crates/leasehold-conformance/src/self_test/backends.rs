//! The suite must fail a backend that breaks a rule.

use super::flawed_backend::Flaw::{self, *};
use super::flawed_backend::backend;
use crate::backend::{Setup, exclusion, floor, lease, names, queue, queue_model, shared, tickets};

#[track_caller]
fn assert_caught(flaw: Flaw, case: impl AsyncFn(Setup)) {
    super::assert_caught(flaw, async |flaw| case(Setup::new(backend(flaw))).await);
}

#[test]
fn a_backend_whose_tokens_do_not_rise_fails() {
    assert_caught(RepeatsTokens, exclusion::a_held_lock_is_busy_for_every_client);
    assert_caught(ForgetsTheTokensOfIdleNames, floor::tokens_rise_after_many_other_names_were_used);
    assert_caught(IgnoresTheTokenFloor, floor::tokens_exceed_a_floor_that_never_falls);
    assert_caught(LetsTheTokenFloorFall, floor::tokens_exceed_a_floor_that_never_falls);
}

#[test]
fn a_backend_that_makes_or_removes_the_wrong_entry_fails() {
    assert_caught(ReleasesAnotherOwner, tickets::an_old_release_never_frees_a_newer_acquisition);
    assert_caught(ReleasesNoWaiter, queue::a_waiter_that_leaves_lets_nobody_in);
    assert_caught(RevokesWhateverTheToken, lease::a_revoked_holder_is_told_and_its_work_stops);
    assert_caught(RenewalRecreatesTheEntry, tickets::a_renewal_never_recreates_a_removed_entry);
    assert_caught(RenewalRecreatesTheEntry, tickets::a_renewal_never_recreates_an_expired_entry);
    assert_caught(
        QueuesAResentAcquireTwice,
        tickets::a_resent_acquire_keeps_one_place_in_the_queue,
    );
}

#[test]
fn a_backend_that_serves_out_of_turn_fails() {
    assert_caught(NewcomersOvertakeWaiters, queue::waiters_are_served_in_order_of_arrival);
    assert_caught(LosesWakeUps, queue::waiters_are_served_in_order_of_arrival);
    assert_caught(
        ReadersOvertakeWaitingWriters,
        shared::readers_and_writers_are_served_in_order_of_arrival,
    );
    assert_caught(LetsAReaderInBesideAWriter, shared::readers_hold_together_and_exclude_a_writer);
}

#[test]
fn a_backend_that_differs_from_the_model_queue_fails() {
    for flaw in [
        RepeatsTokens,
        ReleasesAnotherOwner,
        ReleasesNoWaiter,
        RevokesWhateverTheToken,
        RenewalRecreatesTheEntry,
        QueuesAResentAcquireTwice,
        NewcomersOvertakeWaiters,
        ReadersOvertakeWaitingWriters,
        LetsAReaderInBesideAWriter,
        ExpiresEarly,
        NeverExpires,
    ] {
        assert_caught(flaw, queue_model::tickets_follow_the_rules_of_the_queue);
    }
}

#[test]
fn a_backend_whose_leases_differ_from_their_terms_fails() {
    for flaw in [ExpiresEarly, NeverExpires, CountsAGrantFromItsReply] {
        assert_caught(flaw, lease::a_dead_holder_is_replaced_but_not_before_its_deadline);
    }
    for flaw in [CountsARenewalFromItsReply, CountsAWaitersTermFromItsReply] {
        assert_caught(flaw, lease::a_renewed_holder_and_a_waiter_last_until_their_deadlines);
    }
    assert_caught(RenewalExtendsNothing, lease::a_hold_outlives_its_ttl);
}

#[test]
fn a_backend_that_confuses_locks_fails() {
    assert_caught(FoldsTheCaseOfNames, names::awkward_names_are_independent_locks);
    assert_caught(IgnoresTheNamespace, names::namespaces_are_independent);
    assert_caught(IgnoresTheLockPrefix, names::a_lock_prefix_chooses_the_locks);
}
