//! Storing what the end of a command means for its task.

use std::time::Duration;

use leasehold::{Error, ErrorKind, Guard, Name, Result};
use tokio::time::sleep;

use super::client::Task;
use crate::child::{Ended, Signals, Stop};
use crate::holding::Outcome;
use crate::{exit, next_command, output};

/// Enough for a store that answers.
const ANSWER_WITHIN: Duration = Duration::from_secs(2);

pub(super) async fn end_run(
    task: &Task,
    guard: &Guard,
    outcome: Outcome,
    is_for_worker: bool,
    signals: &mut Signals,
) -> Outcome {
    if let Some(ended) = outcome.ended().filter(|ended| ended.status.is_some()) {
        task.set_exit_code(ended.code().into());
    }
    let has_succeeded = outcome.ended().and_then(Ended::own_exit_code) == Some(exit::SUCCESS);
    let stored = match (&outcome, outcome.ended().and_then(Ended::stop_signal)) {
        _ if has_succeeded => finish(task, signals).await,
        // The next holder counts this end.
        _ if !guard.is_held() => Ok(()),
        (_, Some(signal)) => {
            let name = task.name();
            output::say(format_args!(
                "after {signal} the task is not finished, and can be resumed: {name:?}"
            ));
            task.release().await
        }
        (Outcome::Ran(Ended { stop: Some(Stop::Asked), .. }), _) => task.release().await,
        // The fault is the worker's, which stops.
        (Outcome::NotStarted(..), _) if is_for_worker => task.release().await,
        _ => task.abandon_with(outcome.failure().unwrap_or_default()).await,
    };
    let outcome = match (stored, outcome) {
        (Ok(()), outcome) => outcome,
        (Err(error), Outcome::Ran(ended)) if error.kind() == ErrorKind::Suspended => {
            Outcome::Overruled(ended, error)
        }
        (Err(error), Outcome::Ran(ended)) if error.kind() == ErrorKind::InputMismatch => {
            let _ = task.abandon_with(&error).await;
            Outcome::Overruled(ended, error)
        }
        (Err(error), Outcome::Ran(ended)) if has_succeeded => {
            let message = format!(
                "the command exited with 0, but the finish was not confirmed, so it may be run again: {error}"
            );
            Outcome::Overruled(ended, Error::new(error.kind(), message))
        }
        (Err(error), outcome) => {
            output::warn(format_args!("the end of this run may count as a crash: {error}"));
            outcome
        }
    };
    if task.is_parked() {
        output::warn(format_args!("the task {}", is_parked(task.name())));
    }
    outcome
}

/// Goes on from "the task".
pub(super) fn is_parked(name: &Name) -> String {
    format!(
        "is parked after too many failed runs; to give it new attempts: {}",
        next_command::retry(name)
    )
}

/// The library tries for as long as the lease lasts. A signal ends that.
async fn finish(task: &Task, signals: &mut Signals) -> Result<()> {
    let given_up = async {
        sleep(ANSWER_WITHIN).await;
        output::warn(
            "the command has exited with 0, and the store has yet to record that: \
             trying for as long as the lease lasts",
        );
        let signal = signals.next_stop().await;
        Error::new(
            ErrorKind::Indeterminate,
            format!("{signal} came while the store did not answer"),
        )
    };
    tokio::select! {
        biased;
        finished = task.finish(&()) => finished,
        error = given_up => Err(error),
    }
}
