//! Watches a running group: passes signals on, and ends it when it must not go on.

use std::process::ExitStatus;
use std::time::Duration;

use leasehold::{Error, ErrorKind, Guard};
use nix::sys::signal::Signal::{self, *};
use tokio::time::{Instant, sleep, sleep_until};

use super::group::Group;
use super::margins::Margins;
use super::signals::{Signals, is_ending};
use super::{Bounds, Ended, Stop};

/// Nothing announces that a group has become empty.
const POLL: Duration = Duration::from_millis(10);
const IDLE: Duration = Duration::from_secs(60);
/// What KILL has not removed by then is a zombie, or another user's.
const LEFTOVERS_AFTER_KILL: Duration = Duration::from_secs(2);

pub(super) struct Supervisor<'a> {
    group: Group,
    bounds: Bounds<'a>,
    started: Instant,
    forwarded: Option<Signal>,
    stop: Option<Stop>,
    phase: Phase,
    /// When the group has to be killed unless the lease is renewed, as last seen.
    last_moment: Option<Instant>,
}

#[derive(Clone, Copy)]
enum Phase {
    Running,
    Terminated { kill_at: Instant },
    Killed { at: Instant },
}

impl<'a> Supervisor<'a> {
    pub(super) fn new(group: Group, bounds: Bounds<'a>) -> Self {
        let (started, phase) = (Instant::now(), Phase::Running);
        Self { group, bounds, started, forwarded: None, stop: None, phase, last_moment: None }
    }

    pub(super) async fn supervise(mut self, signals: &mut Signals) -> Ended {
        let status = loop {
            if let Some(signal) = self.group.reap() {
                self.group.follow_stop(signal, || self.bounds.guard.is_none_or(Guard::is_held));
                // With no shell to continue us we were not stopped, and the child may stop again.
                sleep(POLL).await;
            }
            if let Some(status) = self.final_status() {
                break status;
            }
            let next_look = self.enforce_bounds();
            let watched = self.bounds.guard.filter(|_| matches!(self.phase, Phase::Running));
            tokio::select! {
                signal = signals.next() => self.pass_on(signal),
                Some(_) = async { Some(watched?.lost().await) } => {}
                () = sleep_until(next_look) => {}
            }
        };
        if self.forwarded.is_none() {
            self.group.share_interrupt(self.bounds.shares_trapped_keys);
        }
        // After a stall we cannot tell whether the child ended before the lease did.
        let lost = self.bounds.guard.and_then(|guard| guard.check().err());
        let forwarded = self.forwarded.or(self.group.from_keyboard);
        Ended { status, forwarded, stop: self.stop.or(lost.map(Stop::LeaseLost)) }
    }

    fn final_status(&self) -> Option<ExitStatus> {
        let gave_up =
            matches!(self.phase, Phase::Killed { at } if at.elapsed() > LEFTOVERS_AFTER_KILL);
        self.group.status.filter(|_| gave_up || self.group.is_empty())
    }

    fn pass_on(&mut self, signal: Signal) {
        match signal {
            SIGCHLD => {}
            SIGTTIN | SIGTTOU => self.group.yield_terminal(signal),
            SIGTSTP | SIGCONT => self.group.suspend_or_continue(signal),
            _ => self.group.signal(signal),
        }
        if is_ending(signal) {
            self.forwarded = Some(signal);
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
            Phase::Terminated { kill_at } => {
                let kill_at = self.last_moment.map_or(kill_at, |last| last.min(kill_at));
                if now >= kill_at {
                    self.group.signal(SIGKILL);
                    self.phase = Phase::Killed { at: now };
                    tracing::info!("sent KILL");
                }
                kill_at.min(now + POLL)
            }
            Phase::Killed { .. } => now + POLL,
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

    fn stop_for(&mut self, reason: Stop) {
        self.stop.get_or_insert(reason);
        self.begin_grace(true);
    }

    fn begin_grace(&mut self, send_term: bool) {
        if matches!(self.phase, Phase::Running) {
            self.phase = Phase::Terminated { kill_at: Instant::now() + self.bounds.grace };
            if send_term {
                self.group.signal(SIGTERM);
                tracing::info!("sent TERM");
            }
        }
    }
}
