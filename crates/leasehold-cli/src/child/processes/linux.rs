//! Processes as `/proc` shows them.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::{Pid, getpgid, getpid, getsid};

use super::{Process, State, TAGS, Tag};
use crate::child::watchdog;

/// The tag is the soft limit on file locks, which Linux hands down but does not enforce. Unlike a
/// variable it survives `env -i`, and can be read in another user's process.
#[allow(unsafe_code)]
pub fn set_tag(command: &mut Command, tag: Tag) {
    let Ok((_, hard)) = getrlimit(Resource::RLIMIT_LOCKS) else { return };
    let set = move || setrlimit(Resource::RLIMIT_LOCKS, tag, hard).or(Ok(()));
    // SAFETY: `set` makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(set) };
}

/// Makes orphaned descendants our children. Tells whether every such child will be the command's,
/// which is not so if the program that we replaced has left children of its own.
pub fn adopt_orphans() -> bool {
    let only_look = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    nix::sys::prctl::set_child_subreaper(true).is_ok()
        && waitid(Id::All, only_look) == Err(Errno::ECHILD)
}

pub fn in_session(session: Pid) -> io::Result<Vec<Process>> {
    let us = getpid();
    if fs::read_link("/proc/self")? != Path::new(&us.to_string()) {
        return Err(io::Error::other("/proc belongs to another PID namespace"));
    }
    // With `hidepid`, this is the only trace of other users' processes.
    let children = child_ids(us);
    let mut ids = children.clone();
    for entry in fs::read_dir("/proc")? {
        ids.extend(entry?.file_name().to_str().and_then(parse_id));
    }
    ids.sort_unstable();
    ids.dedup();
    let hidden = |id| {
        let parent = children.contains(&id).then_some(us);
        Some(Process { parent, ..Process::unknown(id, getpgid(Some(id)).ok()?) })
    };
    let ids = ids.into_iter().filter(|id| getsid(Some(*id)) == Ok(session));
    Ok(ids.filter_map(|id| describe(id).or_else(|| hidden(id))).collect())
}

/// Leaves out the watchdogs of nested wrappers.
pub fn children_of(parents: &[Pid]) -> Vec<Process> {
    let is_watchdog = |id| read(id, "cmdline").is_some_and(|it| it.starts_with(watchdog::NAME));
    let ids = parents.iter().copied().flat_map(child_ids);
    ids.filter(|id| !is_watchdog(*id)).filter_map(describe).collect()
}

/// Those that the parent's first thread has started.
fn child_ids(parent: Pid) -> Vec<Pid> {
    let children = read(parent, &format!("task/{parent}/children")).unwrap_or_default();
    children.split_whitespace().filter_map(parse_id).collect()
}

fn describe(id: Pid) -> Option<Process> {
    let stat = read(id, "stat")?;
    // The name may hold spaces and brackets.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
    // Numbered as in proc_pid_stat(5).
    let field = |number: usize| rest.split_whitespace().nth(number - 3);
    let state = match (field(3)?, field(20)?) {
        // A process whose first thread has ended looks like a zombie while the others run.
        ("Z" | "X", "0" | "1") => State::Zombie,
        ("T", _) => State::Stopped,
        _ => State::Running,
    };
    Some(Process {
        id,
        started: field(22)?.to_owned(),
        name: name.to_owned(),
        parent: parse_id(field(4)?),
        group: parse_id(field(5)?)?,
        state,
        tag: tag_of(id),
    })
}

fn tag_of(id: Pid) -> Option<Tag> {
    let limits = read(id, "limits")?;
    let soft = limits.split_once("Max file locks")?.1.split_whitespace().next()?;
    soft.parse().ok().filter(|tag| TAGS.contains(tag))
}

fn read(id: Pid, file: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(format!("/proc/{id}/{file}")).ok()?).into_owned())
}

fn parse_id(text: &str) -> Option<Pid> {
    text.parse().ok().map(Pid::from_raw)
}
