//! What the servers do by themselves, and the procedures therefore guard against.

use integration_tests::{Kind, run_on};

use super::{begin_at, run};
use crate::sql::bank::{mysql_bank, select, update};

run_on!(the_traps_are_there as one_thread: mysql, mariadb);
async fn the_traps_are_there(kind: Kind) {
    let (database, _) = mysql_bank(kind).await;
    let (mut one, mut other) =
        (begin_at(&database, "REPEATABLE READ").await, database.connection().await);

    // A locking read sees what the transaction's other reads do not.
    run(&mut one, &select(2)).await.unwrap();
    run(&mut other, &update(1, 5)).await.unwrap();
    assert_eq!(run(&mut one, &(select(1) + " FOR UPDATE")).await, Ok(Some(5)));
    assert_eq!(run(&mut one, &select(1)).await, Ok(Some(0)));

    // The lock on a missing row keeps other rows out.
    assert_eq!(run(&mut one, &(select(7) + " LOCK IN SHARE MODE")).await, Ok(None));
    let insert = "SET innodb_lock_wait_timeout = 1; INSERT INTO accounts VALUES (8, 0)";
    assert_eq!(run(&mut other, insert).await, Err(1205));

    // An error leaves the transaction open, and DDL commits it.
    run(&mut one, &update(2, 1)).await.unwrap();
    assert_eq!(run(&mut one, "SIGNAL SQLSTATE '45000'").await, Err(1644));
    run(&mut one, &format!("CREATE TABLE t (id int); {}; ROLLBACK", update(1, 2))).await.unwrap();
    assert_eq!([database.number(&select(1)).await, database.number(&select(2)).await], [2, 1]);

    let alike = "SELECT 'a' = 'A' AND 'a' = 'á' AND 'a' COLLATE utf8mb4_bin = 'a '";
    assert_eq!(database.number(alike).await, 1);
}
