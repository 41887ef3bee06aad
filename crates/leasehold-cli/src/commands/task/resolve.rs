//! `leasehold task resolve`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use clap::{ArgGroup, Args};
use leasehold::adapter::quoted;
use leasehold::{Error, ErrorKind, Json, Result, TaskStatus};

use super::client::Tasks;
use crate::commands::step::Recorded;
use crate::{exit, next_command, output};

#[derive(Args)]
#[command(group(ArgGroup::new("verdict").required(true).args(["applied", "not_applied"])))]
pub struct Resolve {
    /// The task
    name: String,

    /// The step whose outcome is unknown
    step: String,

    /// The effect took place: the step will be replayed with exit code 0
    #[arg(long)]
    applied: bool,

    /// The effect did not take place: the step will run again, with the same key
    #[arg(long, conflicts_with_all = ["output", "output_json"])]
    not_applied: bool,

    /// The stdout to replay, exactly as given [default: none]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    output: Option<OsString>,

    /// The result to replay, for a step of a program that uses the library
    #[arg(long, value_name = "JSON", conflicts_with = "output", allow_hyphen_values = true)]
    #[arg(value_parser = |text: &str| serde_json::from_str::<Json>(text))]
    output_json: Option<Json>,
}

impl Resolve {
    pub(super) async fn execute(self, tasks: &Tasks) -> Result<u8> {
        let (name, step) = (&self.name, quoted(&self.step));
        let recorded = match self.record(tasks).await {
            Err(error) if error.kind() == ErrorKind::Invalid => {
                return Err(self.explain(error, tasks).await);
            }
            recorded => recorded?,
        };
        let status = tasks.info(name).await.ok().flatten().map(|task| task.status);
        let has_ended = matches!(
            status,
            Some(TaskStatus::Finished | TaskStatus::Failed(_) | TaskStatus::Cancelled)
        );
        let consequence = match (has_ended, self.applied) {
            (true, true) => "The task has ended, so no run replays it",
            (true, false) => {
                "The task has ended, so no run will do it: if it is still needed, do it by hand"
            }
            (false, true) => "Until a run has replayed it, resolving it again corrects that",
            (false, false) => {
                "A run tries it with the same key, and until then resolving it again corrects that"
            }
        };
        output::say(format_args!("recorded the step {step} as {recorded}. {consequence}"));
        Ok(exit::SUCCESS)
    }

    /// Tells what it has recorded.
    async fn record(&self, tasks: &Tasks) -> Result<String> {
        let (name, step) = (&self.name, &self.step);
        if !self.applied {
            return tasks.resolve_not_applied(name, step).await.map(|()| "not applied".to_owned());
        }
        if let Some(result) = &self.output_json {
            tasks.resolve_applied(name, step, result).await?;
            return Ok(format!("applied, with the result {}", quoted(result.as_str())));
        }
        let stdout = self.output.clone().unwrap_or_default().into_vec();
        let shown = match quoted(&String::from_utf8_lossy(&stdout)) {
            _ if stdout.is_empty() => "an empty output, since no --output gave one".to_owned(),
            text => format!("the output {text}"),
        };
        tasks.resolve_applied(name, step, &Recorded::new(exit::SUCCESS, stdout)).await?;
        Ok(format!("applied, with {shown}"))
    }

    /// The step may be that of an earlier night.
    async fn explain(&self, error: Error, tasks: &Tasks) -> Error {
        let earlier = tasks.earlier_occurrences(&self.name).await.unwrap_or_default();
        match earlier.iter().rfind(|task| task.unknown.iter().any(|step| step.name == self.step)) {
            Some(task) => Error::invalid(format!(
                "{error}. An earlier occurrence has: {}",
                next_command::show(&task.name)
            )),
            None => error,
        }
    }
}
