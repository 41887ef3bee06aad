//! A transaction from `begin` ends only with its commit or its rollback.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use integration_tests::{Kind, fails_with, run_on, writer};
use leasehold::ErrorKind;
use leasehold_mysql::MySqlStore;
use sqlx::Connection;
use sqlx::query::Query;

use super::run;
use crate::sql::bank::{ADD, mysql_bank, select, update};

run_on!(
    no_statement_commits_it,
    nothing_runs_unfenced_after_a_deadlock,
    a_crowd_waits_for_the_connections,
    a_commit_after_a_dropped_query_tells_the_truth
    as one_thread: mysql, mariadb
);

async fn no_statement_commits_it(kind: Kind) {
    let (database, [store, _]) = mysql_bank(kind).await;
    let holder = writer(&store, "job", 1).await;
    let mut tx = holder.begin().await.unwrap();
    run(&mut tx, &update(1, 5)).await.unwrap();
    for ending in [
        "CREATE TABLE t (id int)",
        "TRUNCATE accounts",
        "LOCK TABLES accounts WRITE",
        "BEGIN",
        "COMMIT",
    ] {
        assert_eq!(run(&mut tx, ending).await, Err(1399), "{ending}");
    }
    tx.rollback().await.unwrap();
    assert_eq!(database.number(&select(1)).await, 0);

    let mut tx = holder.begin().await.unwrap();
    for (id, is_kept) in [(1, true), (2, false)] {
        let mut nested = tx.begin().await.unwrap();
        run(&mut nested, &update(id, 5)).await.unwrap();
        if is_kept {
            nested.commit().await.unwrap();
        }
    }
    assert_eq!(database.number(&select(1)).await, 0);
    tx.commit().await.unwrap();
    assert_eq!([database.number(&select(1)).await, database.number(&select(2)).await], [5, 0]);
}

async fn nothing_runs_unfenced_after_a_deadlock(kind: Kind) {
    let (database, [store, _]) = mysql_bank(kind).await;
    let holder = writer(&store, "job", 1).await;
    let (mut one, mut other) = (holder.begin().await.unwrap(), holder.begin().await.unwrap());
    let [first, second] = [update(1, 5), update(2, 5)];
    run(&mut one, &first).await.unwrap();
    run(&mut other, &second).await.unwrap();
    let (mut victim, winner) = match tokio::join!(run(&mut one, &second), run(&mut other, &first)) {
        (Err(1213), Ok(_)) => (one, other),
        (Ok(_), Err(1213)) => (other, one),
        found => panic!("{found:?}"),
    };
    winner.rollback().await.unwrap();

    run(&mut victim, &update(1, 7)).await.unwrap_err();
    fails_with(ErrorKind::Unavailable, victim.commit().await);
    assert_eq!(database.number("SELECT MAX(balance) FROM accounts").await, 0);
    holder.begin().await.unwrap().commit().await.unwrap();
}

async fn a_crowd_waits_for_the_connections(kind: Kind) {
    let (database, _) = mysql_bank(kind).await;
    let store = MySqlStore::new(&(database.url() + "?connection_limit=2")).unwrap();
    let add = async |number: u32| {
        let mut tx = writer(&store, &number.to_string(), 1).await.begin().await?;
        run(&mut tx, ADD).await.unwrap();
        if number.is_multiple_of(2) { tx.commit().await } else { Ok(()) }
    };
    try_join_all((0..100).map(add)).await.unwrap();
    assert_eq!(database.number(&select(1)).await, 250);
}

/// The driver does not know how many packets the answer to a dropped query still has.
async fn a_commit_after_a_dropped_query_tells_the_truth(kind: Kind) {
    let (database, _) = mysql_bank(kind).await;
    let store = MySqlStore::new(&(database.url() + "?connection_limit=1")).unwrap();
    let holder = writer(&store, "job", 1).await.with_timeout(Duration::from_secs(3));
    let queries =
        [("DO 1", 0), ("DO ?", 1), ("SELECT 1", 0), ("SELECT ?, ?", 2), ("DO ?, ?, ?, ?", 4)];
    for (balance, (sql, parameters)) in (1..).zip(queries) {
        let mut tx = holder.begin().await.unwrap();
        run(&mut tx, &update(1, balance)).await.unwrap();
        let query = (0..parameters).fold(sqlx::query(sql), Query::bind);
        drop(query.execute(&mut *tx).now_or_never());
        match tx.commit().await {
            Ok(()) => assert_eq!(database.number(&select(1)).await, balance, "{sql}"),
            Err(error) if error.kind() == ErrorKind::Indeterminate => {}
            Err(error) => assert_ne!(database.number(&select(1)).await, balance, "{sql}: {error}"),
        }
        let mut next = holder.begin().await.unwrap();
        assert_eq!(run(&mut next, "SELECT 42").await, Ok(Some(42)), "{sql}");
    }
}
