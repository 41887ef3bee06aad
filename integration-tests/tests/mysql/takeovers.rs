//! A claim, and the transactions that are open when it comes.

use std::time::Duration;

use futures_util::future::join_all;
use integration_tests::{Kind, attached, fails_with, fence, reader, run_on, writer};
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
    old_connections_are_forgotten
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
    let _holder = writer(&store, "job", 1).await;
    let forget = "SET pseudo_thread_id = 50000; SELECT id INTO @id FROM leasehold_gates;
        INSERT INTO leasehold_entered VALUES (@id, 1, 2), (@id, 2, 2), (@id, 49999, 2);
        CALL leasehold_forget_connections(@id)";
    database.as_admin().execute(forget).await;
    assert_eq!(database.number("SELECT MIN(connection_id) FROM leasehold_entered").await, 49999);
}
