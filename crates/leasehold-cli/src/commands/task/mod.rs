//! `leasehold task`.

mod advice;
mod client;
mod ending;
mod history;
mod inspect;
mod resolve;
mod run;
mod send;
mod wait;
mod worker;

use clap::{Args, Subcommand};
use leasehold::Result;
use leasehold::adapter::quoted;

pub use self::client::with_existing_tasks;
use self::client::{Tasks, to_look_at, with_tasks};
use crate::settings::Settings;
use crate::{enclosing_task, exit, output, text};

#[derive(Subcommand)]
pub enum Task {
    /// Run a command under the task's lock, unless the task has finished
    Run(run::Run),
    /// Create a task, to be run later
    Create(Create),
    /// Run a command for each task under a prefix, as soon as it is due
    Worker(worker::Worker),
    /// Store a message for a task to receive
    Send(send::Send),
    /// Wait until a task has finished, and print its result
    Wait(wait::Wait),
    /// Print the input of the task that is running
    Input,
    /// List the tasks that have not ended
    List(inspect::List),
    /// Show a task, its steps and its runs, and what to do next
    Show(inspect::Show),
    /// End a task, and stop the worker that holds it
    Cancel(Named),
    /// Make a suspended task runnable
    Wake(Named),
    /// Give a parked task new attempts
    Retry(Named),
    /// Settle a step whose outcome is unknown, or correct that
    Resolve(resolve::Resolve),
}

#[derive(Args)]
pub struct Named {
    /// The task
    name: String,
}

#[derive(Args)]
pub struct Create {
    /// The task
    name: String,

    /// What `leasehold task input` prints inside the task
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    input: Option<String>,

    /// Only workers that list this version take the task
    #[arg(long, value_name = "V", default_value = "", hide_default_value = true)]
    version: String,
}

impl Task {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        match self {
            Self::Run(run) => run.execute(settings).await,
            Self::Create(Create { name, input, version }) => {
                let create = async |tasks: &Tasks| {
                    tasks.clone().version(version).create(&name, &input).await
                };
                with_tasks(settings, create).await?;
                Ok(exit::SUCCESS)
            }
            Self::Worker(worker) => worker.execute(settings).await,
            Self::Send(send) => send.execute(settings).await,
            Self::Wait(wait) => wait.execute(settings).await,
            Self::Input => {
                Ok(text::print_if_any(&enclosing_task::attach(settings).await?.input()?))
            }
            Self::List(list) => list.execute(&to_look_at(settings).await?).await,
            Self::Show(show) => show.execute(&to_look_at(settings).await?).await,
            Self::Cancel(task) => task.change(settings, Tasks::cancel, "has ended already").await,
            Self::Wake(task) => task.change(settings, Tasks::wake, "is not suspended").await,
            Self::Retry(task) => task.change(settings, Tasks::retry, "is not parked").await,
            Self::Resolve(resolve) => {
                with_existing_tasks(settings, async |tasks| resolve.execute(tasks).await).await
            }
        }
    }
}

impl Named {
    /// `change` tells whether it changed the task. If not, the user is told that the task `is_so`.
    async fn change(
        self,
        settings: &Settings,
        change: impl AsyncFnOnce(&Tasks, String) -> Result<bool>,
        is_so: &str,
    ) -> Result<u8> {
        let shown = quoted(&self.name);
        if with_existing_tasks(settings, async |tasks| change(tasks, self.name).await).await? {
            return Ok(exit::SUCCESS);
        }
        output::say(format_args!("the task {shown} {is_so}, so nothing was changed"));
        Ok(exit::NEGATIVE)
    }
}
