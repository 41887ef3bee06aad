//! The command and its descendants in our session, whatever their process group.
//!
//! The session may also hold the user's shell and its other jobs, so being in it proves nothing.

use std::collections::{HashMap, HashSet};
use std::iter::successors;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpid, getsid};

use super::processes::{self, Process, State, Tag};

/// How many processes a message names.
const NAMED: usize = 3;

pub(super) struct Descendants {
    session: Pid,
    tag: Tag,
    /// The command's own group, until it is empty. Then its id may become someone else's.
    group: Option<Pid>,
    /// Whether all our children in the session are the command's.
    owns_orphans: bool,
    /// As of the last look. Parents come first, so a script is stopped before it sees its work end.
    members: Vec<Member>,
    /// The groups that hold other processes.
    foreign_groups: HashSet<Pid>,
}

pub(super) struct Member {
    pub(super) process: Process,
    pub(super) in_own_group: bool,
    /// It works under a nested `leasehold`, which passes signals on to it.
    pub(super) is_nested: bool,
}

impl Descendants {
    /// Finds none before the first [`look`](Self::look).
    pub(super) fn new(session: Pid, group: Option<Pid>, tag: Tag, owns_orphans: bool) -> Self {
        let (members, foreign_groups) = Default::default();
        Self { session, tag, group, owns_orphans, members, foreign_groups }
    }

    pub(super) fn look(&mut self) {
        let all = processes::in_session(self.session).unwrap_or_else(|error| {
            tracing::debug!(%error, "cannot list processes");
            self.known_without_list()
        });
        self.group.take_if(|group| killpg(*group, None) == Err(Errno::ESRCH));
        let us = Some(getpid());
        let earlier: HashSet<_> = self.processes().map(|it| (it.id, &it.started)).collect();
        let is_proven = |process: &&Process| {
            Some(process.group) == self.group
                || process.tag == Some(self.tag)
                || (self.owns_orphans && process.parent == us)
                || earlier.contains(&(process.id, &process.started))
        };
        let by_id: HashMap<_, _> = all.iter().map(|process| (process.id, process)).collect();
        let (mut members, mut foreign_groups) = (Vec::new(), HashSet::new());
        // A zombie child counts until we reap it: it may have forked after the list was made.
        for process in all.iter().filter(|it| it.state != State::Zombie || it.parent == us) {
            let line = successors(Some(process), |it| by_id.get(&it.parent?).copied());
            let line = Vec::from_iter(line.take(all.len()));
            let Some(depth) = line.iter().rposition(is_proven) else {
                foreign_groups.insert(process.group);
                continue;
            };
            let in_own_group = Some(process.group) == self.group;
            let mut tags = line.iter().take(depth + 1).filter_map(|it| it.tag);
            let is_nested = !in_own_group && tags.any(|tag| tag != self.tag);
            members.push((depth, Member { process: process.clone(), in_own_group, is_nested }));
        }
        members.sort_by_key(|(depth, member)| (!member.in_own_group, *depth));
        self.members = members.into_iter().map(|(_, member)| member).collect();
        self.foreign_groups = foreign_groups;
    }

    fn known_without_list(&self) -> Vec<Process> {
        let exists = |id| kill(id, None) != Err(Errno::ESRCH);
        let others = self.processes().filter(|it| Some(it.group) != self.group && exists(it.id));
        let group = self.group.filter(|group| exists(whole(*group)));
        others.cloned().chain(group.map(|group| Process::unknown(group, group))).collect()
    }

    pub(super) fn processes(&self) -> impl Iterator<Item = &Process> {
        self.members.iter().map(|member| &member.process)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub(super) fn has_own_group(&self) -> bool {
        self.group.is_some()
    }

    /// The ids for `kill` that reach each `chosen` member once, and nobody else. A whole group is
    /// preferred, since a signal to it also reaches what has been forked since the last look.
    pub(super) fn targets(&self, chosen: impl Fn(&Member) -> bool) -> Vec<Pid> {
        let (chosen, spared): (Vec<_>, Vec<_>) = self.members.iter().partition(|it| chosen(it));
        let mut mixed = self.foreign_groups.clone();
        mixed.extend(spared.iter().map(|member| member.process.group));
        let target = |Member { process: Process { id, group, .. }, .. }: &Member| {
            // To `kill`, 0 and -1 mean our own group and everyone.
            if mixed.contains(group) || group.as_raw() <= 1 { *id } else { whole(*group) }
        };
        let mut seen = HashSet::new();
        chosen.into_iter().map(target).filter(|target| seen.insert(*target)).collect()
    }

    pub(super) fn kill(&self) {
        send(&self.targets(|_| true), Signal::SIGKILL);
    }

    /// Children of the members that have a session of their own, and so count as daemons.
    pub(super) fn daemons(&self) -> Vec<Process> {
        let mut children =
            processes::children_of(&Vec::from_iter(self.processes().map(|it| it.id)));
        let is_elsewhere = |id| getsid(Some(id)).is_ok_and(|session| session != self.session);
        children.retain(|child| child.state != State::Zombie && is_elsewhere(child.id));
        children
    }

    /// Those that we are not permitted to signal.
    pub(super) fn out_of_reach(&self) -> impl Iterator<Item = &Process> {
        self.processes().filter(|it| it.state != State::Zombie && is_out_of_reach(it.id))
    }
}

pub(super) fn is_out_of_reach(id: Pid) -> bool {
    kill(id, None) == Err(Errno::EPERM)
}

pub(super) fn send(targets: &[Pid], signal: Signal) {
    for target in targets {
        let _ = kill(*target, signal);
    }
}

/// The id by which `kill` reaches all of `group`.
pub(super) fn whole(group: Pid) -> Pid {
    Pid::from_raw(-group.as_raw())
}

/// As in "process 7 (sleep)". `None` if there are none.
pub(super) fn named<'a>(mut processes: impl Iterator<Item = &'a Process>) -> Option<String> {
    let name = |Process { id, name, .. }: &Process| match name.as_str() {
        "" => id.to_string(),
        name => format!("{id} ({name})"),
    };
    let names = Vec::from_iter(processes.by_ref().take(NAMED).map(name));
    match (names.as_slice(), processes.count()) {
        ([], _) => None,
        ([name], _) => Some(format!("process {name}")),
        (names, 0) => Some(format!("processes {}", names.join(", "))),
        (names, more) => Some(format!("processes {} and {more} more", names.join(", "))),
    }
}
