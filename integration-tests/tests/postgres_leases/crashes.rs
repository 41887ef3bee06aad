//! Leases across a crash and a failover.

use std::time::Duration;

use integration_tests::{LONG_TTL, NAME, Postgres, PostgresPair, SOON, fails_with, holder};
use leasehold::{ErrorKind, Locks};
use leasehold_postgres::PostgresBackend;

fn client(url: &str, timeout: Duration) -> Locks {
    Locks::builder(PostgresBackend::new(url).unwrap())
        .ttl(LONG_TTL)
        .timeout(timeout)
        .build()
        .unwrap()
}

#[tokio::test]
async fn a_crash_loses_no_grant_though_commits_are_asynchronous_by_default() {
    let postgres = Postgres::start_with(&["synchronous_commit=off", "wal_writer_delay=10s"]).await;
    let locks = client(&postgres.database().url(), SOON);
    let held = locks.lock(NAME).await.unwrap();
    postgres.crash().await;
    postgres.recover().await;

    assert_eq!(holder(&locks, NAME).await, Some(held.token()));
    held.release().await.unwrap();
    assert!(locks.lock(NAME).await.unwrap().token() > held.token());
}

#[tokio::test]
async fn a_grant_that_no_standby_has_confirmed_is_not_given() {
    let pair = PostgresPair::start().await;
    let url = pair.primary().database().url();
    let held = client(&url, SOON).lock(NAME).await.unwrap();
    let impatient = client(&url, Duration::from_secs(2));
    pair.link().freeze();
    let unconfirmed = pair.primary().cancelling_waits(impatient.lock("other").into_future()).await;
    fails_with(ErrorKind::Unavailable, unconfirmed);

    pair.fail_over().await;
    let locks = client(&pair.primary().database().url(), SOON);
    assert_eq!(holder(&locks, NAME).await, Some(held.token()));
}
