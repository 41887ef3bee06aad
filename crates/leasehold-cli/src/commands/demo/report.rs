//! The text around the timelines.

use anstream::adapter::strip_str;
use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

use super::cases::Case;
use super::stage::Stage;
use super::verdict::{Verdict, exit_code};
use super::{Halt, Result};
use crate::{exit, output};

const BOLD: Style = Style::new().bold();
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

pub fn introduction(stage: &Stage) -> Result<()> {
    print("Two processes each make a deposit into one account, under one lock.")?;
    print("Worker A stalls until its lease has run out, and then carries on.\n")?;
    print(format!("  backend    {}", stage.backend_shown))?;
    print(format!("  store      {}", stage.store_shown))?;
    print(format!("  namespace  {}", output::escape(stage.locks.namespace().as_str())))
}

pub fn heading(number: usize, case: &Case) -> Result<()> {
    print(format!("\n{BOLD}{number}. {}{BOLD:#}\n   {}\n", case.title, case.premise))
}

pub fn result(verdict: &Verdict) -> Result<()> {
    let Verdict { expected, found, .. } = verdict;
    print(format!("\n   The store holds {found} and should hold {expected}: {}.", ruling(verdict)))
}

pub fn summary(verdicts: &[Verdict]) -> Result<()> {
    print(format!("\n{BOLD}{:24}{BOLD:#}{DIM}expected  found{DIM:#}", "Summary"))?;
    for (number, verdict) in (1..).zip(verdicts) {
        let Verdict { case: Case { title, .. }, expected, found } = verdict;
        print(format!("{number}. {title:21}{expected:>8}{found:>7}  {}", ruling(verdict)))?;
    }
    print(match exit_code(verdicts) {
        exit::SUCCESS => "\nA lease cannot stop a stalled holder. A claim at the store does.",
        _ => "\nAn update was lost in spite of the claim: do not rely on this store.",
    })
}

fn ruling(verdict: &Verdict) -> String {
    if verdict.lost_an_update() {
        format!("{BAD}an update was LOST{BAD:#}")
    } else {
        format!("{GOOD}no update was lost{GOOD:#}")
    }
}
