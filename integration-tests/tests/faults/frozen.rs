//! Holders and waiters that stall past their lease.

use std::time::Duration;

use etcd_client::{GetOptions, SortOrder, SortTarget};
use integration_tests::{Kind, LONG_TTL, NAME, SOON, Target, Waiter, run_on, until_waiters};
use leasehold::Guard;
use nix::sys::signal::Signal;

use super::shell::Shell;

run_on!(a_thawed_holder_writes_between_its_successors_read_and_write:
    redis, redis_cluster, etcd, sqlite, postgres_alone, mysql, mariadb);
async fn a_thawed_holder_writes_between_its_successors_read_and_write(kind: Kind) {
    let target = Target::shared(kind).await;
    let mut a = Shell::start(&target).await;
    assert!(a.starts_within(SOON).await);
    assert_eq!(a.ask(r#""$LEASEHOLD" put balance 100"#).await.0, 0);
    let a_token = a.token().await;
    a.freeze(&target).await;

    let mut b = Shell::start(&target).await;
    assert!(b.starts_within(SOON).await);
    assert!(b.token().await > a_token);
    assert_eq!(b.number(r#""$LEASEHOLD" get balance"#).await, 100);

    // A's work wakes before the process that would stop it, so only the store is in its way.
    a.thaw_shell();
    assert_eq!(a.ask(r#""$LEASEHOLD" put balance 0"#).await.0, 76);
    assert_eq!(a.ask(r#""$LEASEHOLD" get balance"#).await, (76, String::new()));
    assert_eq!(target.data(NAME).get("balance").await.unwrap().unwrap(), b"100");
    a.signal_leasehold(Signal::SIGCONT);
    assert_eq!(a.finish().await, Some(76));

    assert_eq!(b.ask(r#""$LEASEHOLD" put balance 110"#).await.0, 0);
    assert_eq!(b.ask(r#""$LEASEHOLD" put balance 120"#).await.0, 0);
    assert_eq!(b.finish().await, Some(0));
    assert_eq!(target.data(NAME).get("balance").await.unwrap().unwrap(), b"120");
}

run_on!(a_waiter_is_frozen_past_its_ttl_before_the_holder_leaves: redis, etcd, sqlite, postgres_alone);
async fn a_waiter_is_frozen_past_its_ttl_before_the_holder_leaves(kind: Kind) {
    let target = Target::shared(kind).await;
    let (a, b, c) = a_holds_with_b_frozen_and_c_behind(&target).await;
    until_waiters(&target.client(), NAME, 1).await;
    a.release().await.unwrap();
    b_thaws_and_runs_only_after_c(&target, b, c).await;
}

run_on!(a_frozen_waiter_is_granted_the_lock_and_hears_of_it_too_late: redis, etcd, sqlite, postgres_alone);
async fn a_frozen_waiter_is_granted_the_lock_and_hears_of_it_too_late(kind: Kind) {
    let target = Target::shared(kind).await;
    let (a, b, c) = a_holds_with_b_frozen_and_c_behind(&target).await;
    a.release().await.unwrap();
    b_thaws_and_runs_only_after_c(&target, b, c).await;
}

async fn a_holds_with_b_frozen_and_c_behind(target: &Target) -> (Guard, Shell, Waiter) {
    let observer = target.client();
    let a = target.client().lock(NAME).ttl(LONG_TTL).await.unwrap();
    let b = Shell::start(target).await;
    until_waiters(&observer, NAME, 1).await;
    let c = Waiter::start(target.client().lock(NAME).ttl(LONG_TTL));
    until_waiters(&observer, NAME, 2).await;
    b.freeze(target).await;
    (a, b, c)
}

async fn b_thaws_and_runs_only_after_c(target: &Target, mut b: Shell, c: Waiter) {
    let c = c.granted_within(SOON).await;
    b.signal_leasehold(Signal::SIGCONT);
    until_waiters(&target.client(), NAME, 1).await;
    assert!(!b.starts_within(Duration::from_millis(300)).await, "B runs beside C");

    c.release().await.unwrap();
    assert!(b.starts_within(SOON).await);
    assert!(b.token().await > c.token().get());
    assert_eq!(b.finish().await, Some(0));
}

run_on!(a_waiters_lease_is_revoked_just_before_the_holder_leaves: etcd);
async fn a_waiters_lease_is_revoked_just_before_the_holder_leaves(kind: Kind) {
    let target = Target::shared(kind).await;
    let observer = target.client();
    let a = target.client().lock(NAME).await.unwrap();
    let b = Waiter::start(target.client().lock(NAME));
    until_waiters(&observer, NAME, 1).await;
    let c = Waiter::start(target.client().lock(NAME).ttl(LONG_TTL));
    until_waiters(&observer, NAME, 2).await;

    let mut etcd = target.etcd().client().await;
    let in_order = GetOptions::new().with_prefix().with_sort(SortTarget::Create, SortOrder::Ascend);
    let prefix = format!("{}/lock/{NAME}/", target.namespace);
    let queue = etcd.get(prefix, Some(in_order)).await.unwrap();
    etcd.lease_revoke(queue.kvs()[1].lease()).await.unwrap();
    a.release().await.unwrap();

    let c = c.granted_within(SOON).await;
    until_waiters(&observer, NAME, 1).await;
    assert!(b.is_waiting(), "B runs beside C");
    c.release().await.unwrap();
    assert!(b.granted_within(SOON).await.token() > c.token());
}
