//! Messages on stderr and data on stdout. Neither panics when its reader has gone.

use std::fmt::Display;
use std::io::{self, Write};

use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use tracing::Level;

use crate::{exit, logging, stderr};

/// Tells the user something, in one line on stderr. It never waits for the reader.
pub fn say(message: impl Display) {
    stderr::push(logging::line(Level::INFO, message));
}

/// [`say`] for trouble that does not end the command.
pub fn warn(message: impl Display) {
    stderr::push(logging::line(Level::WARN, message));
}

/// [`say`] for the reason why the command fails.
pub fn fail(message: impl Display) {
    stderr::push(logging::line(Level::ERROR, message));
}

/// Writes `data` to stdout, and gives the exit code that follows from that.
pub fn print(data: impl AsRef<[u8]>) -> u8 {
    stderr::keep_order();
    let mut stdout = io::stdout().lock();
    match stdout.write_all(data.as_ref()).and_then(|()| stdout.flush()) {
        Ok(()) => exit::SUCCESS,
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            exit::for_signal(Signal::SIGPIPE as i32)
        }
        Err(error) => {
            fail(format_args!("cannot write to stdout: {error}"));
            exit::CANNOT_PRINT
        }
    }
}

/// Whether a terminal would act on `c`, or reorder the text around it, rather than show it.
pub fn steers_terminal(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Makes text from outside safe to show on one line of a terminal.
pub fn escape(text: &str) -> String {
    let shown = |c: char| if steers_terminal(c) { c.escape_default().collect() } else { c.into() };
    text.chars().map::<String, _>(shown).collect()
}

/// Runs `action` as if we had the terminal, which a child may have. Otherwise the terminal could
/// stop us, and the renewals with us. Safe between fork and exec.
pub fn even_in_background<T>(action: impl FnOnce() -> T) -> T {
    let before = SigSet::from(Signal::SIGTTOU).thread_swap_mask(SigmaskHow::SIG_BLOCK);
    let result = action();
    let _ = before.and_then(|mask| mask.thread_set_mask());
    result
}
