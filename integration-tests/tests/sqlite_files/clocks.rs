//! Other boot ids, other time namespaces, reboots, and a token counter that has fallen behind.
//!
//! Entering a namespace takes privileges, so these cases write into the file what a process inside
//! one leaves there.

use std::process::Stdio;

use integration_tests::{
    Kind, LONG_TTL, NAME, SOON, TTL, Target, Waiter, fails_with, holder, released_binary,
    until_renewed,
};
use leasehold::{ErrorKind, Name, Token};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use super::{execute, sh, try_lock};

const OTHER_BOOT: &str = "UPDATE leasehold_generation SET boot_id = 'another'";

/// A process of `program` that holds the lock until its stdin is closed.
async fn hold(target: &Target, program: &str) -> Child {
    let script = format!("exec {program} run {NAME} --ttl 5m -- sh -c 'echo held; cat'");
    let mut holder = target.shell(&script);
    let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let said = BufReader::new(holder.stdout.as_mut().unwrap()).lines().next_line().await;
    assert_eq!(said.unwrap().as_deref(), Some("held"));
    holder
}

#[tokio::test]
async fn a_holder_under_another_boot_id_keeps_its_lock_and_hands_it_over() {
    let target = Target::private(Kind::Sqlite).await;
    let locks = target.client();
    let (held, for_long) = (locks.lock(NAME).await, locks.lock("long").ttl(6 * LONG_TTL).await);
    let (held, for_long) = (held.unwrap(), for_long.unwrap());
    execute(&target, OTHER_BOOT).await;

    assert_eq!(sh(&target, "leasehold run long --no-wait -- true").await.0, 75);
    assert_eq!(holder(&target.client(), "long").await, Some(for_long.token()));
    let waiter = Waiter::queue(target.client().lock(NAME), &locks, NAME).await;
    until_renewed(&held).await;
    assert!(waiter.is_waiting());
    held.release().await.unwrap();
    waiter.granted_within(SOON).await.release().await.unwrap();
}

#[tokio::test]
async fn a_holder_of_the_last_release_under_another_boot_id_keeps_its_lock() {
    let target = Target::private(Kind::Sqlite).await;
    let _holder = hold(&target, &format!("{:?}", released_binary())).await;
    execute(&target, OTHER_BOOT).await;

    fails_with(ErrorKind::Busy, try_lock(&target).await);
}

#[tokio::test]
async fn a_reboot_ends_all_leases_at_once() {
    let target = Target::private(Kind::Sqlite).await;
    let mut dead = hold(&target, "leasehold").await;
    dead.kill().await.unwrap();
    fails_with(ErrorKind::Busy, try_lock(&target).await);
    execute(&target, OTHER_BOOT).await;

    assert_eq!(holder(&target.client(), NAME).await, None);
    let _held = try_lock(&target).await.unwrap();

    let released = format!("{:?} run {NAME} --no-wait -- true", released_binary());
    assert_eq!(sh(&target, &released).await.0, 75, "the file has not taken this boot's id");
}

#[tokio::test]
async fn leases_on_the_clock_of_another_time_namespace_end_neither_early_nor_late() {
    let target = Target::private(Kind::Sqlite).await;
    let shift = async |ms: i64| {
        let sql = format!(
            "BEGIN; UPDATE leasehold_generation SET offset_ms = offset_ms + {ms};
             UPDATE leasehold_entries SET expires_ms = expires_ms + {ms}; COMMIT"
        );
        execute(&target, &sql).await;
    };
    let locks = target.client();
    let held = locks.lock(NAME).await.unwrap();

    // Behind by more than the TTL, so that on our clock the entry has expired.
    shift(-15_000).await;
    fails_with(ErrorKind::Busy, try_lock(&target).await);
    held.release().await.unwrap();

    let dead = target.ticket(&*target.backend(), NAME, TTL);
    dead.acquire(SOON).await.unwrap();
    drop(dead);
    shift(3_600_000).await;
    Waiter::start(locks.lock(NAME)).granted_within(SOON).await.release().await.unwrap();
}

#[tokio::test]
async fn a_waiter_stays_behind_a_holder_whose_token_the_counter_has_not_reached() {
    let target = Target::private(Kind::Sqlite).await;
    let locks = target.client();
    locks.raise_floor(&Name::new(NAME).unwrap(), Token::new(100).unwrap()).await.unwrap();
    let held = locks.lock(NAME).ttl(LONG_TTL).await.unwrap();
    execute(&target, "UPDATE leasehold_generation SET last_token = 1").await;

    let waiter = Waiter::queue(target.client().lock(NAME), &locks, NAME).await;

    assert_eq!(holder(&locks, NAME).await, Some(held.token()));
    held.release().await.unwrap();
    assert!(waiter.granted_within(SOON).await.token() > held.token());
}
