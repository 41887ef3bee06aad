//! Watches a running child: passes signals on, and ends its work when that must not go on.

use std::time::Duration;

use futures_util::future::OptionFuture;
use leasehold::{Error, ErrorKind, Guard};
use nix::sys::signal::Signal::{self, *};
use tokio::time::{Instant, sleep, sleep_until};

use super::descendants::named;
use super::group::Group;
use super::margins::Margins;
use super::signals::{Signals, asks_to_stop, is_ending};
use super::{Bounds, Ended, Stop, Survivors};
use crate::output;

/// Not every system announces that the last descendant has ended.
const POLL: Duration = Duration::from_millis(10);
const SLOWEST_POLL: Duration = Duration::from_millis(250);
const IDLE: Duration = Duration::from_secs(60);
/// What KILL has not removed by then is another user's, or is stuck in the kernel.
const KILL_TAKES: Duration = Duration::from_secs(2);

pub(super) struct Supervisor<'a> {
    group: Group,
    bounds: Bounds<'a>,
    started: Instant,
    forwarded: Option<Signal>,
    stop: Option<Stop>,
    phase: Phase,
    /// When the group has to be killed unless the lease is renewed, as last seen.
    last_moment: Option<Instant>,
    /// Names the processes that we could not stop, once the user has been told of them.
    unstoppable: Option<String>,
}

#[derive(Clone, Copy)]
enum Phase {
    Running,
    Terminated { at: Instant },
    Killed { at: Instant },
}

impl<'a> Supervisor<'a> {
    pub(super) fn new(group: Group, bounds: Bounds<'a>) -> Self {
        let (started, phase) = (Instant::now(), Phase::Running);
        let (forwarded, stop, last_moment, unstoppable) = (None, None, None, None);
        Self { group, bounds, started, forwarded, stop, phase, last_moment, unstoppable }
    }

    pub(super) async fn supervise(mut self, signals: &mut Signals) -> Ended {
        loop {
            if let Some(signal) = self.group.reap() {
                self.group.follow_stop(signal, || self.bounds.guard.is_none_or(Guard::is_held));
                // With no shell to continue us we were not stopped, and the child may stop again.
                sleep(POLL).await;
            }
            self.look_for_descendants();
            if self.has_ended() || self.gives_up() {
                break;
            }
            let next_look = self.enforce_bounds();
            let watched = self.bounds.guard.filter(|_| matches!(self.phase, Phase::Running));
            tokio::select! {
                signal = signals.next() => self.pass_on(signal),
                Some(_) = async { Some(watched?.lost().await) } => {}
                Some(()) = OptionFuture::from(watched.map(Guard::asked_to_stop)) => {
                    self.stop_if_running();
                }
                () = sleep_until(next_look) => {}
            }
        }
        let told_to_stop = self.forwarded.filter(|signal| asks_to_stop(*signal));
        if told_to_stop.is_none() {
            self.group.share_interrupt(self.bounds.shares_trapped_keys);
        }
        // After a stall we cannot tell whether the child ended before the lease did.
        let lost = self.bounds.guard.and_then(|guard| guard.check().err());
        let forwarded = told_to_stop.or(self.group.from_keyboard).or(self.forwarded);
        let left = || self.group.descendants.processes();
        let survivors = named(left())
            .map(|named| Survivors { named, ids: left().map(|it| it.id.as_raw()).collect() });
        // Work that we could not stop may have outlived the lease, which matters more than why it
        // had to stop.
        let stop = match lost {
            Some(lost) if self.unstoppable.is_some() => Some(Stop::LeaseLost(lost)),
            lost => self.stop.or(lost.map(Stop::LeaseLost)),
        };
        let (status, unstoppable) = (self.group.status, self.unstoppable);
        Ended { status, forwarded, stop, unstoppable, survivors }
    }

    fn look_for_descendants(&mut self) {
        let is_ending = self.group.status.is_some() || !matches!(self.phase, Phase::Running);
        if !is_ending || !self.group.look_unless_fresh(self.poll_interval()) {
            return;
        }
        if let Phase::Killed { at } = self.phase {
            self.group.descendants.kill();
            self.warn_of_those_out_of_reach();
            if at.elapsed() > KILL_TAKES {
                self.warn_once(named(self.group.descendants.processes()), "KILL has not ended");
            }
        }
    }

    /// A look reads the list of all processes, so a long wait takes fewer.
    fn poll_interval(&self) -> Duration {
        match self.phase {
            Phase::Running => POLL,
            Phase::Terminated { at } | Phase::Killed { at } => {
                (at.elapsed() / 10).clamp(POLL, SLOWEST_POLL)
            }
        }
    }

    fn has_ended(&self) -> bool {
        self.group.status.is_some() && self.group.descendants.is_empty()
    }

    /// Waiting for what we cannot stop is of use only while it keeps the lock held.
    fn gives_up(&self) -> bool {
        matches!(self.phase, Phase::Killed { at } if at.elapsed() > KILL_TAKES)
            && self.unstoppable.is_some()
            && self.bounds.guard.is_some_and(|guard| !guard.is_held())
    }

    fn warn_of_those_out_of_reach(&mut self) {
        self.warn_once(named(self.group.descendants.out_of_reach()), "not permitted to signal");
    }

    fn warn_once(&mut self, processes: Option<String>, fault: &str) {
        if let (None, Some(processes)) = (&self.unstoppable, processes) {
            output::warn(format_args!("{fault} {processes}: waiting for that work to end"));
            self.unstoppable = Some(processes);
        }
    }

    fn pass_on(&mut self, signal: Signal) {
        let refused = is_ending(signal) && self.group.child_is_out_of_reach();
        let reaches_some = !refused || self.group.has_work_in_reach();
        match signal {
            SIGCHLD => {}
            SIGTTIN | SIGTTOU => self.group.yield_terminal(signal),
            SIGTSTP | SIGCONT => self.group.suspend_or_continue(signal),
            _ => self.group.signal(signal),
        }
        if refused {
            output::warn(format_args!("not permitted to pass {signal} on to the command"));
        }
        if is_ending(signal) && reaches_some {
            if asks_to_stop(signal) || !self.forwarded.is_some_and(asks_to_stop) {
                self.forwarded = Some(signal);
            }
            tracing::info!(%signal, "forwarded a signal");
        }
    }

    /// Sends what is due, and tells when to look again.
    fn enforce_bounds(&mut self) -> Instant {
        let now = Instant::now();
        let lease_due = self.bounds.guard.and_then(|guard| self.enforce_lease(guard, now));
        let hold_due = self.bounds.max_hold.map(|max_hold| {
            if now >= self.started + max_hold && self.group.status.is_none() {
                self.stop_for(Stop::MaxHold(max_hold));
            }
            self.started + max_hold
        });
        if self.group.status.is_some() {
            // A second TERM would cut short those that are cleaning up after the first.
            self.begin_grace(self.forwarded != Some(SIGTERM));
        }
        match self.phase {
            Phase::Running => {
                [lease_due, hold_due].into_iter().flatten().fold(now + IDLE, Ord::min)
            }
            Phase::Terminated { at } => {
                let kill_at = at + self.bounds.grace;
                let kill_at = self.last_moment.map_or(kill_at, |last| last.min(kill_at));
                if now >= kill_at {
                    // Those that are known do not wait for another look.
                    self.group.descendants.kill();
                    self.group.signal(SIGKILL);
                    self.phase = Phase::Killed { at: now };
                    tracing::info!("sent KILL");
                }
                kill_at.min(now + self.poll_interval())
            }
            Phase::Killed { .. } => now + self.poll_interval(),
        }
    }

    /// Tells when TERM is due unless the lease is renewed.
    fn enforce_lease(&mut self, guard: &Guard, now: Instant) -> Option<Instant> {
        let remaining = guard.remaining();
        if let Err(lost) = guard.check() {
            // A lock that is found lost leaves no deadline to meet, so the whole grace applies.
            // One that was running out keeps its last moment, even if we have woken too late.
            let ending = !matches!(self.phase, Phase::Running);
            self.last_moment = self.last_moment.filter(|last| ending && *last <= now);
            self.stop_for(Stop::LeaseLost(lost));
            return None;
        }
        let margins = Margins::new(guard.ttl(), self.bounds.grace);
        self.last_moment = Some(now + remaining.saturating_sub(margins.kill));
        if remaining <= margins.term {
            let message = format!("the lease on {:?} could not be renewed in time", guard.name());
            self.stop_for(Stop::LeaseLost(Error::new(ErrorKind::LeaseLost, message)));
        }
        Some(now + remaining.saturating_sub(margins.term))
    }

    /// A child that has ended by itself keeps its exit code.
    fn stop_if_running(&mut self) {
        self.group.reap();
        if self.group.status.is_none() {
            self.stop_for(Stop::Asked);
        }
    }

    fn stop_for(&mut self, reason: Stop) {
        self.stop.get_or_insert(reason);
        self.begin_grace(true);
    }

    fn begin_grace(&mut self, send_term: bool) {
        if matches!(self.phase, Phase::Running) {
            self.phase = Phase::Terminated { at: Instant::now() };
            if send_term {
                self.group.signal(SIGTERM);
                tracing::info!("sent TERM");
            }
            self.warn_of_those_out_of_reach();
        }
    }
}
