//! How a lease is kept, and how it ends.

use std::future::pending;
use std::time::Duration;

use leasehold::ErrorKind::{Busy, LeaseLost};
use tokio::time::{Instant, sleep};

use super::{DEAD_TTL, PAST_SHORT_TTL, SHORT_TTL, Setup, try_once};
use crate::support::{fails_with, soon, token};

pub async fn a_hold_outlives_its_ttl(setup: Setup) {
    // Servers that count whole seconds have to round this up.
    let ttl = SHORT_TTL - Duration::from_millis(100);
    let guard = setup.locks.lock("job").ttl(ttl).await.unwrap();
    assert!(guard.ttl() >= ttl, "granted only {:?}", guard.ttl());
    assert!(guard.remaining() < guard.ttl());

    guard.run(sleep(PAST_SHORT_TTL)).await.unwrap();
    assert_eq!(setup.holder("job").await, Some(guard.token()));
    fails_with(Busy, try_once(&setup.locks, "job").await);
    guard.release().await.unwrap();
}

pub async fn a_dead_holder_is_replaced_but_not_before_its_deadline(setup: Setup) {
    // The holder may join a lease that is partly used up, which its term has to allow for.
    setup.ticket("earlier", DEAD_TTL).hold().await;
    sleep(DEAD_TTL / 2).await;
    let (dead_token, term) = setup.ticket("job", DEAD_TTL).hold().await;

    let successor = soon("the takeover", setup.locks.lock("job")).await.unwrap();
    assert!(Instant::now() >= term.deadline(), "two holders at once");
    assert!(successor.token() > dead_token);
}

pub async fn a_renewed_holder_and_a_waiter_last_until_their_deadlines(setup: Setup) {
    // Two TTLs, so that they share no lease.
    let renewed = async {
        let dead = setup.ticket("renewed", DEAD_TTL);
        dead.hold().await;
        let term = dead.renew().await.unwrap();
        let _successor = soon("the takeover", setup.locks.lock("renewed")).await.unwrap();
        assert!(Instant::now() >= term.deadline(), "two holders at once");
    };
    // A waiter that is woken holds the lock under the term that it got in the queue.
    let queued = async {
        let holder = setup.hold("queued").await;
        let term = setup.ticket("queued", SHORT_TTL).queue().await;
        holder.release().await.unwrap();
        let _successor = soon("the takeover", setup.locks.lock("queued")).await.unwrap();
        assert!(Instant::now() >= term.deadline(), "a waiter was overtaken within its term");
    };
    tokio::join!(renewed, queued);
}

pub async fn a_revoked_holder_is_told_and_its_work_stops(setup: Setup) {
    let revoked = setup.locks.lock("job").ttl(SHORT_TTL).await.unwrap();
    let bystander = setup.locks.lock("other").ttl(SHORT_TTL).await.unwrap();
    let waiter = setup.enqueue("job", setup.locks.lock("job")).await;
    assert!(!setup.revoke("job", token(revoked.token().get() + 1_000_000_000)).await);
    assert!(!setup.revoke("free", revoked.token()).await);
    assert_eq!(setup.holder("job").await, Some(revoked.token()));

    assert!(setup.revoke("job", revoked.token()).await);
    fails_with(LeaseLost, soon("the work stops", revoked.run(pending::<()>())).await);
    assert_eq!(revoked.lost().await.kind(), LeaseLost);
    assert_eq!(revoked.remaining(), Duration::ZERO);

    let successor = waiter.granted().await;
    assert!(!setup.revoke("job", revoked.token()).await);
    fails_with(LeaseLost, revoked.release().await);
    successor.release().await.unwrap();
    bystander.release().await.unwrap();
}

pub async fn releasing_a_revoked_lock_reports_the_loss(setup: Setup) {
    let guard = setup.hold("job").await;
    assert!(setup.revoke("job", guard.token()).await);
    fails_with(LeaseLost, guard.release().await);
}

pub async fn a_hold_ends_at_its_maximum(setup: Setup) {
    let (started, max_hold) = (Instant::now(), Duration::from_millis(300));
    let hung = setup.locks.lock("job").max_hold(max_hold).await.unwrap();
    assert!(hung.remaining() <= max_hold);

    let _successor = soon("the takeover", setup.locks.lock("job")).await.unwrap();
    assert!(started.elapsed() >= max_hold);
    let loss = fails_with(LeaseLost, hung.check());
    assert!(loss.to_string().contains("maximum hold time"), "{loss}");
}

pub async fn a_blocked_thread_knows_that_its_lease_ran_out(setup: Setup) {
    let guard = setup.locks.lock("job").ttl(DEAD_TTL).await.unwrap();
    std::thread::sleep(guard.ttl());
    assert!(!guard.is_held());

    let successor = soon("the takeover", setup.locks.lock("job")).await.unwrap();
    assert!(successor.token() > guard.token());
    fails_with(LeaseLost, guard.release().await);
    successor.release().await.unwrap();
}
