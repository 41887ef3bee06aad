//! A file that cannot grow. Limits stand in for a full disk, which takes privileges to make.

use std::time::Duration;

use integration_tests::{Kind, NAME, SOON, Target, assert_found, fails_with, open_sqlite};
use leasehold::adapter::Verdict;
use leasehold::{ErrorKind, Store};
use leasehold_sqlite::SqliteStore;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{SqliteConnection, SqlitePool};

use super::sh;

/// Runs `script` where no file may grow beyond `blocks` of 512 bytes.
async fn limited(target: &Target, blocks: u32, script: &str) -> (i32, String) {
    let limit = format!("export LEASEHOLD_TIMEOUT=2s; trap '' XFSZ; ulimit -f {blocks}");
    sh(target, &format!("{limit}; {script}")).await
}

#[track_caller]
fn assert_names_only_the_disk((code, said): (i32, String), expected: i32) {
    assert!(code == expected && said.contains("the disk is full"), "{code}: {said}");
    assert!(said.lines().count() == 1 && !said.contains("did not answer"), "{said}");
}

#[tokio::test]
async fn a_file_that_cannot_be_opened_for_lack_of_room_says_so() {
    let target = Target::private(Kind::Sqlite).await;
    assert_names_only_the_disk(limited(&target, 16, "leasehold run job -- true").await, 69);
}

/// While the result lives, SQLite cannot reuse the room of the log.
async fn keep_the_log(target: &Target) -> SqliteConnection {
    target.client().lock(NAME).await.unwrap().release().await.unwrap();
    let mut reader = open_sqlite(&target.backend_url()).await.unwrap();
    let read = sqlx::raw_sql("BEGIN; SELECT * FROM leasehold_generation");
    read.execute(&mut reader).await.unwrap();
    reader
}

/// Runs a wrapper whose command makes the log grow beyond the wrapper's limit.
async fn fill_under_a_holder(target: &Target) -> (i32, String) {
    let grow = "ulimit -S -f unlimited; for n in $(seq 12); do leasehold run other -- true; done";
    let script = format!(
        "export LEASEHOLD_STORE=; trap '' XFSZ; ulimit -S -f 256
         leasehold run job --ttl 5m --timeout 2s -- sh -c 'export LEASEHOLD_TIMEOUT=30s; {grow}'"
    );
    sh(target, &script).await
}

#[tokio::test]
async fn an_acquire_that_cannot_be_committed_says_so_and_leaves_nothing_to_release() {
    let target = Target::private(Kind::Sqlite).await;
    let (_reader, locks) = (keep_the_log(&target).await, target.client());
    for _ in 0..3 {
        locks.lock(NAME).await.unwrap().release().await.unwrap();
    }

    assert_names_only_the_disk(limited(&target, 64, "leasehold run job -- true").await, 69);

    assert_eq!(locks.status("job").await.unwrap(), None);
}

#[tokio::test]
async fn a_release_that_cannot_be_committed_says_why() {
    let target = Target::private(Kind::Sqlite).await;
    let _reader = keep_the_log(&target).await;
    assert_names_only_the_disk(fill_under_a_holder(&target).await, 0);
}

#[tokio::test]
async fn a_holder_reuses_the_room_of_a_log_that_cannot_grow() {
    let target = Target::private(Kind::Sqlite).await;
    assert_eq!(fill_under_a_holder(&target).await, (0, String::new()));
    assert_eq!(target.client().status("job").await.unwrap(), None);
}

async fn store_with(target: &Target, options: SqliteConnectOptions) -> SqliteStore {
    let options = options.filename(target.data_file()).create_if_missing(true);
    SqliteStore::from_pool(SqlitePool::connect_with(options).await.unwrap())
}

#[tokio::test]
async fn a_write_that_finds_no_room_is_not_applied_and_the_next_goes_on() {
    let target = Target::private(Kind::Sqlite).await;
    let store =
        store_with(&target, SqliteConnectOptions::new().pragma("max_page_count", "50")).await;
    let locks = target.builder(&target.backend_url()).timeout(Duration::from_secs(2));
    let held = locks.build().unwrap().lock(NAME).claim(&store).await.unwrap();

    let refused = fails_with(ErrorKind::Unavailable, held.put("key", vec![0; 300_000]).await);

    assert!(refused.to_string().contains("the disk is full"), "{refused}");
    held.put("key", "small").await.unwrap();
}

#[tokio::test]
async fn an_inspection_reports_the_disk_and_a_pool_that_does_not_sync() {
    let target = Target::private(Kind::Sqlite).await;
    let inspect = async |store: &dyn Store| store.inspect(&target.namespace, SOON).await;
    let plain = store_with(&target, SqliteConnectOptions::new()).await;
    assert_found(&inspect(&plain).await, "persistence", Verdict::Warning, "journal_mode=WAL");
    plain.pool().close().await;

    let wal = SqliteConnectOptions::new().journal_mode(SqliteJournalMode::Wal);
    let lax = store_with(&target, wal.synchronous(SqliteSynchronous::Normal)).await;
    assert_found(&inspect(&lax).await, "persistence", Verdict::Fault, "synchronous=FULL");

    let (own, locks) = (target.store(), target.client());
    assert_found(&inspect(&*own).await, "persistence", Verdict::Passed, "");
    assert_found(&locks.inspect().await, "free space", Verdict::Passed, "");
    locks.lock(NAME).await.unwrap().release().await.unwrap();
    sh(&target, "ln leases.db other.db").await;
    assert_found(&locks.inspect().await, "file system", Verdict::Fault, "hard link");
}
