//! Many `transact` steps at once.

use futures_util::future::try_join_all;
use integration_tests::{Kind, attached, fails_with, resume, run_on, writer};
use leasehold::{ErrorKind, Task, Tasks};
use leasehold_mysql::MySqlStore;

use crate::sql::bank::mysql_bank;
use crate::sql::driver::Sql;
use crate::sql::memory_leases::{locks, task_in};

const BOOKINGS: &str = "CREATE TABLE bookings (id bigint)";

run_on!(
    of_two_twins_one_commits_and_the_other_replays,
    a_record_locks_no_gap_for_keys_that_are_missing,
    steps_of_many_tasks_do_not_deadlock,
    a_failure_says_whether_to_try_again
    as one_thread: mysql, mariadb
);

async fn book(task: &Task<MySqlStore>, step: u32, id: u32) -> leasehold::Result<Option<i64>> {
    let insert = format!("INSERT INTO bookings VALUES ({id}); SELECT {id}");
    task.step(step.to_string(), &()).transact(async |tx| MySqlStore::run(tx, &insert).await).await
}

async fn of_two_twins_one_commits_and_the_other_replays(kind: Kind) {
    let (database, [ours, theirs]) = mysql_bank(kind).await;
    database.execute(BOOKINGS).await;
    let task = task_in(&ours).await;
    let twin = Task::attach(attached(&theirs, task.data().fence().clone())).await.unwrap();
    for step in 0..30 {
        let (first, second) = tokio::join!(book(&task, step, 1), book(&twin, step, 2));
        assert_eq!(first.unwrap(), second.unwrap());
    }
    assert_eq!(database.number("SELECT COUNT(*) FROM bookings").await, 30);
}

/// With no value stored yet, there is only one gap.
async fn a_record_locks_no_gap_for_keys_that_are_missing(kind: Kind) {
    let (_, [store, _]) = mysql_bank(kind).await;
    let mut tx = writer(&store, "job", 1).await.begin().await.unwrap();
    let batch = ['a', 'd', '-'].map(|kind| format!("{kind}0001{:020}{kind}", 0)).concat();
    let record = format!(
        "CALL leasehold_record(UNHEX(SHA2('leasehold:job', 256)), 'leasehold', 1, '{batch}')"
    );
    MySqlStore::run(&mut tx, &record).await.unwrap();

    Tasks::new(locks(), store).create("other", &()).await.unwrap();
    tx.commit().await.unwrap();
}

async fn steps_of_many_tasks_do_not_deadlock(kind: Kind) {
    let (database, [store, _]) = mysql_bank(kind).await;
    database.execute(BOOKINGS).await;
    let tasks = Tasks::new(locks(), store);
    let work = async |number: u32| {
        let task = resume(&tasks, &number.to_string()).await;
        try_join_all((0..8).map(|step| book(&task, step, number))).await
    };
    try_join_all((0..20).map(work)).await.unwrap();
    assert_eq!(database.number("SELECT COUNT(*) FROM bookings").await, 160);
}

async fn a_failure_says_whether_to_try_again(kind: Kind) {
    let (database, [store, _]) = mysql_bank(kind).await;
    let task = task_in(&store).await;
    for (statement, expected) in [
        ("SELEC", ErrorKind::Invalid),
        ("INSERT INTO accounts VALUES (1, 0)", ErrorKind::Invalid),
        ("DROP TABLE accounts", ErrorKind::Invalid),
        ("SELECT * FROM mysql.user", ErrorKind::Denied),
        ("SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213", ErrorKind::Unavailable),
        ("KILL CONNECTION_ID()", ErrorKind::Unavailable),
    ] {
        let sql = format!("UPDATE accounts SET balance = 5; {statement}");
        fails_with(
            expected,
            task.step("step", &()).transact(async |tx| MySqlStore::run(tx, &sql).await).await,
        );
    }
    assert_eq!(database.number("SELECT MAX(balance) FROM accounts").await, 0);
}
