//! Tells whether a path still leads to the files that were opened.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The inode numbers of a database and its two further files. `None` for one that is missing.
/// While a file is open, no other gets its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Inodes {
    pub(crate) database: Option<u64>,
    pub(crate) wal: Option<u64>,
    pub(crate) shm: Option<u64>,
}

impl Inodes {
    /// `resolved` is `path` without symbolic links, since the further files lie beside that.
    pub(crate) fn of(path: &Path, resolved: &Path) -> Self {
        let beside = |suffix| {
            let mut name = resolved.as_os_str().to_owned();
            name.push(suffix);
            Self::number(name.as_ref())
        };
        Self { database: Self::number(path), wal: beside("-wal"), shm: beside("-shm") }
    }

    pub(crate) fn number(path: &Path) -> Option<u64> {
        path.metadata().ok().map(|file| file.ino())
    }
}
