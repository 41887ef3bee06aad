//! `leasehold verify`: updates under faults on the user's servers, and a count of those lost.

mod driver;
mod faults;
mod ledger;
mod lineage;
mod one_call;
mod options;
mod outcome;
mod perform;
mod report;
mod report_file;
mod run;
mod timeline;
mod updater;

use std::pin::pin;

use leasehold::{Error, ErrorKind, Result};

pub use self::options::Verify;
use self::outcome::Outcome;
use self::report_file::{draft_beside, save};
use self::run::Run;
use self::updater::Updater;
pub use self::updater::WORKER_COMMAND;
use crate::settings::Settings;
use crate::trials::interrupts::Interrupts;
use crate::trials::scratch::Scratch;
use crate::trials::worker;
use crate::{exit, output};

impl Verify {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        // A long run should not end with a report that has nowhere to go.
        self.report.as_deref().map(draft_beside).transpose()?;
        let mut interrupts = Interrupts::listen()?;
        let scratch = Scratch::new(settings, "verify")?;
        tokio::select! {
            reached = scratch.reach() => reached?,
            code = interrupts.next() => return Ok(code),
        }
        let run = Run::new(&self, &scratch);
        let mut work = pin!(async {
            let outcome = run.perform().await;
            (outcome, scratch.erase().await)
        });
        let (outcome, erased) = loop {
            tokio::select! {
                ended = &mut work => break ended,
                code = interrupts.next() => {
                    if run.end_early() {
                        run.say(format_args!("left the namespace {}", scratch.locks.namespace()));
                        return Ok(code);
                    }
                    run.say("ending the run; interrupt again to skip the result and the cleanup");
                }
            }
        };
        if let Err(error) = &erased {
            output::fail(error);
        }
        self.conclude(&outcome?, erased.is_ok())
    }

    fn conclude(&self, outcome: &Outcome, erased: bool) -> Result<u8> {
        let printed = output::print(if self.json { outcome.json() } else { outcome.text() });
        let saved = self.report.as_deref().map(|path| save(path, &report::page(outcome)));
        let saved = saved.transpose().inspect_err(|error| output::fail(error));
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
