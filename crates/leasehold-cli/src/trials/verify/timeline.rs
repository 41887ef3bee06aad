//! What happened when, in a bounded amount of memory.

use std::collections::BTreeMap;

const MAX_HOLDS: usize = 3000;
const MAX_MARKS_OF_A_KIND: usize = 500;

/// Since the start of the run.
pub type Millis = u32;

#[derive(Clone, Copy)]
pub struct Span {
    pub worker: u8,
    pub lock: u8,
    pub from: Millis,
    pub to: Millis,
}

/// In the order in which they are drawn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Frozen,
    Lost,
    Killed,
    Takeover,
    Refused,
}

#[derive(Default)]
pub struct Timeline {
    /// The longest hold of each worker in each slot of time.
    holds: BTreeMap<(u8, Millis), Span>,
    /// A slot lasts 2 to the power of this many milliseconds.
    coarseness: u32,
    pub marks: BTreeMap<Mark, Vec<Span>>,
    pub marks_left_out: u64,
}

impl Timeline {
    pub fn hold(&mut self, span: Span) {
        self.keep_if_longest(span);
        while self.holds.len() > MAX_HOLDS {
            self.coarseness += 1;
            let holds = std::mem::take(&mut self.holds);
            holds.into_values().for_each(|span| self.keep_if_longest(span));
        }
    }

    fn keep_if_longest(&mut self, span: Span) {
        let kept = self.holds.entry((span.worker, span.from >> self.coarseness)).or_insert(span);
        if span.to - span.from > kept.to - kept.from {
            *kept = span;
        }
    }

    pub fn holds(&self) -> impl Iterator<Item = &Span> {
        self.holds.values()
    }

    pub fn slot(&self) -> Millis {
        1 << self.coarseness
    }

    pub fn mark(&mut self, mark: Mark, span: Span) {
        let spans = self.marks.entry(mark).or_default();
        if spans.len() < MAX_MARKS_OF_A_KIND {
            spans.push(span);
        } else {
            self.marks_left_out += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_stays_small_and_keeps_its_long_holds() {
        let mut timeline = Timeline::default();
        for from in (0..200_000).step_by(10) {
            let to = from + if from == 70_010 { 2000 } else { 5 };
            let span = Span { worker: 0, lock: 0, from, to };
            timeline.hold(span);
            timeline.mark(Mark::Lost, span);
        }
        assert!(timeline.holds().count() <= MAX_HOLDS);
        assert!(timeline.holds().any(|span| span.to == 72_010));
        assert_eq!(timeline.marks[&Mark::Lost].len(), MAX_MARKS_OF_A_KIND);
        assert_eq!(timeline.marks_left_out, 19_500);
    }
}
