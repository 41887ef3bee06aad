//! Processes as `ps` shows them, on macOS and the BSDs.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::unistd::{Pid, getsid};

use super::{Process, State, TAGS, Tag};
use crate::child::watchdog;

const TAG: &str = "LEASEHOLD_TAG";
const WITH_ENVIRONMENT: &str = if cfg!(target_os = "macos") { "-E" } else { "-e" };

pub fn set_tag(command: &mut Command, tag: Tag) {
    command.env(TAG, tag.to_string());
}

/// Orphans go to init here, so only their tag tells whose they are.
pub fn adopt_orphans() -> bool {
    false
}

pub fn in_session(session: Pid) -> io::Result<Vec<Process>> {
    Ok(all()?.into_iter().filter(|process| getsid(Some(process.id)) == Ok(session)).collect())
}

/// Leaves out the watchdogs of nested wrappers.
pub fn children_of(parents: &[Pid]) -> Vec<Process> {
    let is_child = |it: &Process| it.parent.is_some_and(|parent| parents.contains(&parent));
    let all = all().unwrap_or_default().into_iter();
    all.filter(|it| is_child(it) && it.name != watchdog::NAME).collect()
}

fn all() -> io::Result<Vec<Process>> {
    let columns = ["pid=", "ppid=", "pgid=", "stat=", "lstart=", "command="];
    let mut ps = Command::new("/bin/ps");
    ps.args(["-A", "-ww", WITH_ENVIRONMENT]).args(columns.iter().flat_map(|name| ["-o", name]));
    // In a group of its own, Ctrl-Z cannot stop it while we wait for it.
    let listed = ps.env_clear().process_group(0).output()?;
    if !listed.status.success() {
        return Err(io::Error::other(format!("ps ended with {}", listed.status)));
    }
    Ok(String::from_utf8_lossy(&listed.stdout).lines().filter_map(describe).collect())
}

fn describe(line: &str) -> Option<Process> {
    let mut words = line.split_whitespace();
    let mut next_id = || words.next()?.parse().ok().map(Pid::from_raw);
    let (id, parent, group) = (next_id()?, next_id(), next_id()?);
    let state = match words.next()?.chars().next()? {
        'Z' => State::Zombie,
        'T' => State::Stopped,
        _ => State::Running,
    };
    // As in "Tue Jan 5 10:00:00 2027".
    let started = words.by_ref().take(5).collect();
    let name = words.next()?.rsplit('/').next()?.to_owned();
    // The environment follows the arguments.
    let tag = words.rev().find_map(|word| word.strip_prefix(TAG)?.strip_prefix('=')?.parse().ok());
    let tag = tag.filter(|tag| TAGS.contains(tag));
    Some(Process { id, started, name, parent, group, state, tag })
}
