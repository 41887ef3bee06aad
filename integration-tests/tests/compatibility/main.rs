//! What a release has stored or promised, every later version must still read or do.
//!
//! Each folder in `integration-tests/released` is from one release, and never changes.

mod contracts;
mod fleet;
mod reading;
mod site;
mod writing;

use std::path::{Path, PathBuf};

use integration_tests::DataDir;

use crate::site::{Kind, Site};

fn releases() -> Vec<PathBuf> {
    let folders = Path::new(env!("CARGO_MANIFEST_DIR")).join("released").read_dir().unwrap();
    let folders = Vec::from_iter(folders.map(|folder| folder.unwrap().path()));
    assert!(!folders.is_empty());
    folders
}

async fn read(kind: Kind, folder: &Path) {
    let facts = std::fs::read(kind.file(folder, "json")).unwrap();
    let site = Site::load(kind, folder).await;
    reading::check(&site, &serde_json::from_slice(&facts).unwrap()).await;
}

/// Keeps the writer of fixtures working. `LEASEHOLD_NEW_FIXTURES` names a folder to keep them in.
async fn write_and_read(kind: Kind) {
    let scratch = DataDir::create();
    let kept = std::env::var_os("LEASEHOLD_NEW_FIXTURES").map(PathBuf::from);
    let folder = kept.as_deref().unwrap_or(scratch.path());
    writing::write(&Site::start(kind).await, folder).await;
    read(kind, folder).await;
}

macro_rules! on {
    ($($name:ident: $kind:ident),*) => {$(
        mod $name {
            use super::*;

            #[tokio::test]
            async fn what_each_release_stored_opens_whole() {
                for folder in releases() {
                    read(Kind::$kind, &folder).await;
                }
            }

            #[tokio::test]
            async fn what_this_version_stores_opens_whole() {
                write_and_read(Kind::$kind).await;
            }

            #[tokio::test]
            async fn the_last_release_and_this_version_exclude_and_fence_each_other() {
                fleet::both_exclude_and_fence_each_other(&Site::start(Kind::$kind).await).await;
            }

            #[tokio::test]
            async fn the_last_release_and_this_version_run_steps_of_one_task_at_once() {
                fleet::both_run_steps_of_one_task_at_once(&Site::start(Kind::$kind).await).await;
            }

            #[tokio::test]
            async fn the_last_release_ignores_lanes_and_prunes_them() {
                fleet::the_release_ignores_lanes_and_prunes_them(&Site::start(Kind::$kind).await).await;
            }
        }
    )*};
}

on!(redis: Redis, etcd: Etcd, sqlite: Sqlite, postgres: Postgres);
