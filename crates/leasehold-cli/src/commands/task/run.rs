//! `leasehold task run`.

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
    #[command(flatten)]
    holding: Holding,
}

impl Run {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        let run = async |resumed, signals: &mut Signals| {
            let Resume::Running(task) = resumed else { return Ok((not_runnable(resumed), None)) };
            let guard = guard_of(task.data())?;
            let command = self.holding.command(settings, &guard).and_then(|mut command| {
                enclosing_task::export(guard.fence(), settings, &mut command).map(|()| command)
            });
            let outcome = self.holding.run(command, &guard, signals).await;
            Ok((end_run(&task, &guard, outcome).await, Some(guard)))
        };
        self.holding.hold(settings, async |locks| self.resume(locks, settings).await, run).await
    }

    async fn resume(&self, locks: &Locks, settings: &Settings) -> Result<Resume<Arc<dyn Store>>> {
        let tasks = Tasks::new(locks.clone(), settings.store()?);
        tasks.resume_with(self.holding.request(locks).await?).await
    }
}

/// Stores what `outcome` means for the task.
async fn end_run(task: &Task, guard: &Guard, outcome: Outcome) -> Outcome {
    let stored = match &outcome {
        Outcome::Ran(ended) if ended.own_exit_code() == Some(exit::SUCCESS) => {
            return task.finish(&()).await.map_or_else(not_finished, |()| outcome);
        }
        // The next holder counts this end.
        _ if !guard.is_held() => Ok(()),
        Outcome::Ran(Ended { forwarded: Some(signal), .. }) => {
            output::say(format_args!(
                "after {signal} the task is not finished, and can be resumed"
            ));
            task.release().await
        }
        _ => task.abandon().await,
    };
    if let Err(error) = stored {
        output::warn(format_args!("the end of this run may count as a crash: {error}"));
    }
    outcome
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
            let or_time = until.map(|until| format!("{} or ", time(until))).unwrap_or_default();
            ("suspended", format!("is suspended until {or_time}`leasehold task wake`"))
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
