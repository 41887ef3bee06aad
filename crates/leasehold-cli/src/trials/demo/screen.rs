//! The demo's colours, and how its lines reach stdout.

use anstream::adapter::strip_str;
use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

use super::halt::{Halt, Result};
use crate::{exit, output};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const NOTABLE: Style = AnsiColor::Yellow.on_default();

/// Prints a line, in colour only where that is wanted.
pub fn print(line: impl AsRef<str>) -> Result<()> {
    let line = match AutoStream::choice(&std::io::stdout()) {
        ColorChoice::Never => format!("{}\n", strip_str(line.as_ref())),
        _ => format!("{}\n", line.as_ref()),
    };
    match output::print(line) {
        exit::SUCCESS => Ok(()),
        code => Err(Halt::Exit(code)),
    }
}
