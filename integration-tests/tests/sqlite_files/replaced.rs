//! A file that is deleted, replaced or restored while it is in use.

use std::time::Duration;

use integration_tests::{Kind, LONG_TTL, NAME, SOON, Target, Waiter, fails_with, run_on};
use leasehold::{ErrorKind, Locks};
use leasehold_sqlite::SqliteBackend;
use tokio::time::timeout;

use super::sh;

/// The leases are in `state/`, which `current` is a link to.
const SET_UP: &str = "mkdir state; ln -s state current; leasehold run first -- true";
const NEWCOMER: &str = "leasehold run the-lock --no-wait --timeout 1s -- true";

struct Rig {
    target: Target,
    locks: Locks,
}

impl Rig {
    async fn new() -> Self {
        let target = Target::private(Kind::Sqlite).await;
        let path = target.folder().join("current/leases.db");
        let set_up = format!("export LEASEHOLD_BACKEND=sqlite:{path:?}; {SET_UP}");
        let backup = format!("{set_up}; mkdir backup; cp state/* backup");
        assert_eq!(sh(&target, &backup).await, (0, String::new()));
        let locks = target.builder(&format!("sqlite:{}", path.display())).build().unwrap();
        Self { target, locks }
    }

    async fn sh(&self, script: &str) -> (i32, String) {
        let script = format!("export LEASEHOLD_BACKEND=sqlite:current/leases.db; {script}");
        sh(&self.target, &script).await
    }
}

async fn by(script: &'static str) -> &'static str {
    script
}

run_on!(
    nobody_enters_until_the_holder_has_stopped_and_then_all_goes_on:
    deleted = by("rm state/leases.db"),
    deleted_whole = by("rm state/*"),
    log_deleted = by("rm state/*-wal state/*-shm"),
    folder_deleted = by("rm -r state; mkdir state"),
    replaced = by("rm state/*; cp backup/* state"),
    link_changed = by("rm current; ln -s backup current"),
    restored_by_sqlite = by("sqlite3 -cmd '.timeout 9000' state/leases.db '.restore backup/leases.db'")
);
async fn nobody_enters_until_the_holder_has_stopped_and_then_all_goes_on(mishap: &str) {
    let rig = Rig::new().await;
    // The lease is lost after a third of this. The rest is for the newcomer's second try.
    let held = rig.locks.lock(NAME).ttl(Duration::from_secs(9)).await.unwrap();
    assert_eq!(rig.sh(mishap).await, (0, String::new()));

    let (code, said) = rig.sh(NEWCOMER).await;
    assert!(code == 69 && said.contains("deleted, replaced or restored"), "{code}: {said}");
    assert_eq!(said.lines().count(), 1, "{said}");

    timeout(SOON, held.lost()).await.expect("the holder notices");
    assert_eq!(rig.sh(NEWCOMER).await.0, 69, "the holder had no time to stop");
    drop(held);
    let _again = rig.locks.lock(NAME).await.unwrap();
    assert_eq!(rig.sh(NEWCOMER).await.0, 75);
}

#[tokio::test]
async fn a_lost_guard_that_is_kept_shuts_others_out_only_until_its_lease_would_end() {
    let rig = Rig::new().await;
    let kept = rig.locks.lock(NAME).await.unwrap();
    let waiter = Waiter::queue(rig.locks.lock(NAME), &rig.locks, NAME).await;
    rig.sh("rm state/*").await;

    let _next = waiter.granted_within(SOON).await;

    assert!(!kept.is_held());
}

#[tokio::test]
async fn other_files_in_the_folder_and_other_paths_to_the_file_are_no_mishap() {
    let rig = Rig::new().await;
    let _held = rig.locks.lock(NAME).ttl(LONG_TTL).await.unwrap();
    rig.sh("ln -s state/leases.db link.db").await;

    for (path, code) in [("state/leases.db", 75), ("link.db", 75), ("state/leases.dc", 0)] {
        let (exited, said) = rig.sh(&format!("LEASEHOLD_BACKEND=sqlite:{path} {NEWCOMER}")).await;
        assert_eq!(exited, code, "{path}: {said}");
    }
}

#[tokio::test]
async fn a_file_with_a_hard_link_is_refused_and_its_holder_goes_on() {
    let rig = Rig::new().await;
    let held = rig.locks.lock(NAME).await.unwrap();
    rig.sh("ln state/leases.db other.db").await;

    let refused = SqliteBackend::new(rig.target.folder().join("other.db"));

    assert!(fails_with(ErrorKind::Invalid, refused).to_string().contains("hard link"));
    held.release().await.unwrap();
}

#[tokio::test]
async fn a_store_whose_file_is_gone_confirms_no_write() {
    let target = Target::private(Kind::Sqlite).await;
    let locks = target.builder(&target.backend_url()).timeout(Duration::from_secs(2));
    let held = locks.build().unwrap().lock(NAME).claim(&target.store()).await.unwrap();
    sh(&target, "rm data.db*").await;

    let message = fails_with(ErrorKind::Unavailable, held.put("key", "lost").await).to_string();

    assert!(message.contains("was deleted, moved or replaced"), "{message}");
}
