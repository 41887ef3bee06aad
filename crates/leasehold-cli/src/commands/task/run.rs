//! `leasehold task run`.

use std::sync::Arc;

use clap::Args;
use leasehold::{Error, ErrorKind, Guard, Locks, Result, Resume, Store, Token};

use super::Tasks;
use super::look::time;
use crate::child::{Ended, Signals};
use crate::holding::{Holding, Outcome, guard_of, let_go, unless_interrupted};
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
        self.holding.report(self.hold(settings)).await
    }

    async fn hold(&self, settings: &Settings) -> Result<(Outcome, Option<Token>)> {
        let mut signals = Signals::catch()?;
        let locks = settings.locks()?;
        let resumed = unless_interrupted(&mut signals, self.resume(&locks, settings)).await;
        let (outcome, guard) = match resumed {
            Ok(Resume::Running(task)) => {
                let guard = guard_of(task.data())?;
                let outcome = self.run_child(settings, &guard, &mut signals).await;
                (end_run(&task, &guard, outcome).await, Some(guard))
            }
            Ok(other) => (not_runnable(other), None),
            Err(outcome) => (outcome, None),
        };
        let token = guard.as_ref().map(Guard::token);
        let_go(&locks, guard).await;
        Ok((outcome, token))
    }

    async fn resume(&self, locks: &Locks, settings: &Settings) -> Result<Resume<Arc<dyn Store>>> {
        let tasks = Tasks::new(locks.clone(), settings.store()?);
        tasks.resume_with(self.holding.request(locks).await?).await
    }

    async fn run_child(
        &self,
        settings: &Settings,
        guard: &Guard,
        signals: &mut Signals,
    ) -> Outcome {
        let command = self.holding.command(settings, guard).and_then(|mut command| {
            enclosing_task::export(guard.fence(), settings, &mut command).map(|()| command)
        });
        match command {
            Ok(command) => self.holding.run(command, guard, signals).await,
            Err(error) => Outcome::Failed(error),
        }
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
        output::say(format_args!("warning: the end of this run may count as a crash: {error}"));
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
