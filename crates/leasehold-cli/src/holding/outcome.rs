//! How a `run` ended.

use std::ffi::OsString;
use std::io;

use leasehold::{Error, ErrorKind, Token};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::child::{Ended, Stop, Survivors};
use crate::exit;

pub enum Outcome {
    Failed(Error),
    /// A signal ended the wait.
    Interrupted(Signal),
    NotStarted(OsString, io::Error),
    Ran(Ended),
    /// The command has ended, but the error says what became of its task.
    Overruled(Ended, Error),
    /// An earlier run has finished the task.
    AlreadyFinished,
    /// The task is failed, cancelled, suspended or parked. `detail` goes on from "the task".
    NotRunnable {
        status: &'static str,
        detail: String,
    },
}

impl Outcome {
    pub fn code(&self) -> u8 {
        match self {
            Self::Failed(error) | Self::Overruled(_, error) => exit::for_error(error),
            Self::Interrupted(signal) => exit::for_signal(*signal as i32),
            Self::NotStarted(_, error) if error.kind() == io::ErrorKind::NotFound => {
                exit::NOT_FOUND
            }
            Self::NotStarted(..) => exit::CANNOT_START,
            Self::Ran(Ended { stop: Some(_), .. }) => exit::LOST,
            Self::Ran(ended) => ended.code(),
            Self::AlreadyFinished => exit::SUCCESS,
            Self::NotRunnable { .. } => exit::NOT_RUNNABLE,
        }
    }

    /// What we have to say, unless the exit code is the child's.
    pub fn message(&self) -> Option<String> {
        Some(match self {
            Self::Failed(error) | Self::Overruled(_, error) => error.to_string(),
            Self::Interrupted(signal) => format!("{signal} ended the wait for the lock"),
            Self::NotStarted(program, error) => format!("cannot start {program:?}: {error}"),
            Self::AlreadyFinished => "the task has finished already".to_owned(),
            Self::NotRunnable { detail, .. } => format!("the task {detail}"),
            Self::Ran(ended) => describe_stop(ended.stop.as_ref()?, ended),
        })
    }

    /// Why a run has not succeeded, unless it has or a signal that we passed on has ended it.
    pub fn failure(&self) -> Option<String> {
        self.message().or_else(|| match self {
            Self::Ran(ended @ Ended { status: Some(status), .. })
                if !status.success() && ended.stop_signal().is_none() =>
            {
                Some(format!("the command ended with {status}"))
            }
            _ => None,
        })
    }

    fn word(&self) -> &'static str {
        match self {
            Self::Failed(error) | Self::Overruled(_, error) => match error.kind() {
                ErrorKind::Invalid => "invalid",
                ErrorKind::Busy => "busy",
                ErrorKind::LeaseLost => "lease_lost",
                ErrorKind::Fenced => "fenced",
                ErrorKind::Denied => "denied",
                ErrorKind::Suspended => "suspended",
                ErrorKind::InputMismatch => "input_mismatch",
                _ => "unavailable",
            },
            Self::Interrupted(_) => "interrupted",
            Self::NotStarted(..) => "not_started",
            Self::Ran(Ended { stop: Some(Stop::LeaseLost(_)), .. }) => "lease_lost",
            Self::Ran(Ended { stop: Some(Stop::MaxHold(_)), .. }) => "max_hold",
            Self::Ran(Ended { stop: Some(Stop::Asked), .. }) => "asked_to_stop",
            Self::Ran(ended) if ended.signal().is_some() => "signaled",
            Self::Ran(_) => "exited",
            Self::AlreadyFinished => "already_finished",
            Self::NotRunnable { status, .. } => status,
        }
    }

    /// How the command ended, if it ran.
    pub fn ended(&self) -> Option<&Ended> {
        match self {
            Self::Ran(ended) | Self::Overruled(ended, _) => Some(ended),
            _ => None,
        }
    }

    pub(super) fn to_json(&self, token: Option<Token>) -> serde_json::Value {
        let ended = self.ended();
        let survivors = ended.and_then(|ended| ended.survivors.as_ref());
        let message = self.message();
        json!({
            "outcome": self.word(),
            "exit_code": self.code(),
            "source": if message.is_some() { "leasehold" } else { "child" },
            "message": message,
            "token": token.map(Token::get),
            "child_exit_code": ended.and_then(Ended::exit_code),
            "child_signal": ended.and_then(Ended::signal),
            "forwarded_signal": ended.and_then(|ended| Some(ended.forwarded? as i32)),
            "still_running": survivors.map_or(&[][..], |survivors| &survivors.ids),
        })
    }
}

fn describe_stop(stop: &Stop, ended: &Ended) -> String {
    match (stop, &ended.survivors, &ended.unstoppable) {
        (Stop::LeaseLost(error), Some(Survivors { named, .. }), _) => {
            format!("{error}; could not stop {named}: that work is still running, without the lock")
        }
        (Stop::LeaseLost(error), None, Some(named)) => {
            format!("{error}; could not stop {named}: that work may have run on without the lock")
        }
        (Stop::LeaseLost(error), None, None) => {
            format!("{error}; the command may not have finished")
        }
        (Stop::MaxHold(max_hold), ..) => describe_held_stop(
            &format!("after --max-hold {}", humantime::format_duration(*max_hold)),
            ended,
        ),
        (Stop::Asked, ..) => describe_held_stop("because an operator asked for that", ended),
    }
}

fn describe_held_stop(why: &str, ended: &Ended) -> String {
    match &ended.unstoppable {
        None => format!("stopped the command {why}"),
        Some(named) => {
            format!("could not stop {named} {why}: the lock was held until that work had ended")
        }
    }
}
