//! What workers tell, one line of JSON each.

use nix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// Nanoseconds on the clock that all processes share.
pub type Time = i64;
/// A write's id, which is also the value that it puts. `None` is no value.
pub type Content = Option<u64>;

pub fn now() -> Time {
    let now = clock_gettime(ClockId::CLOCK_MONOTONIC).expect("read the clock");
    now.tv_sec() * 1_000_000_000 + now.tv_nsec()
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Holder {
    /// For a permit, that of its slot.
    pub name: String,
    pub token: u64,
    pub is_reader: bool,
    /// When it asked for the lock.
    pub began: Time,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Work {
    Update,
    SharedRead,
    Permit,
    Step,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Fate {
    Acknowledged,
    Refused,
    NotApplied,
    InDoubt,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Event {
    Claimed {
        holder: Holder,
        at: Time,
    },
    Read {
        holder: Holder,
        found: Content,
        since: Time,
        at: Time,
    },
    /// Told before it is sent, in case the worker is killed.
    Writing {
        holder: Holder,
        id: u64,
        builds_on: Content,
        at: Time,
    },
    Wrote {
        id: u64,
        fate: Fate,
        at: Time,
    },
    /// The task was created, or was there already.
    Exists {
        task: String,
    },
    /// The step has given this result, at first or as a replay.
    Paid {
        task: String,
        step: String,
        receipt: u64,
    },
    Unknown {
        task: String,
        step: String,
    },
    /// The task was finished, or had been already.
    Finished {
        task: String,
    },
    /// A piece of work has succeeded from start to end.
    Done {
        work: Work,
        began: Time,
    },
}

impl Event {
    pub fn tell(self) {
        println!("{}", serde_json::to_string(&self).expect("write an event"));
    }
}
