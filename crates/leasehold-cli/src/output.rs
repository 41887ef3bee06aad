//! Messages on stderr and data on stdout. Neither panics when its reader has gone.

use std::fmt::Display;
use std::io::{self, Write};

use nix::sys::signal::{SigSet, SigmaskHow, Signal};

use crate::exit;

/// Writes one line to stderr.
pub fn say(message: impl Display) {
    say_verbatim(&format!("leasehold: {}\n", escape(&message.to_string())));
}

/// Writes text that is already safe for a terminal to stderr.
pub fn say_verbatim(text: &str) {
    let _ = Stderr.write_all(text.as_bytes());
}

/// Writes `data` to stdout, and gives the exit code that follows from that.
pub fn print(data: impl AsRef<[u8]>) -> u8 {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(data.as_ref()).and_then(|()| stdout.flush()) {
        Ok(()) => exit::SUCCESS,
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            exit::for_signal(Signal::SIGPIPE as i32)
        }
        Err(error) => {
            say(format_args!("cannot write to stdout: {error}"));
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

pub struct Stderr;

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        even_in_background(|| io::stderr().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
