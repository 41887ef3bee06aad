//! A claim, and the transactions that are open when it comes.

use std::time::Duration;

use futures_util::future::join_all;
use integration_tests::{
    Kind, SOON, attached, eventually, fails_with, fence, reader, run_on, writer,
};
use leasehold::{ErrorKind, Mode, Store};
use leasehold_mysql::MySqlStore;

use super::{LEVELS, begin_at, enter, run};
use crate::sql::bank::{mysql_bank, select, update};
use crate::sql::driver::Sql;

run_on!(
    a_frozen_holder_is_ended_and_blocks_neither_the_claim_nor_its_rows,
    a_claim_ends_no_live_holder,
    a_busy_old_holder_does_not_starve_the_claim,
    a_prune_ends_the_last_holders_transaction,
    old_connections_are_forgotten,
    a_frozen_holder_is_ended_after_a_rollback_to_a_savepoint
    as one_thread: mysql, mariadb
);

async fn a_frozen_holder_is_ended_and_blocks_neither_the_claim_nor_its_rows(kind: Kind) {
    let (database, [ours, theirs]) = mysql_bank(kind).await;
    let modes =
        [(Mode::Writer, Mode::Writer), (Mode::Writer, Mode::Reader), (Mode::Reader, Mode::Writer)];
    let cases = LEVELS.map(|level| (level, modes[0])).into_iter();
    for (level, (first, second)) in cases.chain(modes[1..].iter().map(|it| (LEVELS[1], *it))) {
        let name = format!("{level} {first:?} {second:?}");
        let old = attached(&ours, fence(&name, first, 1)).claim().await.unwrap();
        let mut frozen = begin_at(&database, level).await;
        run(&mut frozen, &format!("{}; {}", enter(old.fence()), update(1, 5))).await.unwrap();

        let _new = attached(&theirs, fence(&name, second, 2)).claim().await.unwrap();
        assert_eq!(database.number(&(select(1) + " FOR UPDATE NOWAIT")).await, 0, "{name}");
        MySqlStore::run(&mut frozen, "COMMIT").await.unwrap_err();
        fails_with(ErrorKind::Fenced, old.check().await);
    }

    let old = writer(&ours, "from Rust", 1).await;
    let mut frozen = old.begin().await.unwrap();
    run(&mut frozen, &update(1, 5)).await.unwrap();
    let mut tx = writer(&theirs, "from Rust", 2).await.begin().await.unwrap();
    assert_eq!(run(&mut tx, &(select(1) + " FOR UPDATE NOWAIT")).await, Ok(Some(0)));
    frozen.commit().await.unwrap_err();
    let refusal = fails_with(ErrorKind::Fenced, old.begin().await);
    assert_eq!(refusal.token_to_beat().unwrap().get(), 2);
    fails_with(
        ErrorKind::Fenced,
        attached(&ours, fence("from Rust", Mode::Writer, 2)).begin().await,
    );
}

async fn a_claim_ends_no_live_holder(kind: Kind) {
    let (database, [ours, theirs]) = mysql_bank(kind).await;
    let (old, other, sharer) = (
        writer(&ours, "job", 5).await,
        writer(&ours, "other", 5).await,
        reader(&ours, "shared", 5).await,
    );
    // This connection has served the old holder, and now serves others.
    let mut live = begin_at(&database, "REPEATABLE READ").await;
    let [first, second, third] = [&old, &other, &sharer].map(|it| enter(it.fence()));
    run(&mut live, &format!("{first}; COMMIT; BEGIN; {second}; {third}; {}", update(2, 5)))
        .await
        .unwrap();
    let _frozen = old.begin().await.unwrap();

    drop(writer(&theirs, "job", 6).await);
    drop(reader(&theirs, "shared", 6).await);
    drop(attached(&theirs, other.fence().clone()).claim().await.unwrap());
    fails_with(ErrorKind::Fenced, attached(&theirs, fence("other", Mode::Writer, 4)).claim().await);
    other.put("note", "beside its own transaction").await.unwrap();
    run(&mut live, "COMMIT").await.unwrap();
    assert_eq!(database.number(&select(2)).await, 5);
}

async fn a_busy_old_holder_does_not_starve_the_claim(kind: Kind) {
    let (_, [ours, theirs]) = mysql_bank(kind).await;
    let old = writer(&ours, "job", 1).await;
    let mut first = Some(old.begin().await.unwrap());
    // Each begins its next transaction before it ends the last, so the gate is never free.
    let overlap = async |mut last| {
        loop {
            match old.begin().await {
                Ok(next) => drop(Option::replace(&mut last, next)),
                Err(error) => return error.kind(),
            }
            tokio::task::yield_now().await;
        }
    };
    let (ends, _) =
        tokio::join!(join_all((0..3).map(|_| overlap(first.take()))), writer(&theirs, "job", 2));
    assert_eq!(ends, [ErrorKind::Fenced; 3]);
}

async fn a_prune_ends_the_last_holders_transaction(kind: Kind) {
    let (database, [ours, theirs]) = mysql_bank(kind).await;
    let last = writer(&ours, "job", 1).await;
    let mut frozen = last.begin().await.unwrap();
    run(&mut frozen, &update(1, 5)).await.unwrap();
    theirs.prune(last.fence(), Duration::from_secs(20)).await.unwrap();
    frozen.commit().await.unwrap_err();
    fails_with(ErrorKind::Fenced, last.begin().await);
    let tables = ["names", "marks", "gates", "entered", "values"];
    let counts = tables.map(|table| format!("(SELECT COUNT(*) FROM leasehold_{table})"));
    assert_eq!(database.number(&format!("SELECT {}", counts.join(" + "))).await, 0);
}

async fn old_connections_are_forgotten(kind: Kind) {
    let (database, [store, _]) = mysql_bank(kind).await;
    let holder = writer(&store, "job", 1).await;
    let rows = Vec::from_iter((1..300).map(|gone| format!("(@id, {}, 2)", gone << 20))).join(",");
    database
        .execute(&format!(
            "SELECT id INTO @id FROM leasehold_gates; INSERT INTO leasehold_entered VALUES {rows}"
        ))
        .await;
    let mut slow = holder.begin().await.unwrap();
    eventually(SOON, "only the newest rows are left", async || {
        for _ in 0..100 {
            holder.begin().await.unwrap().commit().await.unwrap();
        }
        database.number("SELECT COUNT(*) FROM leasehold_entered WHERE era = 2").await <= 66
    })
    .await;

    // Its row was locked, so a claim still finds it.
    drop(writer(&store, "job", 2).await);
    MySqlStore::run(&mut slow, "SELECT 1").await.unwrap_err();
}

/// InnoDB then removes the row that names the connection, and keeps the lock on the gate.
async fn a_frozen_holder_is_ended_after_a_rollback_to_a_savepoint(kind: Kind) {
    let (database, [ours, theirs]) = mysql_bank(kind).await;
    let (old, other) = (writer(&ours, "job", 1).await, writer(&ours, "other", 1).await);
    let mut connections = Vec::new();
    for holder in [&old, &other] {
        let mut connection = begin_at(&database, "REPEATABLE READ").await;
        let locking = select(1) + " LOCK IN SHARE MODE";
        let nested = format!("{locking}; SAVEPOINT s; {}; ROLLBACK TO s", enter(holder.fence()));
        run(&mut connection, &nested).await.unwrap();
        connections.push(connection);
    }
    drop(writer(&theirs, "job", 2).await);
    MySqlStore::run(&mut connections[0], "COMMIT").await.unwrap_err();
    run(&mut connections[1], "COMMIT").await.unwrap();
}
