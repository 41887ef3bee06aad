//! Counts what the workers report, and puts it on the timeline.

use std::collections::HashMap;
use std::time::Instant;

use serde::Serialize;
use serde_json::json;

use super::lineage::Lineage;
use super::timeline::{Mark, Millis, Span, Timeline};
use crate::{listing, stderr};

/// A worker's go at a lock.
#[derive(Clone, Copy)]
pub struct Turn {
    pub worker: u8,
    pub lock: u8,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Acknowledged,
    Refused,
    RefusedRead,
    LeaseLost,
    Unknown,
    Takeover,
    Frozen,
    Resumed,
    Killed,
    Error,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub acknowledged: u64,
    pub in_one_call: u64,
    pub refused: u64,
    pub refused_reads: u64,
    pub leases_lost: u64,
    pub unknown: u64,
    pub takeovers: u64,
    pub freezes: u64,
    pub kills: u64,
    pub errors: u64,
}

/// The last worker to have read under a lock.
struct Holder {
    worker: u8,
    token: Option<u64>,
    asked_to_release: bool,
}

pub struct Ledger {
    pub counts: Counts,
    pub lineage: Lineage,
    pub timeline: Timeline,
    pub last_error: Option<String>,
    pub started: Instant,
    print_events: bool,
    /// By lock.
    holders: HashMap<u8, Holder>,
    acknowledged_by_lock: HashMap<u8, u64>,
}

impl Ledger {
    pub fn new(print_events: bool) -> Self {
        Self {
            counts: Counts::default(),
            lineage: Lineage::default(),
            timeline: Timeline::default(),
            last_error: None,
            started: Instant::now(),
            print_events,
            holders: HashMap::new(),
            acknowledged_by_lock: HashMap::new(),
        }
    }

    pub fn now(&self) -> Millis {
        self.started.elapsed().as_millis().try_into().unwrap_or(Millis::MAX)
    }

    pub fn note(&mut self, turn: Turn, event: Event) {
        let counts = &mut self.counts;
        let (count, mark) = match event {
            Event::Acknowledged => {
                *self.acknowledged_by_lock.entry(turn.lock).or_default() += 1;
                (Some(&mut counts.acknowledged), None)
            }
            Event::Refused => (Some(&mut counts.refused), Some(Mark::Refused)),
            Event::RefusedRead => (Some(&mut counts.refused_reads), None),
            Event::LeaseLost => (Some(&mut counts.leases_lost), None),
            Event::Unknown => (Some(&mut counts.unknown), None),
            Event::Takeover => (Some(&mut counts.takeovers), None),
            Event::Frozen => (Some(&mut counts.freezes), None),
            Event::Resumed => (None, None),
            Event::Killed => (Some(&mut counts.kills), Some(Mark::Killed)),
            Event::Error => (Some(&mut counts.errors), None),
        };
        if let Some(count) = count {
            *count += 1;
        }
        if let Some(mark) = mark {
            self.timeline.mark(mark, self.since(turn, self.now()));
        }
        if self.print_events {
            let Turn { worker, lock } = turn;
            let message = self.last_error.as_ref().filter(|_| matches!(event, Event::Error));
            let mut line =
                json!({ "event": event, "ms": self.now(), "worker": worker, "lock": lock });
            if let (Some(fields), Some(message)) = (line.as_object_mut(), message) {
                fields.insert("message".to_owned(), message.as_str().into());
            }
            stderr::push_and_wait(listing::json(&line));
        }
    }

    pub fn error(&mut self, turn: Turn, message: String) {
        self.last_error = Some(message);
        self.note(turn, Event::Error);
    }

    pub fn took(&mut self, turn: Turn, token: Option<u64>) {
        let last = self.holders.get(&turn.lock);
        let still_held = last.is_some_and(|last| !last.asked_to_release);
        // A worker that was frozen before it could tell us has been overtaken already.
        let late = token.is_some() && last.is_some_and(|last| last.token > token);
        if still_held || late {
            self.note(turn, Event::Takeover);
        }
        if still_held && late {
            return;
        }
        if still_held {
            self.timeline.mark(Mark::Takeover, self.since(turn, self.now()));
        }
        self.holders
            .insert(turn.lock, Holder { worker: turn.worker, token, asked_to_release: false });
    }

    pub fn releasing(&mut self, turn: Turn) {
        if let Some(holder) =
            self.holders.get_mut(&turn.lock).filter(|holder| holder.worker == turn.worker)
        {
            holder.asked_to_release = true;
        }
    }

    pub fn held(&mut self, turn: Turn, from: Millis) {
        self.timeline.hold(self.since(turn, from));
    }

    pub fn resumed(&mut self, turn: Turn, frozen_at: Millis) {
        self.timeline.mark(Mark::Frozen, self.since(turn, frozen_at));
        self.note(turn, Event::Resumed);
    }

    pub fn acknowledged_on(&self, lock: u8) -> u64 {
        self.acknowledged_by_lock.get(&lock).copied().unwrap_or_default()
    }

    fn since(&self, Turn { worker, lock }: Turn, from: Millis) -> Span {
        Span { worker, lock, from, to: self.now() }
    }
}
