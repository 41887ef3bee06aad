//! Which file system a path is on.

use std::path::{Path, PathBuf};

/// Those whose purpose is to serve several hosts, as Linux and macOS name them.
const NETWORK_KINDS: &str = "afpfs afs beegfs blobfuse blobfuse2 ceph ceph-fuse cifs coda davfs \
    gcsfuse gfs2 glusterfs gpfs juicefs lustre mountpoint-s3 ncpfs nfs nfs4 ocfs2 rclone s3fs \
    smb3 smbfs sshfs webdav";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mount {
    pub(crate) point: PathBuf,
    /// The type of its file system, such as `ext4` or `fuse.sshfs`.
    pub(crate) kind: String,
}

/// Linux's table of this process's mounts. It is empty on other systems.
pub(crate) struct Mounts(Vec<Mount>);

impl Mounts {
    pub(crate) fn read() -> Self {
        let table = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
        Self::parse(&String::from_utf8_lossy(&table))
    }

    fn parse(table: &str) -> Self {
        let mount = |line: &str| {
            let (place, file_system) = line.split_once(" - ")?;
            let escapes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];
            let point = place.split(' ').nth(4)?.to_owned();
            let point = escapes.iter().fold(point, |point, (from, to)| point.replace(from, to));
            Some(Mount { point: point.into(), kind: file_system.split(' ').next()?.to_owned() })
        };
        Self(table.lines().filter_map(mount).collect())
    }

    /// The mount that holds `path`, which has no symbolic links.
    pub(crate) fn of(&self, path: &Path) -> Option<Mount> {
        let above = self.0.iter().filter(|mount| path.starts_with(&mount.point));
        // Of several on one point, this takes the last, which hides the others.
        let deepest = above.max_by_key(|mount| mount.point.as_os_str().len()).cloned();
        #[cfg(target_os = "macos")]
        let deepest = deepest.or_else(|| {
            let file_system = nix::sys::statfs::statfs(path.parent()?).ok()?;
            Some(Mount { point: "/".into(), kind: file_system.filesystem_type_name().to_owned() })
        });
        deepest
    }
}

pub(super) fn is_network(kind: &str) -> bool {
    let kind = kind.strip_prefix("fuse.").unwrap_or(kind);
    NETWORK_KINDS.split(' ').any(|network| network == kind)
}

#[cfg(test)]
mod tests {
    use super::super::hazard;
    use super::*;

    /// Mounting takes privileges, so the table is given.
    const TABLE: &str = "\
        25 1 254:0 / / rw,relatime shared:1 - ext4 /dev/vda rw
        30 25 0:40 / /absent/home rw shared:2 - autofs auto.home rw
        31 30 0:41 / /absent/home rw - nfs4 filer:/home rw,vers=4.2
        32 31 254:0 /scratch /absent/home/local rw - ext4 /dev/vda rw
        33 25 0:42 / /absent/my\\040files rw - fuse.sshfs me@host: rw
        34 25 254:0 /srv/leases.db /absent/app/leases.db rw - ext4 /dev/vda rw";

    #[test]
    fn network_file_systems_and_files_that_are_mounted_alone_are_hazards() {
        let mounts = Mounts::parse(&TABLE.replace("        ", ""));
        for (path, words) in [
            ("/absent/home/me/leases.db", "network file system (nfs4)"),
            ("/absent/my files/leases.db", "network file system (fuse.sshfs)"),
            ("/absent/app/leases.db", "mount its folder"),
        ] {
            let hazard = hazard(path.as_ref(), &mounts).unwrap_or_default();
            assert!(hazard.contains(words), "{path}: {hazard:?}");
        }
        for path in ["/absent/home/local/x.db", "/absent/homework/x.db", "/absent/app/x.db"] {
            assert_eq!(hazard(path.as_ref(), &mounts), None, "{path}");
        }
    }
}
