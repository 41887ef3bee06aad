//! What can be told about a SQLite file without opening it.

mod inodes;
mod mounts;
mod pasted;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use leasehold::adapter::quoted;
use leasehold::{Error, Result};

pub(crate) use self::inodes::Inodes;
pub(crate) use self::mounts::{Mount, Mounts};

/// Gives `path` as an absolute one, if all processes that use it can exclude each other.
pub(crate) fn checked_path(path: &Path) -> Result<PathBuf> {
    let shown = quoted(&path.to_string_lossy());
    let refuse = |fix: &str| Error::invalid(format!("cannot use {shown} as a SQLite file: {fix}"));
    if path == Path::new(":memory:") || (path.ends_with(":memory:") && !path.exists()) {
        return Err(refuse("other processes could not see it; name a file"));
    }
    if let Some(slip) = pasted::slip(path) {
        return Err(refuse(&slip));
    }
    // An absolute path also keeps SQLite from reading `file:…` as a URI.
    let path = std::path::absolute(path).map_err(|_| refuse("name a file"))?;
    // SQLite ignores a `/` at the end.
    let path = PathBuf::from_iter(path.components());
    if path.is_dir() {
        return Err(refuse("it is a folder; name a file inside it"));
    }
    if !path.parent().is_some_and(Path::is_dir) {
        return Err(refuse("create its folder first"));
    }
    hazard(&path, &Mounts::read()).map_or(Ok(path), |hazard| Err(refuse(&hazard)))
}

/// Why two processes might use the file without seeing each other's writes, and what to change.
///
/// Recent writes and the write lock are in two further files, `PATH-wal` and `PATH-shm`.
pub(crate) fn hazard(path: &Path, mounts: &Mounts) -> Option<String> {
    let path = resolved(path);
    if path.metadata().is_ok_and(|file| file.nlink() > 1) {
        let hazard = "it has a hard link, and each name would get its own -wal and -shm files; \
                      remove the other names, or use symbolic links";
        return Some(hazard.to_owned());
    }
    let Mount { point, kind } = mounts.of(&path)?;
    if point == path {
        let hazard = "it is mounted alone, without its -wal and -shm files; mount its folder";
        return Some(hazard.to_owned());
    }
    mounts::is_network(&kind).then(|| {
        format!(
            "it is on a network file system ({kind}), where SQLite cannot keep hosts apart; \
             use a local disk, or a server"
        )
    })
}

/// `path` without symbolic links, as SQLite opens it. The file need not exist.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let in_resolved_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_resolved_folder).unwrap_or_else(|| path.to_owned())
}
