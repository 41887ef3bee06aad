//! `leasehold task list` and `leasehold task show`.

use std::collections::BTreeMap;

use clap::Args;
use leasehold::adapter::quoted;
use leasehold::{
    Error, IdempotencyKey, Json, Query, Result, StepInfo, StepState, TaskInfo, TaskStatus,
};
use serde::Serialize;

use super::advice;
use super::client::Tasks;
use super::history::{self, HistoryJson};
use crate::listing::{self, time};
use crate::output::{self, escape};

/// How much of a result or a reason a table shows.
const DETAIL_CHARS: usize = 60;
const INPUT_CHARS: usize = 1000;

#[derive(Args)]
pub struct List {
    /// Also the tasks that have ended
    #[arg(long)]
    all: bool,

    /// Only tasks with unknown outcomes, ended or not
    #[arg(long)]
    unknown: bool,

    /// Only names that start with this
    #[arg(long, value_name = "P")]
    prefix: Option<String>,

    /// Print a JSON array instead of a table
    #[arg(long)]
    json: bool,
}

impl List {
    pub(super) async fn execute(self, tasks: &Tasks) -> Result<u8> {
        // Pages come by status, and may repeat a name.
        let mut found = BTreeMap::new();
        let query = Query::prefix(self.prefix.unwrap_or_default());
        let mut listed = match (self.unknown, self.all) {
            (true, _) => tasks.with_unknown_outcomes_stream(&query),
            (false, true) => tasks.all_stream(&query),
            (false, false) => tasks.unfinished_stream(&query),
        };
        while let Some(task) = listed.try_next().await? {
            found.insert(task.name.clone(), task);
        }
        Ok(output::print(if self.json {
            listing::json(&Vec::from_iter(found.values().map(task_json)))
        } else {
            task_table(found.values())
        }))
    }
}

#[derive(Args)]
pub struct Show {
    /// The task
    name: String,

    /// Print a JSON object, with whole results, instead of tables
    #[arg(long)]
    json: bool,
}

impl Show {
    pub(super) async fn execute(self, tasks: &Tasks) -> Result<u8> {
        let task = tasks.info(&self.name).await?.ok_or_else(|| {
            let name = quoted(&self.name);
            Error::invalid(format!("there is no task {name}: check the name and the namespace"))
        })?;
        let (mut steps, mut listed) = (Vec::new(), tasks.steps_stream(&self.name, &Query::all()));
        while let Some(step) = listed.try_next().await? {
            steps.push(step);
        }
        steps.sort_by_key(|step| step.order);
        let history = tasks.history(&self.name).await?;
        let input = tasks.input(&self.name).await?.filter(|input| input.as_str() != "null");
        let earlier = tasks.earlier_occurrences(&self.name).await?;
        Ok(output::print(if self.json {
            let result = tasks.result(&self.name).await?;
            let steps = steps.iter().map(step_json).collect();
            listing::json(&ShownJson {
                task: task_json(&task),
                earlier_occurrences: earlier.iter().map(task_json).collect(),
                input,
                result,
                steps,
                history: history::json(&history),
            })
        } else {
            let header = ["STEP", "STATE", "ATTEMPTED", "KEY", "RESULT"];
            let steps = listing::table(header, steps.iter().map(step_row));
            let input = input
                .map(|input| format!("\nInput: {}\n", escape(&cut(input.as_str(), INPUT_CHARS))));
            let (own, set_aside) = (task_table([&task].into_iter()), task_table(earlier.iter()));
            let set_aside =
                (!earlier.is_empty()).then(|| format!("\nEarlier occurrences:\n{set_aside}"));
            let (history, advice) =
                (history::tables(&history), advice::paragraphs(&task, &earlier));
            format!(
                "{own}{}\n{steps}{history}{}{advice}",
                input.unwrap_or_default(),
                set_aside.unwrap_or_default()
            )
        }))
    }
}

/// The status in a word, why the task failed, and when its suspension ends.
fn status(task: &TaskInfo) -> (&'static str, Option<&str>, Option<String>) {
    match &task.status {
        TaskStatus::Runnable => ("runnable", None, None),
        TaskStatus::Running => ("running", None, None),
        TaskStatus::Suspended(until) => ("suspended", None, until.map(time)),
        TaskStatus::Parked => ("parked", None, None),
        TaskStatus::Finished => ("finished", None, None),
        TaskStatus::Failed(reason) => ("failed", Some(reason), None),
        TaskStatus::Cancelled => ("cancelled", None, None),
        _ => ("other", None, None),
    }
}

/// The state in a word, the result, and why the step failed.
fn state(step: &StepInfo) -> (&'static str, Option<&Json>, Option<&str>) {
    match &step.state {
        StepState::Running => ("running", None, None),
        StepState::Unknown => ("unknown", None, None),
        StepState::Applied(result) => ("applied", Some(result), None),
        StepState::Failed(reason) => ("failed", None, Some(reason)),
        _ => ("other", None, None),
    }
}

fn task_table<'a>(tasks: impl Iterator<Item = &'a TaskInfo>) -> String {
    let row = |task: &TaskInfo| {
        let (status, reason, until) = status(task);
        let unknown = Vec::from_iter(task.unknown.iter().map(|step| step.name.as_str())).join(", ");
        let topics = Some(task.awaited_topics.join(" or ")).filter(|topics| !topics.is_empty());
        let details = [
            task.version.as_ref().map(|version| format!("version {version}")),
            reason.map(str::to_owned),
            topics.map(|topics| format!("awaits {topics}")),
            until.map(|until| format!("until {until}")),
        ];
        let details = Vec::from_iter(details.into_iter().flatten()).join(", ");
        [
            task.name.to_string(),
            status.to_owned(),
            task.unclean_ends.to_string(),
            time(task.updated_at),
            brief(Some(unknown.as_str()).filter(|names| !names.is_empty())),
            brief(Some(details.as_str()).filter(|details| !details.is_empty())),
        ]
    };
    listing::table(["NAME", "STATUS", "UNCLEAN", "UPDATED", "UNKNOWN", "DETAIL"], tasks.map(row))
}

/// These are structs because a `serde_json::Value` would round the numbers in stored results.
#[derive(Serialize)]
struct ShownJson<'a> {
    #[serde(flatten)]
    task: TaskJson<'a>,
    earlier_occurrences: Vec<TaskJson<'a>>,
    input: Option<Json>,
    result: Option<Json>,
    steps: Vec<StepJson<'a>>,
    #[serde(flatten)]
    history: HistoryJson<'a>,
}

#[derive(Serialize)]
struct TaskJson<'a> {
    awaited_topics: &'a [String],
    name: String,
    reason: Option<&'a str>,
    status: &'static str,
    suspended_until: Option<String>,
    unclean_ends: u32,
    unknown: Vec<&'a str>,
    updated_at: String,
    version: Option<&'a str>,
}

#[derive(Serialize)]
struct StepJson<'a> {
    attempted_at: String,
    holder: Option<&'a str>,
    key: IdempotencyKey,
    name: &'a str,
    output: Option<&'a str>,
    reason: Option<&'a str>,
    result: Option<&'a Json>,
    state: &'static str,
}

fn task_json(task: &TaskInfo) -> TaskJson<'_> {
    let (status, reason, suspended_until) = status(task);
    TaskJson {
        awaited_topics: &task.awaited_topics,
        name: task.name.to_string(),
        reason,
        status,
        suspended_until,
        unclean_ends: task.unclean_ends,
        unknown: task.unknown.iter().map(|step| step.name.as_str()).collect(),
        updated_at: time(task.updated_at),
        version: task.version.as_deref(),
    }
}

fn step_row(step: &StepInfo) -> [String; 5] {
    let (state, result, reason) = state(step);
    let detail = brief(result.map(Json::as_str).or(reason));
    [step.name.clone(), state.to_owned(), time(step.attempted_at), step.key.to_string(), detail]
}

fn step_json(step: &StepInfo) -> StepJson<'_> {
    let (state, result, reason) = state(step);
    let attempted_at = time(step.attempted_at);
    let (holder, output) = (step.holder.as_deref(), step.output.as_deref());
    StepJson {
        attempted_at,
        holder,
        key: step.key,
        name: &step.name,
        output,
        reason,
        result,
        state,
    }
}

fn brief(text: Option<&str>) -> String {
    cut(text.unwrap_or("-"), DETAIL_CHARS)
}

fn cut(text: &str, max_chars: usize) -> String {
    let mut chars = text.chars();
    let start: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() { start + "…" } else { start }
}
