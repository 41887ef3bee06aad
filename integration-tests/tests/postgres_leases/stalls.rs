//! Requests that stall inside the server, and transactions that stay open beside them.

use std::time::Duration;

use futures_util::future::try_join_all;
use integration_tests::{
    Kind, LONG_TTL, NAME, SOON, TTL, Target, Waiter, eventually, holder, run_on, until_free,
    until_renewed,
};
use leasehold::adapter::Attempt;
use leasehold::{Locks, Name, Token};
use leasehold_postgres::{PostgresBackend, PostgresStore};
use sqlx::PgConnection;
use sqlx::postgres::PgPoolOptions;

use super::{run, target};
use crate::sql::latch::await_waiting;

run_on!(
    a_request_that_waited_for_its_name_has_the_later_token_and_a_whole_lease,
    a_locked_name_holds_up_no_renewal_and_no_other_name,
    an_uncommitted_renewal_keeps_the_next_holder_out,
    a_full_pool_and_a_long_transaction_delay_no_renewal,
    tokens_rise_while_others_raise_the_floor
    as one_thread: postgres
);

/// A session that has made an entry for `NAME`, and has yet to commit.
async fn stalled_acquire(target: &Target, ttl_ms: u32) -> PgConnection {
    target.client().status(NAME).await.unwrap();
    let mut stalled = target.database().connection().await;
    run(&mut stalled, "BEGIN").await;
    run(&mut stalled, &change(target, "w", ttl_ms)).await.unwrap();
    stalled
}

fn change(target: &Target, kind: &str, number: u32) -> String {
    format!(
        "SELECT granted FROM leasehold.change_leases(0, true, 1000, false, '{{{kind}}}', '{{{}/lock/}}', \
            '{{{NAME}}}', '{{{:032}}}', '{{{number}}}', '{{stalled}}', '{{0}}')",
        target.namespace, 1
    )
}

async fn a_request_that_waited_for_its_name_has_the_later_token_and_a_whole_lease(kind: Kind) {
    let target = target(kind).await;
    let mut stalled = stalled_acquire(&target, 600_000).await;
    let (backend, database) = (target.backend(), target.database());
    let ticket = target.ticket(&*backend, NAME, LONG_TTL);
    let (attempt, (first, went_on_at)) = tokio::join!(ticket.acquire(SOON), async {
        await_waiting(database, 1).await;
        // It joins anew, with a token that is drawn after the other request has arrived.
        run(&mut stalled, &change(&target, "release", 0)).await;
        let token = run(&mut stalled, &change(&target, "w", 600_000)).await.unwrap();
        let now = "SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint; COMMIT";
        (token, run(&mut stalled, now).await.unwrap())
    });
    assert!(matches!(attempt.unwrap(), Attempt::Queued { .. }));
    assert!(ticket.queued_token().unwrap().get() > first as u64);
    let joined_at = "SELECT (extract(epoch FROM joined_at) * 1e6)::bigint FROM leasehold.leases WHERE NOT is_holder";
    assert!(database.number(joined_at).await >= went_on_at);
}

async fn a_locked_name_holds_up_no_renewal_and_no_other_name(kind: Kind) {
    let target = target(kind).await;
    let locks = target.client();
    let held = locks.lock(NAME).await.unwrap();
    let mut stalled = stalled_acquire(&target, 600_000).await;
    let blocked = Vec::from_iter((0..3).map(|_| Waiter::start(locks.lock(NAME))));
    await_waiting(target.database(), 1).await;

    let cycle = async |number: u32| locks.lock(number.to_string()).await?.release().await;
    try_join_all((0..100).map(cycle)).await.unwrap();
    until_renewed(&held).await;
    assert!(blocked.iter().all(Waiter::is_waiting));
    run(&mut stalled, "ROLLBACK").await;
}

async fn an_uncommitted_renewal_keeps_the_next_holder_out(kind: Kind) {
    let target = target(kind).await;
    let mut stalled = stalled_acquire(&target, 1000).await;
    let renew = format!(
        "COMMIT; BEGIN; SELECT granted FROM leasehold.renew_leases('{{{:032}}}', '{{600000}}') WHERE outcome = 'holds'",
        1
    );
    let token = run(&mut stalled, &renew).await.unwrap();
    let (locks, backend) = (target.client(), target.backend());
    until_free(&locks, NAME, SOON).await;

    let ticket = target.ticket(&*backend, NAME, LONG_TTL);
    let (attempt, _) = tokio::join!(ticket.acquire(SOON), async {
        await_waiting(target.database(), 1).await;
        run(&mut stalled, "COMMIT").await
    });
    assert!(matches!(attempt.unwrap(), Attempt::Queued { .. }));
    assert_eq!(holder(&locks, NAME).await.unwrap().get(), token as u64);
}

async fn a_full_pool_and_a_long_transaction_delay_no_renewal(kind: Kind) {
    let target = target(kind).await;
    let pool = PgPoolOptions::new().max_connections(1).connect(&target.store_url()).await.unwrap();
    let store = PostgresStore::from_pool(pool.clone());
    let locks =
        Locks::builder(PostgresBackend::from_pool(pool)).ttl(TTL).timeout(SOON).build().unwrap();
    let held = locks.lock(NAME).claim(&store).await.unwrap();
    let mut tx = held.begin().await.unwrap();
    run(&mut tx, "CREATE TABLE work AS SELECT 1").await;
    for _ in 0..3 {
        until_renewed(held.guard().unwrap()).await;
    }
    locks.lock("other").await.unwrap().release().await.unwrap();
    tx.commit().await.unwrap();
}

async fn tokens_rise_while_others_raise_the_floor(kind: Kind) {
    let target = target(kind).await;
    let work = async |number: u64| {
        let (locks, name, mut last) = (target.client(), Name::new(&number.to_string())?, 0_u64);
        for round in 0..40 {
            // Around the latest tokens, where a careless raise would set the counter back.
            let floor = (last + round % 3).saturating_sub(1).max(1);
            locks.raise_floor(&name, Token::new(floor)?).await?;
            let guard = locks.lock(name.as_str()).wait(Duration::ZERO).await?;
            assert!(guard.token().get() > floor.max(last));
            last = guard.token().get();
            guard.release().await?;
        }
        Ok::<_, leasehold::Error>(())
    };
    try_join_all((0..4).map(work)).await.unwrap();
    let is_empty =
        async || target.database().number("SELECT count(*) FROM leasehold.leases").await == 0;
    eventually(SOON, "nothing is left", is_empty).await;
}
