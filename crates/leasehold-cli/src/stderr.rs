//! All that we write to stderr goes through one queue and one thread. So a full pipe or a stopped
//! terminal holds up that thread, and never a renewal or a kill.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tracing::Level;

use crate::logging;
use crate::output::even_in_background;

/// Beyond this the oldest lines are dropped, since the last ones tell how the command ended.
const MAX_QUEUED_BYTES: usize = 1 << 20;
/// How long other output waits for our lines to go first.
const ORDER_TIMEOUT: Duration = Duration::from_millis(20);
/// How long the exit waits for a reader that takes nothing.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(10);

static QUEUE: Mutex<Queue> =
    Mutex::new(Queue { lines: VecDeque::new(), bytes: 0, dropped: 0, writing_since: None });
static PUSHED: Condvar = Condvar::new();
static WRITTEN: Condvar = Condvar::new();

struct Queue {
    lines: VecDeque<String>,
    bytes: usize,
    /// How many lines were dropped since the reader was last told.
    dropped: u64,
    writing_since: Option<Instant>,
}

impl Queue {
    fn push(&mut self, line: String) {
        while self.bytes + line.len() > MAX_QUEUED_BYTES && self.pop().is_some() {
            self.dropped += 1;
        }
        self.bytes += line.len();
        self.lines.push_back(line);
    }

    fn pop(&mut self) -> Option<String> {
        self.lines.pop_front().inspect(|line| self.bytes -= line.len())
    }

    fn next_to_write(&mut self) -> Option<String> {
        match std::mem::take(&mut self.dropped) {
            0 => self.pop(),
            count => Some(logging::line(
                Level::WARN,
                format_args!("{count} lines were dropped, because stderr was not read in time"),
            )),
        }
    }

    fn is_written(&self) -> bool {
        self.lines.is_empty() && self.writing_since.is_none()
    }
}

/// Queues `line`, which has its own line ending and is safe for a terminal.
pub fn push(line: String) {
    static HAS_THREAD: OnceLock<bool> = OnceLock::new();
    if *HAS_THREAD.get_or_init(|| std::thread::Builder::new().spawn(write_for_ever).is_ok()) {
        QUEUE.lock().push(line);
        PUSHED.notify_one();
    } else {
        // Without threads there is no runtime either, so no lease, and this line tells why.
        write(&line);
    }
}

/// [`push`] for data of which nothing may be dropped. Never call it while a child is supervised.
pub fn push_and_wait(line: String) {
    push(line);
    WRITTEN.wait_while(&mut QUEUE.lock(), |queue| !queue.is_written());
}

/// Lets the lines so far go before other output, unless their reader is behind.
pub fn keep_order() {
    let mut queue = QUEUE.lock();
    let deadline = queue.writing_since.unwrap_or_else(Instant::now) + ORDER_TIMEOUT;
    WRITTEN.wait_while_until(&mut queue, |queue| !queue.is_written(), deadline);
}

/// Waits until all is written, for as long as the reader keeps taking lines.
pub fn finish() {
    let mut queue = QUEUE.lock();
    while !queue.is_written() && !WRITTEN.wait_for(&mut queue, EXIT_TIMEOUT).timed_out() {}
}

fn write_for_ever() {
    loop {
        let mut queue = QUEUE.lock();
        queue.writing_since = None;
        WRITTEN.notify_all();
        PUSHED.wait_while(&mut queue, |queue| queue.lines.is_empty());
        let line = queue.next_to_write().unwrap_or_default();
        queue.writing_since = Some(Instant::now());
        drop(queue);
        write(&line);
    }
}

/// One call for the whole line if the reader allows, so that the child's output cannot split it.
fn write(line: &str) {
    let mut rest = line.as_bytes();
    while !rest.is_empty() {
        match even_in_background(|| io::stderr().write(rest)).map_err(|error| error.kind()) {
            Ok(written @ 1..) => rest = rest.get(written..).unwrap_or_default(),
            // The child shares the pipe, and may have made it non-blocking.
            Err(io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                std::thread::sleep(RETRY_PAUSE);
            }
            _ => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_keeps_the_last_lines_and_tells_how_many_it_dropped() {
        let mut queue = Queue { lines: VecDeque::new(), bytes: 0, dropped: 0, writing_since: None };
        (0..3000).for_each(|number| queue.push(format!("{number:1023}\n")));
        assert_eq!(queue.bytes, MAX_QUEUED_BYTES);

        assert!(queue.next_to_write().unwrap().contains("1976 lines were dropped"));
        let kept = std::iter::from_fn(|| queue.next_to_write()?.trim().parse::<u32>().ok());
        assert!(kept.eq(1976..3000));
    }
}
