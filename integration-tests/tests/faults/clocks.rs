//! Clients whose wall clocks are wrong.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use integration_tests::{Kind, NAME, SLACK, SOON, TTL, Target, run_on, until_waiters};
use nix::sys::signal::Signal;

use super::shell::Shell;

run_on!(a_waiter_two_hours_ahead_of_the_holder_takes_over_on_time: redis, etcd, sqlite, postgres_alone);
async fn a_waiter_two_hours_ahead_of_the_holder_takes_over_on_time(kind: Kind) {
    takeover_is_neither_early_nor_late(kind, -1, 1).await;
}

run_on!(a_waiter_two_hours_behind_the_holder_takes_over_on_time: redis, etcd, sqlite, postgres_alone);
async fn a_waiter_two_hours_behind_the_holder_takes_over_on_time(kind: Kind) {
    takeover_is_neither_early_nor_late(kind, 1, -1).await;
}

async fn takeover_is_neither_early_nor_late(kind: Kind, holder_hours: i64, waiter_hours: i64) {
    let target = Target::shared(kind).await;
    let mut a = Shell::start_with_clock(&target, &format!("{holder_hours:+}h")).await;
    assert!(a.starts_within(SOON).await);
    assert_eq!(hours_off(&mut a).await, holder_hours);
    let mut b = Shell::start_with_clock(&target, &format!("{waiter_hours:+}h")).await;
    until_waiters(&target.client(), NAME, 1).await;

    assert!(!b.starts_within(TTL + Duration::from_secs(1)).await, "B took a lock that A renews");
    let a_token = a.token().await;
    a.signal_leasehold(Signal::SIGKILL);
    assert!(b.starts_within(TTL + SLACK).await, "B did not take over from the dead A");

    assert_eq!(hours_off(&mut b).await, waiter_hours);
    assert!(b.token().await > a_token);
    assert_eq!(b.finish().await, Some(0));
}

async fn hours_off(shell: &mut Shell) -> i64 {
    let theirs = shell.number("date +%s").await as f64;
    let ours = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64();
    ((theirs - ours) / 3600.0).round() as i64
}
