//! The kernel's locks on single bytes. They end with their process, and need no room on a disk.
//!
//! Only 64-bit Linux has what this needs. Elsewhere no lock is set, and none is found.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use parking_lot::Mutex;

pub(super) use self::system::{is_any_set, set};

/// Whether another process has the SQLite file open, by the lock that each connection keeps on it.
pub(super) fn is_open_elsewhere(database: &Path) -> bool {
    // Closing any descriptor of a file would take this process's own locks away from SQLite.
    static NEVER_CLOSED: Mutex<BTreeMap<(u64, u64), File>> = Mutex::new(BTreeMap::new());
    let Ok(metadata) = database.metadata() else { return false };
    match NEVER_CLOSED.lock().entry((metadata.dev(), metadata.ino())) {
        Entry::Occupied(known) => system::is_locked_by_another_process(known.get()),
        Entry::Vacant(new) => File::open(database)
            .is_ok_and(|file| system::is_locked_by_another_process(new.insert(file))),
    }
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod system {
    use std::fs::File;
    use std::ops::Range;

    use nix::fcntl::{FcntlArg, fcntl};
    use nix::libc::{F_RDLCK, F_UNLCK, F_WRLCK, SEEK_SET, c_int, c_short, flock};

    /// Neighbouring bytes merge into one lock. One of more bytes than this is another program's.
    const MAX_BYTES: i64 = 8;

    fn lock(kind: c_int, l_start: i64, l_len: i64) -> flock {
        flock { l_type: kind as c_short, l_whence: SEEK_SET as c_short, l_start, l_len, l_pid: 0 }
    }

    /// Sets or clears a shared lock that belongs to this descriptor. Nothing can block it.
    pub(in crate::backend) fn set(file: &File, byte: i64, is_set: bool) {
        let kind = if is_set { F_RDLCK } else { F_UNLCK };
        if let Err(error) = fcntl(file, FcntlArg::F_OFD_SETLK(&lock(kind, byte, 1))) {
            tracing::debug!(%error, "cannot lock a byte of a SQLite file's folder");
        }
    }

    /// Whether another descriptor, of any process, has set one of `bytes`.
    pub(in crate::backend) fn is_any_set(file: &File, bytes: Range<i64>) -> bool {
        let mut found = lock(F_WRLCK, bytes.start, bytes.end - bytes.start);
        !bytes.is_empty()
            && fcntl(file, FcntlArg::F_OFD_GETLK(&mut found)).is_ok()
            && found.l_type != F_UNLCK as c_short
            && (1..=MAX_BYTES).contains(&found.l_len)
    }

    pub(super) fn is_locked_by_another_process(file: &File) -> bool {
        let mut found = lock(F_WRLCK, 0, 0);
        fcntl(file, FcntlArg::F_GETLK(&mut found)).is_ok() && found.l_type != F_UNLCK as c_short
    }
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
mod system {
    use std::fs::File;
    use std::ops::Range;

    pub(in crate::backend) fn set(_: &File, _: i64, _: bool) {}

    pub(in crate::backend) fn is_any_set(_: &File, _: Range<i64>) -> bool {
        false
    }

    pub(super) fn is_locked_by_another_process(_: &File) -> bool {
        false
    }
}
