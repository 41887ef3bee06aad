//! `leasehold task run`.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, value_parser};
use leasehold::{Error, ErrorKind, Guard, Locks, Name, Result, Resume, Store};

use super::client::{Task, Tasks};
use super::ending::{end_run, is_parked};
use crate::child::Signals;
use crate::holding::{Holding, Outcome, guard_of};
use crate::listing::time;
use crate::settings::Settings;
use crate::{duration, enclosing_task, next_command};

#[derive(Args)]
pub struct Run {
    /// Begin the task anew if its latest occurrence began at least this long ago
    #[arg(long, value_name = "D", value_parser = duration::parse, allow_hyphen_values = true)]
    once_per: Option<Duration>,

    /// Park the task after this many failed runs [default: after 10 without progress]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    attempts: Option<u32>,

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
            let Resume::Running(task) = resumed else {
                return Ok((not_runnable(self.holding.name(), resumed), None));
            };
            run_command(&self.holding, &task, false, settings, signals).await
        };
        self.holding.hold(settings, async |locks| self.resume(locks, settings).await, run).await
    }

    async fn resume(&self, locks: &Locks, settings: &Settings) -> Result<Resume<Arc<dyn Store>>> {
        let tasks = Tasks::new(locks.clone(), settings.store()?);
        let tasks = tasks.version(&self.version).strict(self.strict);
        let tasks = self.attempts.into_iter().fold(tasks, Tasks::attempts);
        let request = self.holding.request(locks).await?;
        match self.once_per {
            Some(period) => tasks.resume_once_per(request, period).await,
            None => tasks.resume_with(request).await,
        }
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
    Ok((end_run(task, &guard, outcome, is_for_worker, signals).await, Some(guard)))
}

fn not_runnable(name: &Name, found: Resume<Arc<dyn Store>>) -> Outcome {
    let (status, detail) = match found {
        Resume::Finished(_) => return Outcome::AlreadyFinished,
        Resume::Failed(reason) => ("failed", format!("has failed: {reason}")),
        Resume::Cancelled => ("cancelled", "was cancelled".to_owned()),
        Resume::Suspended(until) => {
            let or_time = until.map(|until| format!("{}, ", time(until))).unwrap_or_default();
            let or_else = "a message that it waits for, or a wake";
            (
                "suspended",
                format!("is suspended until {or_time}{or_else}: {}", next_command::wake(name)),
            )
        }
        Resume::Parked => ("parked", is_parked(name)),
        _ => {
            let message = "the task is in a state that this version does not know";
            return Outcome::Failed(Error::new(ErrorKind::Incompatible, message));
        }
    };
    Outcome::NotRunnable { status, detail }
}
