//! `leasehold task resolve`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use clap::{ArgGroup, Args};
use leasehold::adapter::quoted;
use leasehold::{Json, Result};

use super::client::Tasks;
use crate::commands::step::Recorded;
use crate::{exit, output};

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
        let (name, step) = (&self.name, &self.step);
        let recorded = if !self.applied {
            tasks.resolve_not_applied(name, step).await?;
            "not applied, so the next run tries it with the same key".to_owned()
        } else if let Some(result) = &self.output_json {
            tasks.resolve_applied(name, step, result).await?;
            format!("applied, with the result {}", quoted(result.as_str()))
        } else {
            let stdout = self.output.unwrap_or_default().into_vec();
            let shown = match quoted(&String::from_utf8_lossy(&stdout)) {
                _ if stdout.is_empty() => "an empty output, since no --output gave one".to_owned(),
                text => format!("the output {text}"),
            };
            tasks.resolve_applied(name, step, &Recorded::new(exit::SUCCESS, stdout)).await?;
            format!("applied, with {shown}")
        };
        output::say(format_args!(
            "recorded the step {} as {recorded}. Until a run has reached it, resolving it again corrects that",
            quoted(step)
        ));
        Ok(exit::SUCCESS)
    }
}
