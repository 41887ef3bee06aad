//! The system's list of processes, and the tag that tells whose work a process is.

#[cfg_attr(not(target_os = "linux"), path = "ps.rs")]
#[cfg_attr(target_os = "linux", path = "linux.rs")]
mod system;

use nix::unistd::Pid;

pub(super) use self::system::{adopt_orphans, children_of, in_session, set_tag};

/// A random number that a command hands down to all its descendants. It identifies those whose
/// parents have ended. A nested `leasehold` gives its own command another.
pub(super) type Tag = nix::libc::rlim_t;

/// Far above any resource limit that a person would set.
const TAGS: std::ops::Range<Tag> = Tag::MAX / 4..Tag::MAX / 2;

pub(super) fn new_tag() -> Tag {
    rand::random_range(TAGS)
}

#[derive(Clone)]
pub(super) struct Process {
    pub(super) id: Pid,
    /// Tells it from an earlier process with the same id.
    pub(super) started: String,
    pub(super) name: String,
    pub(super) parent: Option<Pid>,
    pub(super) group: Pid,
    pub(super) state: State,
    pub(super) tag: Option<Tag>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Running,
    Stopped,
    Zombie,
}

impl Process {
    /// One of which the system tells no more.
    pub(super) fn unknown(id: Pid, group: Pid) -> Self {
        let (started, name) = (String::new(), String::new());
        Self { id, started, name, parent: None, group, state: State::Running, tag: None }
    }
}
