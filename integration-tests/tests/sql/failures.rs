//! Which failures of a `transact` step are worth another try.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use integration_tests::{SOON, eventually, fails_with, run_on};
use leasehold::{ErrorKind, Query, Resume, StepError, Task, Tasks};
use leasehold_postgres::PostgresStore as Pg;

use super::bank::{ADD, bank, postgres_bank, select, sqlite_bank, store_at};
use super::driver::Sql;
use super::memory_leases::{locks, task_in};

run_on!(
    a_statement_that_can_never_pass_is_invalid,
    the_cause_is_found_inside_other_errors
    as one_thread: postgres = postgres_bank(), sqlite = sqlite_bank()
);

/// Always under one name, which a failure gives back.
async fn attempt<S: Sql>(task: &Task<S>, sql: &str) -> leasehold::Result<Option<i64>> {
    let step = task.step("try", &()).transact(async |tx| {
        S::run(tx, ADD).await?;
        S::run(tx, sql).await
    });
    step.await
}

async fn a_statement_that_can_never_pass_is_invalid<S: Sql>([store, _]: [S; 2]) {
    let cards = "CREATE TABLE cards (
        account bigint REFERENCES accounts DEFERRABLE INITIALLY DEFERRED CHECK (account > 0))";
    store.unfenced(cards).await;
    let task = task_in(&store).await;
    for sql in [
        "SELEC 1",
        "SELECT 1 FROM nowhere",
        "SELECT nothing(1)",
        "SELECT abs(-9223372036854775807 - 1)",
        "INSERT INTO accounts VALUES (1, 0)",
        "INSERT INTO accounts VALUES (3, NULL)",
        "INSERT INTO cards VALUES (0)",
        // Only the commit finds this one.
        "INSERT INTO cards VALUES (9)",
    ] {
        fails_with(ErrorKind::Invalid, attempt(&task, sql).await);
    }
    assert_eq!(attempt(&task, &select(1)).await.unwrap(), Some(5));
}

#[derive(Debug)]
struct Wrapped(sqlx::Error);

impl std::fmt::Display for Wrapped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the application's own error")
    }
}

impl std::error::Error for Wrapped {
    /// As a transparent wrapper does, where the driver's error has a source.
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source().or(Some(&self.0))
    }
}

async fn the_cause_is_found_inside_other_errors<S: Sql>([store, _]: [S; 2]) {
    let task = task_in(&store).await;
    let syntax = S::run(&mut *store.begin_unfenced().await, "SELEC 1").await.unwrap_err();
    let causes: [(StepError, _); 6] = [
        (Wrapped(syntax).into(), ErrorKind::Invalid),
        (Wrapped(sqlx::Error::RowNotFound).into(), ErrorKind::Invalid),
        (sqlx::Error::ColumnNotFound("name".into()).into(), ErrorKind::Invalid),
        (leasehold::Error::invalid("a bad key").into(), ErrorKind::Invalid),
        (Wrapped(sqlx::Error::PoolTimedOut).into(), ErrorKind::Unavailable),
        (StepError::not_applied(sqlx::Error::RowNotFound), ErrorKind::Unavailable),
    ];
    for (cause, kind) in causes {
        fails_with(kind, task.step("try", &()).transact(async |_| Err::<(), _>(cause)).await);
    }
}

#[tokio::test]
async fn postgres_tells_by_the_sqlstate() {
    let task = task_in(&store_at(&bank().await)).await;
    for (kind, codes) in [
        (ErrorKind::Unavailable, "40001 40P01 53100 55P03 57014 25006 08006"),
        (ErrorKind::Invalid, "P0001 0A000 21000 22012 54000 LH002 LH003 AB123"),
        (ErrorKind::Denied, "42501"),
    ] {
        for code in codes.split(' ') {
            let raise = format!("DO $$ BEGIN RAISE SQLSTATE '{code}'; END $$");
            fails_with(kind, attempt(&task, &raise).await);
        }
    }
    fails_with(
        ErrorKind::Unavailable,
        attempt(&task, "SELECT pg_terminate_backend(pg_backend_pid())").await,
    );
    // The failure has aborted the transaction, although the step has not passed it on.
    let hiding = task
        .step("try", &())
        .transact(async |tx| Ok::<_, String>(Pg::run(tx, "SELEC 1").await.is_ok()));
    fails_with(ErrorKind::Invalid, hiding.await);
    assert_eq!(attempt(&task, &select(1)).await.unwrap(), Some(5));
}

#[tokio::test]
async fn a_worker_parks_the_task_even_if_its_handler_retries_what_is_transient() {
    let tasks = Tasks::new(locks(), store_at(&bank().await)).park_after(2);
    tasks.create("order", &()).await.unwrap();
    let tries = Arc::new(AtomicU32::new(0));
    let counter = Arc::clone(&tries);
    let handler = move |task: Task<Pg>| {
        let tries = Arc::clone(&counter);
        async move {
            loop {
                tries.fetch_add(1, Relaxed);
                match task.step("try", &()).transact(async |tx| Pg::run(tx, "SELEC 1").await).await
                {
                    Err(error) if error.is_transient() => {}
                    outcome => return outcome.map(drop),
                }
            }
        }
    };
    let tried_twice = eventually(SOON, "it is parked", || async {
        tries.load(Relaxed) >= 2 && matches!(tasks.resume("order").await, Ok(Resume::Parked))
    });
    tasks
        .worker("")
        .sweep_every(Duration::from_millis(50))
        .run(tried_twice, handler)
        .await
        .unwrap();
    assert_eq!(tries.load(Relaxed), 2);
    assert!(tasks.steps("order", &Query::all()).await.unwrap().items.is_empty());
}
