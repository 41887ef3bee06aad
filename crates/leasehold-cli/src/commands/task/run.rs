//! `leasehold task run`.

use std::process::Stdio;
use std::sync::Arc;

use clap::Args;
use leasehold::{Error, ErrorKind, Guard, Locks, Result, Resume, Store};

use super::client::Tasks;
use crate::child::{Ended, Signals};
use crate::holding::{Holding, Outcome, guard_of};
use crate::listing::time;
use crate::settings::Settings;
use crate::{enclosing_task, exit, output};

type Task = leasehold::Task<Arc<dyn Store>>;

#[derive(Args)]
pub struct Run {
    /// The version that the task gets if this creates it
    #[arg(long, value_name = "V", default_value = "", hide_default_value = true)]
    version: String,

    /// Begin no new step while a recorded one is left out; that step exits with 65
    #[arg(long)]
    strict: bool,

    #[command(flatten)]
    holding: Holding,
}

impl Run {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        let run = async |resumed, signals: &mut Signals| {
            let Resume::Running(task) = resumed else { return Ok((not_runnable(resumed), None)) };
            run_command(&self.holding, &task, false, settings, signals).await
        };
        self.holding.hold(settings, async |locks| self.resume(locks, settings).await, run).await
    }

    async fn resume(&self, locks: &Locks, settings: &Settings) -> Result<Resume<Arc<dyn Store>>> {
        let tasks = Tasks::new(locks.clone(), settings.store()?);
        let tasks = tasks.version(&self.version).strict(self.strict);
        tasks.resume_with(self.holding.request(locks).await?).await
    }
}

/// Runs the command as one run of `task`, and ends that run.
pub(super) async fn run_command(
    holding: &Holding,
    task: &Task,
    is_for_worker: bool,
    settings: &Settings,
    signals: &mut Signals,
) -> Result<(Outcome, Option<Guard>)> {
    let guard = guard_of(task.data())?;
    let command = holding.command(settings, &guard).and_then(|mut command| {
        if is_for_worker {
            command.stdin(Stdio::null());
        }
        enclosing_task::export(task, settings, &mut command).map(|()| command)
    });
    let outcome = holding.run(command, &guard, signals).await;
    Ok((end_run(task, &guard, outcome, is_for_worker).await, Some(guard)))
}

/// Stores what `outcome` means for the task.
async fn end_run(task: &Task, guard: &Guard, outcome: Outcome, is_for_worker: bool) -> Outcome {
    if let Some(ended) = outcome.ended().filter(|ended| ended.status.is_some()) {
        task.set_exit_code(ended.code().into());
    }
    let has_succeeded = outcome.ended().and_then(Ended::own_exit_code) == Some(exit::SUCCESS);
    let stored = match &outcome {
        _ if has_succeeded => task.finish(&()).await,
        // The next holder counts this end.
        _ if !guard.is_held() => Ok(()),
        Outcome::Ran(Ended { forwarded: Some(signal), .. }) => {
            let name = task.name();
            output::say(format_args!(
                "after {signal} the task is not finished, and can be resumed: {name:?}"
            ));
            task.release().await
        }
        // The fault is the worker's, which stops.
        Outcome::NotStarted(..) if is_for_worker => task.release().await,
        _ => task.abandon_with(outcome.failure().unwrap_or_default()).await,
    };
    match (stored, outcome) {
        (Ok(()), outcome) => outcome,
        (Err(error), Outcome::Ran(ended)) if error.kind() == ErrorKind::Suspended => {
            Outcome::Suspended(ended, error)
        }
        (Err(error), _) if error.kind() == ErrorKind::InputMismatch => {
            let _ = task.abandon_with(&error).await;
            Outcome::Failed(error)
        }
        (Err(error), _) if has_succeeded => not_finished(error),
        (Err(error), outcome) => {
            output::warn(format_args!("the end of this run may count as a crash: {error}"));
            outcome
        }
    }
}

fn not_finished(error: Error) -> Outcome {
    let message = format!("the command exited with 0, but the finish was not confirmed: {error}");
    Outcome::Failed(Error::new(error.kind(), message))
}

fn not_runnable(found: Resume<Arc<dyn Store>>) -> Outcome {
    let (status, detail) = match found {
        Resume::Finished(_) => return Outcome::AlreadyFinished,
        Resume::Failed(reason) => ("failed", format!("has failed: {reason}")),
        Resume::Cancelled => ("cancelled", "was cancelled".to_owned()),
        Resume::Suspended(until) => {
            let or_time = until.map(|until| format!("{}, ", time(until))).unwrap_or_default();
            let or_else = "a message that it waits for, or `leasehold task wake`";
            ("suspended", format!("is suspended until {or_time}{or_else}"))
        }
        Resume::Parked => {
            let fix = "`leasehold task retry` gives it new attempts";
            ("parked", format!("is parked after too many unclean ends: {fix}"))
        }
        _ => {
            let message = "the task is in a state that this version does not know";
            return Outcome::Failed(Error::new(ErrorKind::Incompatible, message));
        }
    };
    Outcome::NotRunnable { status, detail }
}
