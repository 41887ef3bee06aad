//! Sorts SQLite's errors into leasehold's kinds.

use std::path::Path;

use leasehold::{Error, ErrorKind};
use nix::sys::statvfs::statvfs;

// Primary result codes.
const PERM: i32 = 3;
const BUSY: i32 = 5;
const LOCKED: i32 = 6;
const READONLY: i32 = 8;
const CORRUPT: i32 = 11;
const FULL: i32 = 13;
const CANTOPEN: i32 = 14;
const NOTADB: i32 = 26;
// Extended ones. SQLite gives these for a quota or a size limit, and for a full disk under `-shm`.
const IOERR_WRITE: i32 = 778;
const IOERR_SHMSIZE: i32 = 4874;

fn extended_code(error: &sqlx::Error) -> Option<i32> {
    error.as_database_error()?.code()?.parse().ok()
}

fn code(error: &sqlx::Error) -> Option<i32> {
    Some(extended_code(error)? & 0xff)
}

pub(crate) fn is_busy(error: &sqlx::Error) -> bool {
    matches!(code(error), Some(BUSY | LOCKED))
}

fn describe(error: &sqlx::Error) -> String {
    match extended_code(error) {
        Some(FULL) => {
            "the disk is full, or the file is at its max_page_count: make room".to_owned()
        }
        Some(IOERR_WRITE | IOERR_SHMSIZE) => {
            "cannot write: the disk is full or faulty, or a quota or file size limit is reached"
                .to_owned()
        }
        _ => error.to_string(),
    }
}

/// Classifies an error from before the commit, when nothing has been applied.
pub(crate) fn failure(error: sqlx::Error) -> Error {
    failure_in("SQLite", error)
}

/// [`failure`] for a request that may have had to create the file at `path`, or those beside it.
pub(crate) fn failure_at(path: &Path, error: sqlx::Error) -> Error {
    let place = format!("the SQLite file {path:?}");
    let is_full = |folder| {
        statvfs(folder).is_ok_and(|disk| {
            (disk.blocks() > 0 && disk.blocks_available() == 0)
                || (disk.files() > 0 && disk.files_available() == 0)
        })
    };
    if code(&error) == Some(CANTOPEN) && path.parent().is_some_and(is_full) {
        let message = format!("{place}: the disk is full, and takes no further file: make room");
        return Error::new(ErrorKind::Unavailable, message).with_source(error);
    }
    failure_in(&place, error)
}

fn failure_in(place: &str, error: sqlx::Error) -> Error {
    let kind = match code(&error) {
        Some(PERM | READONLY | CANTOPEN) => ErrorKind::Denied,
        Some(CORRUPT | NOTADB) => ErrorKind::Incompatible,
        _ if matches!(error, sqlx::Error::ColumnDecode { .. }) => ErrorKind::Incompatible,
        _ => ErrorKind::Unavailable,
    };
    Error::new(kind, format!("{place}: {}", describe(&error))).with_source(error)
}

pub(crate) fn commit_failure(error: sqlx::Error) -> Error {
    // The page that marks the commit is written last, so after a failed write there is none.
    let kind = match extended_code(&error) {
        Some(FULL | IOERR_WRITE) => ErrorKind::Unavailable,
        _ => ErrorKind::Indeterminate,
    };
    Error::new(kind, format!("SQLite could not commit: {}", describe(&error))).with_source(error)
}
