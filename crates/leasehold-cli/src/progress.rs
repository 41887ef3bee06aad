//! A count that is redrawn in place, if stderr is a terminal.

use std::io::{IsTerminal, stderr};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::logging;

const REDRAW_EVERY: Duration = Duration::from_millis(100);
const ERASE_LINE: &str = "\r\x1b[K";

/// Erases its line when it is dropped.
pub struct Progress {
    what: &'static str,
    drawn_at: Mutex<Option<Instant>>,
    is_shown: bool,
}

impl Progress {
    pub fn of(what: &'static str) -> Self {
        Self {
            what,
            drawn_at: Mutex::new(None),
            is_shown: stderr().is_terminal() && !logging::is_json(),
        }
    }

    pub fn show(&self, count: u64) {
        let mut drawn_at = self.drawn_at.lock();
        if self.is_shown && drawn_at.is_none_or(|at| at.elapsed() >= REDRAW_EVERY) {
            *drawn_at = Some(Instant::now());
            crate::stderr::push(format!("{ERASE_LINE}leasehold: {}: {count}", self.what));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawn_at.get_mut().is_some() {
            crate::stderr::push(ERASE_LINE.to_owned());
        }
    }
}
