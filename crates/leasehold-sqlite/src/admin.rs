//! Inspecting a file's disk, settings and marks.

use std::path::Path;
use std::time::Duration;

use leasehold::adapter::{Finding, Verdict};
use leasehold::{Namespace, Result};
use nix::sys::statvfs::statvfs;

use crate::database::Database;
use crate::errors::failure;
use crate::file::{Mounts, hazard, resolved};

/// The log alone grows to 4 MiB before SQLite reuses it.
const ENOUGH_FREE_MIB: u128 = 16;
/// The value of `PRAGMA synchronous` from which every commit is synced.
const SYNCHRONOUS_FULL: i64 = 2;

pub(crate) fn inspect_disk(path: &Path) -> Vec<Finding> {
    let path = resolved(path);
    vec![file_system(&path), free_space(&path)]
}

fn file_system(path: &Path) -> Finding {
    let mounts = Mounts::read();
    let (verdict, detail) = match (hazard(path, &mounts), mounts.of(path).map(|mount| mount.kind)) {
        (Some(hazard), _) => (Verdict::Fault, hazard),
        (None, None) => (Verdict::NotChecked, "this system does not tell".to_owned()),
        (None, Some(kind)) => match risk(&kind) {
            Some(risk) => (Verdict::Warning, format!("{kind} {risk}")),
            None => (Verdict::Passed, format!("{kind} is local")),
        },
    };
    Finding::new("file system", verdict, detail)
}

fn risk(kind: &str) -> Option<&'static str> {
    match kind.split('.').next()? {
        "tmpfs" | "ramfs" => Some("loses tokens and data at a reboot: use a disk"),
        "overlay" => {
            Some("is not shared with other containers, and goes with this one: use a volume")
        }
        "9p" | "virtiofs" | "vboxsf" | "fuse" | "fakeowner" => Some(
            "may be shared with another kernel, whose processes are not kept out: use a local disk",
        ),
        _ => None,
    }
}

fn free_space(path: &Path) -> Finding {
    let (verdict, detail) = match statvfs(path.parent().unwrap_or(path)) {
        Err(error) => (Verdict::NotChecked, error.to_string()),
        Ok(disk) => {
            let mib =
                (u128::from(disk.blocks_available()) * u128::from(disk.fragment_size())) >> 20;
            if mib < ENOUGH_FREE_MIB {
                let detail =
                    format!("{mib} MiB are left, and a full disk takes no write: make room");
                (Verdict::Warning, detail)
            } else {
                (Verdict::Passed, format!("{ENOUGH_FREE_MIB} MiB or more"))
            }
        }
    };
    Finding::new("free space", verdict, detail)
}

/// An application's own pool may have any settings.
pub(crate) async fn inspect_settings(database: &Database, timeout: Duration) -> Finding {
    let read = async {
        let settings = sqlx::query_as(
            "SELECT journal_mode, synchronous FROM pragma_journal_mode, pragma_synchronous",
        );
        settings.fetch_one(&mut *database.reader(timeout).await?).await.map_err(failure)
    };
    let settings: Result<(String, i64)> = read.await;
    let (verdict, detail) = match settings {
        Err(error) => return Finding::not_checked("persistence", &error),
        Ok((_, ..SYNCHRONOUS_FULL)) => {
            (Verdict::Fault, "a power cut undoes claims and writes: set synchronous=FULL")
        }
        Ok((mode, _)) if mode != "wal" => {
            (Verdict::Warning, "readers and writers block each other: set journal_mode=WAL")
        }
        Ok(_) => (Verdict::Passed, "every commit is synced"),
    };
    Finding::new("persistence", verdict, detail)
}

/// Finds what a restore has loaded without its mark, or without the counter of its versions.
pub(crate) async fn inspect_marks(
    database: &Database,
    namespace: &Namespace,
    timeout: Duration,
) -> Finding {
    let read = async {
        let lost = sqlx::query_as(
            "SELECT count(DISTINCT name), min(name) FROM leasehold_values v \
                LEFT JOIN leasehold_marks m USING (namespace, name) \
             WHERE namespace = ?1 AND name > '' AND (m.name IS NULL OR (m.state IS NULL AND key = char(31) || 'task') \
                OR version > coalesce((SELECT last_version FROM leasehold_namespaces WHERE namespace = ?1), 0))",
        );
        let mut reader = database.reader(timeout).await?;
        lost.bind(namespace.as_str()).fetch_one(&mut *reader).await.map_err(failure)
    };
    Finding::of_lost_marks(read.await)
}
