//! `leasehold task`.

mod client;
mod inspect;
mod resolve;
mod run;

use clap::{Args, Subcommand};
use leasehold::adapter::quoted;
use leasehold::{Json, Result};

use self::client::Tasks;
pub use self::client::with_tasks;
use crate::settings::Settings;
use crate::{enclosing_task, exit, output};

#[derive(Subcommand)]
pub enum Task {
    /// Run a command under the task's lock, unless the task has finished
    Run(run::Run),
    /// Create a task, to be run later
    Create(Create),
    /// Print the input of the task that is running
    Input,
    /// List the tasks that have not ended
    List(inspect::List),
    /// Show a task and its steps
    Show(inspect::Show),
    /// End a task, and stop the worker that holds it
    Cancel(Named),
    /// Make a suspended task runnable
    Wake(Named),
    /// Give a parked task new attempts
    Retry(Named),
    /// Settle a step whose outcome is unknown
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
}

impl Task {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        match self {
            Self::Run(run) => run.execute(settings).await,
            Self::Create(Create { name, input }) => {
                with_tasks(settings, async |tasks| tasks.create(&name, &input).await).await?;
                Ok(exit::SUCCESS)
            }
            Self::Input => print_input(settings).await,
            Self::List(list) => with_tasks(settings, async |tasks| list.execute(tasks).await).await,
            Self::Show(show) => with_tasks(settings, async |tasks| show.execute(tasks).await).await,
            Self::Cancel(task) => task.change(settings, Tasks::cancel, "has ended already").await,
            Self::Wake(task) => task.change(settings, Tasks::wake, "is not suspended").await,
            Self::Retry(task) => task.change(settings, Tasks::retry, "is not parked").await,
            Self::Resolve(resolve) => {
                with_tasks(settings, async |tasks| resolve.execute(tasks).await).await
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
        if with_tasks(settings, async |tasks| change(tasks, self.name).await).await? {
            return Ok(exit::SUCCESS);
        }
        output::say(format_args!("the task {shown} {is_so}, so nothing was changed"));
        Ok(exit::NEGATIVE)
    }
}

/// Text as it was given, and a program's typed input as JSON.
async fn print_input(settings: &Settings) -> Result<u8> {
    let input: Json = enclosing_task::attach(settings).await?.input()?;
    Ok(match input.parse::<Option<String>>() {
        Ok(text) => output::print(text.unwrap_or_default()),
        Err(_) => output::print(input.as_str()),
    })
}
