//! A server's files, and through their owner the user that it runs as.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use nix::unistd::geteuid;
use tempfile::TempDir;

use super::janitor;

const NOBODY: u32 = 65_534;

/// An empty directory, removed when this is dropped or the test process ends.
#[derive(Debug)]
pub struct DataDir(TempDir);

impl DataDir {
    /// A directory of the current user.
    pub fn create() -> Self {
        Self(TempDir::with_prefix_in("data-", janitor::directory()).expect("create a directory"))
    }

    /// For programs that refuse to run as root: if we are root, `nobody` owns the directory.
    pub fn create_unprivileged() -> Self {
        let directory = Self::create();
        if geteuid().is_root() {
            chown(directory.path(), Some(NOBODY), Some(NOBODY)).expect("hand over the directory");
        }
        directory
    }

    /// Its absolute path.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file in it that only its owner can read, as servers demand of keys.
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let (file, (user, group)) = (self.path().join(name), self.owner());
        fs::write(&file, contents).expect("write a file");
        fs::set_permissions(&file, Permissions::from_mode(0o600)).expect("restrict the file");
        chown(&file, Some(user), Some(group)).expect("hand over the file");
    }

    /// Its user and group ids.
    pub(crate) fn owner(&self) -> (u32, u32) {
        let metadata = self.path().metadata().expect("read the directory's owner");
        (metadata.uid(), metadata.gid())
    }
}
