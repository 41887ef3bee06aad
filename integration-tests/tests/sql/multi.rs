//! One transaction under several locks, and the bank example.

use integration_tests::{Kind, example_binary, fails_with, run_on};
use leasehold::{ErrorKind, FencedAll, Locks};
use tokio::process::Command;

use super::bank::{bank, mysql_stores, postgres_bank, select, sqlite_bank, store_at, update};
use super::driver::{Sql, is_read_only};
use super::memory_leases::locks;

const NAMES: [&str; 3] = ["account/1", "account/2", "account/3"];

run_on!(
    the_takeover_of_any_one_lock_refuses_the_transaction,
    a_later_writer_of_any_one_lock_refuses_the_readers_transaction,
    a_readers_transaction_cannot_write
    as one_thread: postgres = postgres_bank(), sqlite = sqlite_bank(),
    mysql = mysql_stores(Kind::MySql), mariadb = mysql_stores(Kind::MariaDb)
);

async fn take_over<S: Sql, A>(locks: &Locks, old: &FencedAll<S, A>, name: &str, store: &S) {
    assert!(locks.revoke(name, old.of(name).unwrap().token()).await.unwrap());
    locks.lock(name).claim(store).await.unwrap().release().await.unwrap();
    old.guards().check().expect("only the store knows of the takeover");
}

async fn the_takeover_of_any_one_lock_refuses_the_transaction<S: Sql>([ours, theirs]: [S; 2]) {
    let locks = locks();
    for (balance, name) in (1..).zip(NAMES) {
        for own_transaction in [false, true] {
            let old = locks.lock_all(NAMES).claim(&ours).await.unwrap();
            let mut tx = old.begin().await.unwrap();
            for id in [1, 2] {
                S::run(&mut tx, &update(id, balance)).await.unwrap();
            }
            S::commit(tx).await.unwrap();

            take_over(&locks, &old, name, &theirs).await;
            let refusal = if own_transaction {
                old.enter(&mut *ours.begin_unfenced().await).await
            } else {
                old.begin().await.map(drop)
            };
            let refusal = fails_with(ErrorKind::Fenced, refusal);
            assert!(refusal.to_string().contains(name), "{refusal}");
            assert_eq!([theirs.balance(1).await, theirs.balance(2).await], [balance; 2]);
        }
    }
}

async fn a_later_writer_of_any_one_lock_refuses_the_readers_transaction<S: Sql>(stores: [S; 2]) {
    let (locks, [ours, theirs]) = (locks(), stores);
    for name in NAMES {
        let old = locks.lock_all(NAMES).shared().claim(&ours).await.unwrap();
        S::commit(old.begin().await.unwrap()).await.unwrap();
        take_over(&locks, &old, name, &theirs).await;
        fails_with(ErrorKind::Fenced, old.begin().await);
    }
}

async fn a_readers_transaction_cannot_write<S: Sql>([ours, theirs]: [S; 2]) {
    let locks = locks();
    let readers = locks.lock_all(NAMES).shared().claim(&ours).await.unwrap();
    for write in [&update(1, 7), "INSERT INTO accounts VALUES (3, 7)", "DELETE FROM accounts"] {
        let mut tx = readers.begin().await.unwrap();
        assert_eq!(S::run(&mut tx, &select(1)).await.unwrap(), Some(0));
        let error = S::run(&mut tx, write).await.unwrap_err();
        assert!(is_read_only(&error), "{write}: {error}");
    }
    readers.release().await.unwrap();
    assert_eq!(theirs.unfenced("SELECT count(*) FROM accounts WHERE balance = 0").await, Some(2));

    // The readers' connections go back to the pool fit for a writer.
    let writers = locks.lock_all(NAMES).claim(&ours).await.unwrap();
    let mut tx = writers.begin().await.unwrap();
    S::run(&mut tx, &update(1, 7)).await.unwrap();
    S::commit(tx).await.unwrap();
    assert_eq!(theirs.balance(1).await, 7);
}

#[tokio::test]
async fn the_takeover_of_any_one_lock_ends_an_open_postgres_transaction() {
    let (database, locks) = (bank().await, locks());
    let (ours, theirs) = (store_at(&database), store_at(&database));
    for name in NAMES {
        let old = locks.lock_all(NAMES).claim(&ours).await.unwrap();
        let mut tx = old.begin().await.unwrap();
        sqlx::raw_sql("UPDATE accounts SET balance = 7").execute(&mut *tx).await.unwrap();
        take_over(&locks, &old, name, &theirs).await;
        tx.commit().await.unwrap_err();
        assert_eq!([theirs.balance(1).await, theirs.balance(2).await], [0, 0]);
    }
}

#[tokio::test]
async fn the_bank_example_keeps_its_total_through_freezes() {
    let database = bank().await;
    let mut example = Command::new(example_binary("bank"));
    let output = example.env("DATABASE_URL", database.url()).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    let stdout = String::from_utf8_lossy(&output.stdout);
    println!("{stdout}");
    let counts = Vec::from_iter(stdout.lines().filter_map(|line| line.split_once(": ")));
    assert_eq!(counts.len(), 5);
    for (what, count) in counts {
        assert!(count.parse::<u32>().unwrap() > 0, "no {what}");
    }
    assert!(stdout.ends_with("every accepted audit saw 5000\n"));
    let total = "SELECT sum(balance)::bigint FROM example_bank";
    assert_eq!(store_at(&database).unfenced(total).await, Some(5000));
}
