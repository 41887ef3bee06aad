//! PgBouncer as it comes, and set up in ways that do not work.

use integration_tests::{PgBouncer, Postgres, fails_with};
use leasehold::ErrorKind;
use leasehold::adapter::Verdict;
use leasehold_postgres::PostgresStore as Pg;

use super::bank::{ADD, bank, store_at};
use super::driver::Sql;
use super::findings::finding;
use super::memory_leases::task_in;

#[tokio::test]
async fn a_pgbouncer_with_its_default_settings_works() {
    let bouncer = PgBouncer::start_with(Postgres::shared().await, "").await;
    let store = store_at(&bank().await.via(bouncer.address()));
    let task = task_in(&store).await;
    task.step("add", &()).transact(async |tx| Pg::run(tx, ADD).await).await.unwrap();
    assert_eq!(store.balance(1).await, 5);
    assert_eq!(finding(&store, "transactions").await.0, Verdict::Passed);
}

#[tokio::test]
async fn statement_mode_and_a_refused_parameter_are_named() {
    let bouncer = PgBouncer::start_with(Postgres::shared().await, "pool_mode = statement").await;
    let database = bank().await.via(bouncer.address());
    let store = store_at(&database);
    let error = fails_with(ErrorKind::Invalid, task_in(&store).await.data().begin().await);
    assert!(error.to_string().contains("pool_mode"), "{error}");
    let (verdict, words) = finding(&store, "transactions").await;
    assert!(verdict == Verdict::Warning && words.contains("pool_mode"), "{words}");

    let url = format!("{}?options=-c%20work_mem%3D8MB", database.url());
    let error = fails_with(ErrorKind::Invalid, Pg::connect(&url).await);
    assert!(error.to_string().contains("ignore_startup_parameters"), "{error}");
}
