//! A task's runs and its operators' actions, as `task show` prints them.

use leasehold::{Action, ActionInfo, Ending, History, RunInfo};
use serde::Serialize;

use crate::listing::{self, time};

/// Each table that has rows, after an empty line.
pub(super) fn tables(History { runs, actions, .. }: &History) -> String {
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
    let run_row = |run: &RunInfo| {
        let (ended, exit_code) = (run.ended_at.map(time), run.exit_code.map(|it| it.to_string()));
        let (holder, error) = (run.holder.clone(), or_dash(run.error.clone()));
        [time(run.began_at), or_dash(ended), holder, ending(run.ending), or_dash(exit_code), error]
    };
    let action_row = |action: &ActionInfo| {
        let step = or_dash(action.step.clone());
        [time(action.at), action.operator.clone(), word(action.action), step]
    };
    let mut tables = String::new();
    if !runs.is_empty() {
        let header = ["RUN BEGAN", "ENDED", "HOLDER", "ENDING", "EXIT", "ERROR"];
        tables += &format!("\n{}", listing::table(header, runs.iter().map(run_row)));
    }
    if !actions.is_empty() {
        let header = ["ACTED", "OPERATOR", "ACTION", "STEP"];
        tables += &format!("\n{}", listing::table(header, actions.iter().map(action_row)));
    }
    tables
}

fn ending(ending: Ending) -> String {
    word(ending).replace('_', " ")
}

/// The same word as in JSON.
fn word(value: impl Serialize) -> String {
    listing::json(&value).trim().trim_matches('"').to_owned()
}

#[derive(Serialize)]
pub(super) struct HistoryJson<'a> {
    actions: Vec<ActionJson<'a>>,
    runs: Vec<RunJson<'a>>,
}

#[derive(Serialize)]
struct RunJson<'a> {
    began_at: String,
    ended_at: Option<String>,
    ending: Ending,
    error: Option<&'a str>,
    exit_code: Option<i32>,
    holder: &'a str,
    token: u64,
}

#[derive(Serialize)]
struct ActionJson<'a> {
    action: Action,
    at: String,
    operator: &'a str,
    step: Option<&'a str>,
}

pub(super) fn json(history: &History) -> HistoryJson<'_> {
    let runs = history.runs.iter().map(|run| RunJson {
        began_at: time(run.began_at),
        ended_at: run.ended_at.map(time),
        ending: run.ending,
        error: run.error.as_deref(),
        exit_code: run.exit_code,
        holder: &run.holder,
        token: run.token.get(),
    });
    let actions = history.actions.iter().map(|action| ActionJson {
        action: action.action,
        at: time(action.at),
        operator: &action.operator,
        step: action.step.as_deref(),
    });
    HistoryJson { actions: actions.collect(), runs: runs.collect() }
}
