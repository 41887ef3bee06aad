//! Shows other processes which file this one holds leases in, and how far that file had come.
//!
//! A file that was deleted or restored cannot tell a newcomer of its holders. So a process that has
//! entries also locks bytes of the file's folder, and the position of each byte carries a number:
//!
//! | block, by a hash of | number | a newcomer stays out if |
//! |---|---|---|
//! | the file's name | a hash of its inodes | it finds other inodes under that name |
//! | the file's inode | its count of changes | it finds a lower count in the file |

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::byte_locks::{is_any_set, set};
use crate::file::{Inodes, Mounts, resolved};

/// How far from a block's start, or from a count, its numbers are looked for.
const BLOCK: i64 = 1 << 32;

/// The folders that bear a file's locks, each with the start of the block for the file's name.
pub(super) struct Folders(Vec<(PathBuf, i64)>);

impl Folders {
    /// The first is the one that the file is in. The one above outlasts that folder's removal, and
    /// those of the path as it was given outlast a change of a symbolic link.
    pub(super) fn of(path: &Path) -> Self {
        let (mounts, mut folders) = (Mounts::read(), Vec::new());
        for path in [&resolved(path), path] {
            for folder in path.ancestors().skip(1).take(2) {
                let name = path.strip_prefix(folder).unwrap_or(path).as_os_str();
                let folder = resolved(folder);
                let is_mount = mounts.of(&folder).is_none_or(|mount| mount.point == folder);
                let found = (folder, hash(name.as_bytes()));
                if !folders.contains(&found) {
                    folders.push(found);
                }
                // Above a mount, other processes may mean another file by the same name.
                if is_mount {
                    break;
                }
            }
        }
        Self(folders)
    }
}

/// Nothing shows until [`Presence::announce`], and it all goes when this is dropped.
pub(super) struct Presence {
    folders: Vec<(File, i64)>,
    inodes: i64,
    counts_start: i64,
    /// The count after this process's latest commit.
    committed: Mutex<Option<i64>>,
}

impl Presence {
    /// A folder that may not be read is left out.
    pub(super) fn new(folders: &Folders, inodes: Inodes) -> Self {
        let open = |(folder, start): &(PathBuf, i64)| Some((File::open(folder).ok()?, *start));
        let numbers = [inodes.database, inodes.wal, inodes.shm];
        let numbers = numbers.map(|number| number.unwrap_or(0).to_le_bytes());
        Self {
            folders: folders.0.iter().filter_map(open).collect(),
            inodes: hash(numbers.as_flattened()) % BLOCK,
            counts_start: hash(&numbers[0]),
            committed: Mutex::default(),
        }
    }

    pub(super) fn committed(&self) -> Option<i64> {
        *self.committed.lock()
    }

    /// Whether this process or another has entries in the file.
    pub(super) fn has_anyone(&self) -> bool {
        self.committed().is_some() || self.is_in_any_block(self.inodes, self.inodes + 1)
    }

    /// Whether another process has entries in a file that used to have this one's name.
    pub(super) fn has_another_file(&self) -> bool {
        self.is_in_any_block(0, self.inodes) || self.is_in_any_block(self.inodes + 1, BLOCK)
    }

    fn is_in_any_block(&self, from: i64, to: i64) -> bool {
        self.folders.iter().any(|(folder, start)| is_any_set(folder, start + from..start + to))
    }

    /// Whether another process has entries in the file, and has seen more than `count` changes.
    pub(super) fn is_another_ahead_of(&self, count: i64) -> bool {
        let next = self.counts_start + count + 1;
        self.folders.first().is_some_and(|(folder, _)| is_any_set(folder, next..next + BLOCK))
    }

    /// Call this while the transaction that makes change number `count` has the write lock.
    pub(super) fn announce(&self, count: i64) {
        for (folder, start) in &self.folders {
            set(folder, start + self.inodes, true);
        }
        self.set_count(count, true);
    }

    /// Call this when that transaction has ended. The next may have begun by then.
    pub(super) fn settle(&self, count: i64, was_committed: bool) {
        let mut committed = self.committed.lock();
        let outdated = if was_committed && *committed < Some(count) {
            self.set_count(count, true);
            committed.replace(count)
        } else {
            Some(count).filter(|count| Some(*count) != *committed)
        };
        outdated.inspect(|outdated| self.set_count(*outdated, false));
    }

    fn set_count(&self, count: i64, is_set: bool) {
        self.folders.first().inspect(|(folder, _)| set(folder, self.counts_start + count, is_set));
    }
}

/// FNV-1a, since every version of this crate must get the same. It is cut to leave room for a block
/// and a count. The bytes go in twice, so that the last of them reach the high bits too.
fn hash(bytes: &[u8]) -> i64 {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    (bytes.iter().chain(bytes).fold(0xcbf2_9ce4_8422_2325, step) >> 2).cast_signed()
}
