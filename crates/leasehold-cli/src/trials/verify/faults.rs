//! Which fault comes next, and when.

use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

/// About as long as an action takes on nearby servers.
const MAX_DELAY: Duration = Duration::from_millis(3);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Read,
    Write,
    Release,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Between the read and the write, until a successor has written.
    FreezeHolder,
    /// `delay` after the worker was asked for `action`.
    Freeze {
        action: Action,
        delay: Duration,
        length: Duration,
    },
    Kill {
        action: Action,
        delay: Duration,
    },
}

pub struct Schedule {
    random: StdRng,
    ttl: Duration,
    /// Dealt from the end, and refilled, so that a short run gets every kind too.
    deck: Vec<Fault>,
    due: Instant,
    under_way: u8,
    /// The other workers have to be there to take over.
    most_at_once: u8,
}

impl Schedule {
    pub fn new(seed: u64, ttl: Duration, workers: u8) -> Self {
        let random = StdRng::seed_from_u64(seed);
        let (deck, due) = (Vec::new(), Instant::now());
        Self { random, ttl, deck, due, under_way: 0, most_at_once: workers / 2 }
    }

    /// The next fault, if it is due. Call [`Schedule::finish`] after it.
    pub fn take(&mut self) -> Option<Fault> {
        if self.under_way >= self.most_at_once || Instant::now() < self.due {
            return None;
        }
        self.under_way += 1;
        self.due = Instant::now() + self.ttl.mul_f64(self.random.random_range(0.3..0.9));
        self.deal()
    }

    pub fn finish(&mut self) {
        self.under_way = self.under_way.saturating_sub(1);
    }

    pub fn is_quiet(&self) -> bool {
        self.under_way == 0
    }

    fn deal(&mut self) -> Option<Fault> {
        if self.deck.is_empty() {
            let length = self.ttl.mul_f64(self.random.random_range(0.2..1.6));
            self.deck = vec![
                Fault::Freeze { action: self.action(), delay: self.delay(), length },
                Fault::Kill { action: self.action(), delay: self.delay() },
            ];
            self.deck.shuffle(&mut self.random);
            self.deck.push(Fault::FreezeHolder);
        }
        self.deck.pop()
    }

    fn action(&mut self) -> Action {
        match self.random.random_range(0..4) {
            0 => Action::Read,
            1 => Action::Release,
            _ => Action::Write,
        }
    }

    fn delay(&mut self) -> Duration {
        MAX_DELAY.mul_f64(self.random.random())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_seed_decides_the_faults_and_the_first_is_aimed() {
        let faults = |seed| {
            let mut schedule = Schedule::new(seed, Duration::from_secs(1), 4);
            Vec::from_iter((0..9).map(|_| schedule.deal().unwrap()))
        };
        assert_eq!(faults(1), faults(1));
        assert_ne!(faults(1), faults(2));
        assert_eq!(faults(2)[0], Fault::FreezeHolder);
    }
}
