//! `leasehold verify`: updates under faults on the user's servers, and a count of those lost.

mod driver;
mod faults;
mod ledger;
mod lineage;
mod options;
mod outcome;
mod report;
mod run;
mod timeline;
mod updater;

use std::io::Write;
use std::path::Path;
use std::pin::pin;

use leasehold::{Error, ErrorKind, Result};
use tempfile::NamedTempFile;

pub use self::options::Verify;
use self::outcome::Outcome;
use self::run::Run;
use self::updater::Updater;
use crate::interrupts::Interrupts;
use crate::settings::Settings;
use crate::stage::Stage;
use crate::{exit, output, worker};

pub const WORKER_COMMAND: &str = "verify-worker";

impl Verify {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        // A long run should not end with a report that has nowhere to go.
        self.report.as_deref().map(draft_beside).transpose()?;
        let mut interrupts = Interrupts::listen()?;
        let stage = Stage::new(settings, "verify")?;
        tokio::select! {
            reached = stage.reach() => reached?,
            code = interrupts.next() => return Ok(code),
        }
        let run = Run::new(&self, &stage);
        let mut work = pin!(async {
            let outcome = run.perform().await;
            (outcome, stage.erase().await)
        });
        let (outcome, erased) = loop {
            tokio::select! {
                ended = &mut work => break ended,
                code = interrupts.next() => {
                    if run.end_early() {
                        run.say(format_args!("left the namespace {}", stage.locks.namespace()));
                        return Ok(code);
                    }
                    run.say("ending the run; interrupt again to skip the result and the cleanup");
                }
            }
        };
        if let Err(error) = &erased {
            output::say(error);
        }
        self.conclude(&outcome?, erased.is_ok())
    }

    fn conclude(&self, outcome: &Outcome, erased: bool) -> Result<u8> {
        let printed = output::print(if self.json { outcome.json() } else { outcome.text() });
        let saved = self.report.as_deref().map(|path| save(path, &report::page(outcome)));
        let saved = saved.transpose().inspect_err(|error| output::say(error));
        if outcome.lost > 0 {
            return Ok(exit::NEGATIVE);
        }
        if outcome.counts.acknowledged == 0 {
            let cause = outcome.last_error.as_deref().unwrap_or("give it a longer --duration");
            let message = format!("no update was acknowledged, so nothing was verified: {cause}");
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        Ok(match (saved, erased) {
            (Err(_), _) => exit::CANNOT_PRINT,
            (_, false) => exit::UNAVAILABLE,
            _ => printed,
        })
    }
}

/// The hidden subcommand that the workers run.
pub async fn execute_worker(settings: &Settings) -> Result<u8> {
    worker::serve(async { Updater::new(settings) }, Updater::answer).await?;
    Ok(exit::SUCCESS)
}

/// A temporary file that can be renamed to `path`.
fn draft_beside(path: &Path) -> Result<NamedTempFile> {
    use std::os::unix::fs::PermissionsExt;
    if path.exists() && !path.is_file() {
        return Err(cannot_save(path, "it is not a regular file"));
    }
    let folder = path.parent().ok_or_else(|| cannot_save(path, "it names no file"))?;
    let draft =
        tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder);
    draft.map_err(|error| cannot_save(path, error.kind()))
}

fn save(path: &Path, page: &str) -> Result<()> {
    let mut draft = draft_beside(path)?;
    draft.write_all(page.as_bytes()).map_err(|error| cannot_save(path, error))?;
    draft.persist(path).map(drop).map_err(|error| cannot_save(path, error))
}

fn cannot_save(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!(
        "cannot write the report {path:?} ({cause}): give --report another file"
    ))
}
