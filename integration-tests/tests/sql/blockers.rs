//! A claim ends old holders' transactions, and no others.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use integration_tests::{
    Database, Kind, Postgres, SOON, attached, eventually, fails_with, fence, reader, run_on, writer,
};
use leasehold::{ErrorKind, Fenced, Locks, MemoryBackend, Mode};
use leasehold_postgres::PostgresStore as Pg;
use sqlx::postgres::PgPoolOptions;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::bank::{bank, bank_at, select, store_at, update};
use super::driver::Sql;
use super::schema::documented_grants;

/// The default.
const TTL: Duration = Duration::from_secs(10);
const ADD_ONE: &str = "UPDATE accounts SET balance = balance + 1 WHERE id = 1";

run_on!(
    a_frozen_holder_is_ended,
    a_chatty_holder_is_ended,
    a_holder_that_stalls_while_receiving_rows_is_ended,
    a_live_holders_slow_transaction_is_left_alone,
    readers_are_ended_by_a_writer_and_not_by_each_other
    as one_thread: postgres, pgbouncer
);

async fn take_over(store: &Pg) -> Fenced<Pg> {
    let claim = timeout(TTL, writer(store, "account/1", 9));
    claim.await.expect("the claim was held up for more than a TTL")
}

async fn await_session(database: &Database, condition: &str) {
    let observer = store_at(database);
    let sql = format!(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND {condition}"
    );
    eventually(SOON, condition, || async { observer.unfenced(&sql).await > Some(0) }).await;
}

async fn a_frozen_holder_is_ended(kind: Kind) {
    for level in ["read committed", "serializable"] {
        let database = bank_at(level).await.through(kind).await;
        let old = writer(&store_at(&database), "account/1", 1).await;
        let mut frozen = old.begin().await.unwrap();
        Pg::run(&mut frozen, &update(1, 1)).await.unwrap();

        let new = take_over(&store_at(&database)).await;
        let mut tx = new.begin().await.unwrap();
        Pg::run(&mut tx, ADD_ONE).await.unwrap();
        tx.commit().await.unwrap();

        frozen.commit().await.unwrap_err();
        fails_with(ErrorKind::Fenced, old.begin().await);
        assert_eq!(new.store().balance(1).await, 1);
    }
}

async fn a_chatty_holder_is_ended(kind: Kind) {
    let database = bank().await.through(kind).await;
    let old = writer(&store_at(&database), "account/1", 1).await;
    let (commits, mut chatter) = (Arc::new(AtomicI64::new(0)), JoinSet::new());
    // Their transactions overlap, so the fence is never free, and most outlast a claim's wait.
    for pause_ms in [0, 0, 10, 40, 70, 100, 200, 400] {
        let (old, commits) = (old.clone(), Arc::clone(&commits));
        let work = format!("SELECT pg_sleep({pause_ms} / 1000.0); {ADD_ONE}");
        chatter.spawn(async move {
            loop {
                let mut tx = match old.begin().await {
                    Ok(tx) => tx,
                    Err(error) => return error.kind(),
                };
                if Pg::run(&mut tx, &work).await.is_ok() && tx.commit().await.is_ok() {
                    commits.fetch_add(1, Ordering::Relaxed);
                }
            }
        });
    }
    eventually(SOON, "it chats", || async { commits.load(Ordering::Relaxed) > 30 }).await;
    await_session(&database, "query LIKE 'SELECT pg_sleep(400%'").await;

    let new = take_over(&store_at(&database)).await;
    let at_claim = new.store().balance(1).await;
    assert_eq!(timeout(SOON, chatter.join_all()).await.unwrap(), [ErrorKind::Fenced; 8]);
    assert_eq!(new.store().balance(1).await, at_claim, "a commit came after the claim");
    assert!(at_claim >= commits.load(Ordering::Relaxed));
}

async fn a_holder_that_stalls_while_receiving_rows_is_ended(kind: Kind) {
    let database = bank().await.through(kind).await;
    let old = writer(&store_at(&database), "account/1", 1).await;
    let mut tx = old.begin().await.unwrap();
    Pg::run(&mut tx, &update(1, 1)).await.unwrap();
    let gigabyte = "SELECT generate_series(1, 1000000), repeat('x', 1000)";
    let mut rows = sqlx::raw_sql(gigabyte).fetch(&mut *tx);
    rows.next().await.unwrap().unwrap();
    await_session(&database, "wait_event = 'ClientWrite'").await;

    let new = take_over(&store_at(&database)).await;
    drop(rows);
    tx.commit().await.unwrap_err();
    assert_eq!(new.store().balance(1).await, 0);
}

async fn a_live_holders_slow_transaction_is_left_alone(kind: Kind) {
    let database = bank().await.through(kind).await;
    let (store, others) = (store_at(&database), store_at(&database));
    drop(writer(&store, "account/1", 5).await);
    let (locks, ttl) = (Locks::new(MemoryBackend::new()), Duration::from_secs(2));
    let live = locks.lock("account/1").ttl(ttl).claim(&store).await.unwrap();
    let mut tx = live.begin().await.unwrap();
    Pg::run(&mut tx, &update(1, 7)).await.unwrap();

    // None of these outranks it.
    for mode in [Mode::Writer, Mode::Reader] {
        fails_with(ErrorKind::Fenced, attached(&others, fence("account/1", mode, 4)).claim().await);
    }
    let twin = fence("account/1", Mode::Writer, live.token().get());
    fails_with(ErrorKind::Fenced, attached(&others, twin).claim().await);
    drop(attached(&others, live.fence().clone()).claim().await.unwrap());
    drop(writer(&others, "account/2", live.token().get() + 1).await);
    sleep(ttl + ttl / 4).await;

    tx.commit().await.unwrap();
    assert_eq!(store.balance(1).await, 7);
}

async fn readers_are_ended_by_a_writer_and_not_by_each_other(kind: Kind) {
    for level in ["read committed", "repeatable read"] {
        let store = store_at(&bank_at(level).await.through(kind).await);
        let mut old_writer = writer(&store, "account/1", 1).await.begin().await.unwrap();
        let first = reader(&store, "account/1", 2).await;
        Pg::run(&mut old_writer, &update(1, 1)).await.unwrap_err();

        let mut transactions = [first.begin().await.unwrap(), store.begin_unfenced().await];
        first.enter(&mut transactions[1]).await.unwrap();
        drop(reader(&store, "account/1", 3).await);
        for tx in &mut transactions {
            assert_eq!(Pg::run(tx, &select(1)).await.unwrap(), Some(0));
        }

        drop(take_over(&store).await);
        for tx in &mut transactions {
            Pg::run(tx, &select(1)).await.unwrap_err();
        }
        fails_with(ErrorKind::Fenced, first.begin().await);
    }
}

#[tokio::test]
async fn a_holder_that_uses_up_the_pool_cannot_block_a_claim_from_the_same_process() {
    let pool = PgPoolOptions::new().max_connections(1).connect(&bank().await.url()).await;
    let store = Pg::from_pool(pool.unwrap());
    let frozen = writer(&store, "account/1", 1).await.begin().await.unwrap();
    drop(take_over(&store).await);
    frozen.commit().await.unwrap_err();
}

#[tokio::test]
async fn a_role_that_may_not_end_its_blocker_is_told_the_grant() {
    let (database, role) = (bank().await, Postgres::shared().await.create_role().await);
    let old = writer(&store_at(&database), "account/1", 1).await;
    database.execute(&documented_grants(&role)).await;
    let mut frozen = old.begin().await.unwrap();

    let store = store_at(&database.as_role(&role));
    let claim = attached(&store, fence("account/1", Mode::Writer, 2)).claim().await;
    let fix = format!("GRANT pg_signal_backend TO {role}");
    let error = fails_with(ErrorKind::Denied, claim);
    assert!(error.to_string().contains(&fix), "{error}");
    Pg::run(&mut frozen, &update(1, 1)).await.unwrap();
    old.check().await.unwrap();

    database.as_superuser().execute(&fix).await;
    drop(take_over(&store).await);
    frozen.commit().await.unwrap_err();
}
