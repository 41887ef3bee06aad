//! One case's events as they happen, in a lane for each worker.

use std::cell::Cell;
use std::time::Instant;

use leasehold::Error;
use nix::unistd::Pid;

use super::halt::Result;
use super::screen::{BAD, DIM, GOOD, NOTABLE};
use super::teller::Reply;

/// Lane B's longest line, with a token of 16 digits, then ends within 80 columns.
const LANE_WIDTH: usize = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    A,
    B,
}

/// Where a timeline's lines go.
pub type Printer<'a> = &'a dyn Fn(String) -> Result<()>;

pub struct Timeline<'a> {
    print: Printer<'a>,
    began: Instant,
    stopped: Cell<Option<Lane>>,
}

impl<'a> Timeline<'a> {
    /// Prints the heads of the lanes, and starts the clock.
    pub fn begin(a: Pid, b: Pid, print: Printer<'a>) -> Result<Self> {
        let a = format!("worker A (pid {a})");
        print(format!("{DIM}    time  {a:LANE_WIDTH$}worker B (pid {b}){DIM:#}"))?;
        Ok(Self { print, began: Instant::now(), stopped: Cell::new(None) })
    }

    pub fn lane(&self, lane: Lane) -> LaneWriter<'_> {
        LaneWriter { timeline: self, lane }
    }
}

pub struct LaneWriter<'a> {
    timeline: &'a Timeline<'a>,
    lane: Lane,
}

impl LaneWriter<'_> {
    pub fn reply(&self, reply: &Reply) -> Result<()> {
        match reply {
            Reply::Acquired { token } => self.note(&format!("takes the lock: token {token}")),
            Reply::Claimed { token } => self.note(&format!("claims with token {token}")),
            Reply::Read { balance } => self.note(&format!("reads {balance}")),
            Reply::Written | Reply::Refused { .. } => self.outcome("asks the store", reply),
            Reply::Released => self.note("releases the lock"),
            Reply::LeaseLost => self.note("finds its lease lost"),
            Reply::Payment(_) => {
                Err(Error::unreadable("a worker's reply about its deposit").into())
            }
        }
    }

    pub fn write(&self, balance: i64, deposit: i64, reply: &Reply) -> Result<()> {
        self.outcome(&format!("writes {balance} + {deposit}"), reply)
    }

    fn outcome(&self, action: &str, reply: &Reply) -> Result<()> {
        match reply {
            Reply::Refused { highest_seen } => self.refused(action, *highest_seen),
            _ => self.accepted(action),
        }
    }

    pub fn accepted(&self, action: &str) -> Result<()> {
        self.note(&format!("{action}: {GOOD}accepted{GOOD:#}"))
    }

    pub fn refused(&self, action: &str, highest_seen: Option<u64>) -> Result<()> {
        self.note(&format!("{action}: {BAD}REFUSED{BAD:#}"))?;
        match highest_seen {
            Some(token) => self.line("", &format!("(the store has seen token {token})")),
            None => self.line("", "(the store has seen no claim)"),
        }
    }

    pub fn effect(&self, text: &str) -> Result<()> {
        self.note(&format!("{NOTABLE}{text}{NOTABLE:#}"))
    }

    pub fn stopped(&self) -> Result<()> {
        self.timeline.stopped.set(Some(self.lane));
        self.note(&format!("{NOTABLE}stalls (SIGSTOP){NOTABLE:#}"))
    }

    pub fn resumed(&self) -> Result<()> {
        self.timeline.stopped.set(None);
        self.note(&format!("{NOTABLE}wakes up (SIGCONT){NOTABLE:#}"))
    }

    pub fn note(&self, text: &str) -> Result<()> {
        self.line(&format!("{:.2}s", self.timeline.began.elapsed().as_secs_f64()), text)
    }

    fn line(&self, time: &str, text: &str) -> Result<()> {
        let left = match (self.lane, self.timeline.stopped.get()) {
            (Lane::A, _) => String::new(),
            (Lane::B, Some(Lane::A)) => format!("{NOTABLE}{:LANE_WIDTH$}{NOTABLE:#}", "  :"),
            (Lane::B, _) => " ".repeat(LANE_WIDTH),
        };
        (self.timeline.print)(format!("{DIM}{time:>8}{DIM:#}  {left}{text}"))
    }
}
