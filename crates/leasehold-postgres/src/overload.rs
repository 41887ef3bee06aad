//! Notices a server that has more requests than it can run, from the time that tasks' notifications take.
//!
//! Those cost the server the same each time, and wait for no row and no disk. More connections would only
//! make such a server slower, since each has caches of its own.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// The average time beyond the fastest that counts as overload.
const MAX_DELAY: Duration = Duration::from_millis(10);
/// So that one slow answer does not count for more than this.
const MAX_SAMPLE: Duration = Duration::from_millis(40);
const SAMPLES: u32 = 8;
/// Longer than spare connections stay, which would otherwise be closed and opened in turn.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Overload(Mutex<Times>);

#[derive(Default)]
struct Times {
    fastest: Option<Duration>,
    average_delay: Duration,
    seen_at: Option<Instant>,
}

impl Overload {
    pub(crate) fn note(&self, time: Duration) {
        let mut times = self.0.lock();
        // It creeps up, in case the server has moved away.
        let fastest = times.fastest.map_or(time, |fastest| time.min(fastest + fastest / 256));
        let average_delay =
            (times.average_delay * (SAMPLES - 1) + (time - fastest).min(MAX_SAMPLE)) / SAMPLES;
        let seen_at = if average_delay > MAX_DELAY { Some(Instant::now()) } else { times.seen_at };
        *times = Times { fastest: Some(fastest), average_delay, seen_at };
    }

    pub(crate) fn is_recent(&self) -> bool {
        self.0.lock().seen_at.is_some_and(|at| at.elapsed() < REMEMBERED_FOR)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lasting_delay_counts_but_neither_distance_nor_one_slow_answer() {
        let overload = Overload::default();
        let note = |ms: &[u64]| ms.iter().for_each(|ms| overload.note(Duration::from_millis(*ms)));
        note(&[80, 82, 81, 2000, 80, 84, 80]);
        assert!(!overload.is_recent());
        note(&[130; 4]);
        assert!(overload.is_recent());
    }
}
