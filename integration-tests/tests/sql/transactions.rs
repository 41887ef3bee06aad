//! `begin` and `enter`, for one holder at a time.

use std::time::Duration;

use integration_tests::{DataDir, Kind, attached, fails_with, fence, reader, run_on, writer};
use leasehold::{Batch, ErrorKind, Locks, MemoryBackend, Mode};
use leasehold_postgres::PostgresStore as Pg;
use leasehold_sqlite::SqliteStore;
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};

use super::bank::{ACCOUNTS, bank, bank_at, mysql_bank, select, sqlite_bank, store_at, update};
use super::driver::{Sql, is_read_only, sqlstate};

run_on!(
    postgres_keeps_the_contract,
    a_put_does_not_wait_for_the_holders_own_transaction,
    a_snapshot_from_before_the_successors_claim_cannot_enter
    as one_thread: postgres, pgbouncer
);

async fn keeps_the_contract<S: Sql>(store: S) {
    a_fence_needs_a_claim(&store).await;
    a_dropped_transaction_rolls_back(&store).await;
    a_readers_transaction_cannot_write(&store).await;
    a_released_handle_is_refused(&store).await;
    a_batch_commits_with_the_transaction_or_neither_does(&store).await;
}

async fn a_fence_needs_a_claim<S: Sql>(store: &S) {
    for mode in [Mode::Writer, Mode::Reader] {
        let unclaimed = || attached(store, fence("unclaimed", mode, 1));
        let mut tx = store.begin_unfenced().await;
        fails_with(ErrorKind::Fenced, unclaimed().enter(&mut tx).await);
        drop(tx);
        fails_with(ErrorKind::Fenced, unclaimed().begin().await);
    }
}

async fn a_dropped_transaction_rolls_back<S: Sql>(store: &S) {
    let holder = writer(store, "account/1", 1).await;
    S::run(&mut holder.begin().await.unwrap(), &update(1, 5)).await.unwrap();
    assert_eq!(S::run(&mut holder.begin().await.unwrap(), &select(1)).await.unwrap(), Some(0));
}

async fn a_readers_transaction_cannot_write<S: Sql>(store: &S) {
    let mut tx = reader(store, "account/1", 2).await.begin().await.unwrap();
    assert_eq!(S::run(&mut tx, &select(1)).await.unwrap(), Some(0));
    let error = S::run(&mut tx, &update(1, 5)).await.unwrap_err();
    assert!(is_read_only(&error), "{error}");
}

async fn a_released_handle_is_refused<S: Sql>(store: &S) {
    let holder = Locks::new(MemoryBackend::new()).lock("released").claim(store).await.unwrap();
    holder.release().await.unwrap();
    fails_with(ErrorKind::LeaseLost, holder.begin().await);
    fails_with(ErrorKind::LeaseLost, holder.enter(&mut *store.begin_unfenced().await).await);
}

async fn a_batch_commits_with_the_transaction_or_neither_does<S: Sql>(store: &S) {
    let holder = writer(store, "account/2", 1).await;
    let version = holder.put("note", "first").await.unwrap();
    let commit = async |balance, note: &str| {
        let mut tx = holder.begin().await.unwrap();
        S::run(&mut tx, &update(2, balance)).await.unwrap();
        let batch = Batch::new().require("note", Some(version)).put("note", note);
        store.commit_with(tx, holder.fence(), &batch).await
    };
    commit(1, "second").await.unwrap();
    fails_with(ErrorKind::Conflict, commit(2, "third").await);
    assert_eq!(holder.get("note").await.unwrap().unwrap(), b"second");
    assert_eq!(store.balance(2).await, 1);
}

async fn postgres_keeps_the_contract(kind: Kind) {
    let store = store_at(&bank().await.through(kind).await);
    keeps_the_contract(store.clone()).await;
    let mut autocommit = store.pool().acquire().await.unwrap();
    fails_with(ErrorKind::Invalid, writer(&store, "job", 1).await.enter(&mut autocommit).await);
}

run_on!(mysql_keeps_the_contract as one_thread: mysql, mariadb);
async fn mysql_keeps_the_contract(kind: Kind) {
    let (database, [store, _]) = mysql_bank(kind).await;
    keeps_the_contract(store.clone()).await;
    let mut autocommit = database.connection().await;
    fails_with(ErrorKind::Invalid, writer(&store, "job", 1).await.enter(&mut autocommit).await);
}

#[tokio::test]
async fn sqlite_keeps_the_contract_on_the_applications_pool() {
    let directory = DataDir::create();
    let options = SqliteConnectOptions::new().filename(directory.path().join("bank.db"));
    let options = options.create_if_missing(true).journal_mode(SqliteJournalMode::Wal);
    let store = SqliteStore::from_pool(SqlitePool::connect_with(options).await.unwrap());
    store.unfenced(ACCOUNTS).await;
    keeps_the_contract(store.clone()).await;
    let mut autocommit = store.pool().acquire().await.unwrap();
    fails_with(ErrorKind::Invalid, writer(&store, "job", 1).await.enter(&mut autocommit).await);
}

async fn a_put_does_not_wait_for_the_holders_own_transaction(kind: Kind) {
    for level in ["read committed", "repeatable read", "serializable"] {
        let store = store_at(&bank_at(level).await.through(kind).await);
        let holder = writer(&store, "account/1", 1).await;
        let mut tx = store.begin_unfenced().await;
        Pg::run(&mut tx, &select(1)).await.unwrap();
        holder.put("note", "after the snapshot").await.unwrap();
        holder.enter(&mut tx).await.unwrap();
        Pg::run(&mut tx, &update(1, 5)).await.unwrap();
        holder.put("note", "after the check").await.unwrap();
        tx.commit().await.unwrap();
        assert_eq!(store.balance(1).await, 5, "{level}");
    }
}

#[tokio::test]
async fn on_sqlite_a_put_waits_for_the_holders_own_transaction_and_says_why() {
    let [store, _] = sqlite_bank().await;
    let holder = writer(&store, "account/1", 1).await;
    let tx = holder.begin().await.unwrap();
    let impatient = holder.clone().with_timeout(Duration::from_secs(1));
    let error = fails_with(ErrorKind::Unavailable, impatient.put("note", "early").await);
    assert!(error.to_string().contains("blocked by another transaction"), "{error}");
    assert_eq!(holder.get("note").await.unwrap(), None);

    tx.commit().await.unwrap();
    holder.put("note", "late").await.unwrap();
}

async fn a_snapshot_from_before_the_successors_claim_cannot_enter(kind: Kind) {
    let store = store_at(&bank().await.through(kind).await);
    for level in ["REPEATABLE READ", "SERIALIZABLE"] {
        for successor in [Mode::Writer, Mode::Reader] {
            let name = format!("{level} {successor:?}");
            let old = writer(&store, &name, 1).await;
            let mut tx = store.begin_unfenced().await;
            let snapshot = format!("SET TRANSACTION ISOLATION LEVEL {level}; {}", select(1));
            Pg::run(&mut tx, &snapshot).await.unwrap();
            // Puts a harmless version of the mark between the snapshot's and the successor's.
            old.put("note", "text").await.unwrap();
            drop(attached(&store, fence(&name, successor, 2)).claim().await.unwrap());

            let enter = format!("SELECT leasehold.enter('{}')", old.fence());
            assert_eq!(sqlstate(Pg::run(&mut tx, &enter).await), "40001", "{name}");
        }
    }
}
