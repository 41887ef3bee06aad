//! How a `run` ended, and the file that tells our exit codes from the child's.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

use leasehold::{Error, ErrorKind, Result, Token};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::child::{Ended, Stop};
use crate::{exit, listing, output};

pub enum Outcome {
    Failed(Error),
    /// A signal ended the wait.
    Interrupted(Signal),
    NotStarted(OsString, io::Error),
    Ran(Ended),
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
            Self::Failed(error) => exit::for_error(error),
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
            Self::Failed(error) => error.to_string(),
            Self::Interrupted(signal) => format!("{signal} ended the wait for the lock"),
            Self::NotStarted(program, error) => format!("cannot start {program:?}: {error}"),
            Self::AlreadyFinished => "the task has finished already".to_owned(),
            Self::NotRunnable { detail, .. } => format!("the task {detail}"),
            Self::Ran(ended) => match ended.stop.as_ref()? {
                Stop::LeaseLost(error) => format!("{error}; the command may not have finished"),
                Stop::MaxHold(limit) => {
                    let limit = humantime::format_duration(*limit);
                    format!("stopped the command after --max-hold {limit}")
                }
            },
        })
    }

    fn word(&self) -> &'static str {
        match self {
            Self::Failed(error) => match error.kind() {
                ErrorKind::Invalid => "invalid",
                ErrorKind::Busy => "busy",
                ErrorKind::LeaseLost => "lease_lost",
                ErrorKind::Fenced => "fenced",
                ErrorKind::Denied => "denied",
                _ => "unavailable",
            },
            Self::Interrupted(_) => "interrupted",
            Self::NotStarted(..) => "not_started",
            Self::Ran(Ended { stop: Some(Stop::LeaseLost(_)), .. }) => "lease_lost",
            Self::Ran(Ended { stop: Some(Stop::MaxHold(_)), .. }) => "max_hold",
            Self::Ran(ended) if ended.status.signal().is_some() => "signaled",
            Self::Ran(_) => "exited",
            Self::AlreadyFinished => "already_finished",
            Self::NotRunnable { status, .. } => status,
        }
    }

    fn to_json(&self, token: Option<Token>) -> serde_json::Value {
        let ended = if let Self::Ran(ended) = self { Some(ended) } else { None };
        let message = self.message();
        json!({
            "outcome": self.word(),
            "exit_code": self.code(),
            "source": if message.is_some() { "leasehold" } else { "child" },
            "message": message,
            "token": token.map(Token::get),
            "child_exit_code": ended.and_then(|ended| ended.status.code()),
            "child_signal": ended.and_then(|ended| ended.status.signal()),
            "forwarded_signal": ended.and_then(|ended| Some(ended.forwarded? as i32)),
        })
    }
}

pub struct OutcomeFile {
    file: File,
    path: PathBuf,
}

impl OutcomeFile {
    /// Empties the file, so that an earlier outcome is never mistaken for this one.
    pub fn create(path: &Path) -> Result<Self> {
        let file = File::create(path).map_err(|error| {
            Error::invalid(format!("cannot write --outcome-file {path:?} ({error}): use another"))
        })?;
        Ok(Self { file, path: path.to_owned() })
    }

    /// The file that a command line names, though the rest of it could not be parsed.
    pub fn named_in(arguments: &[OsString]) -> Option<Self> {
        // Without `--` there is no telling our options from the child's.
        let ours = arguments.get(..arguments.iter().position(|argument| argument == "--")?)?;
        let mut ours = ours.iter().map(|word| word.as_bytes()).skip_while(|word| word != b"run");
        let path = loop {
            match ours.next()?.strip_prefix(b"--outcome-file") {
                Some([]) => break ours.next().filter(|path| !path.starts_with(b"-"))?,
                Some([b'=', path @ ..]) => break path,
                _ => {}
            }
        };
        Self::create(Path::new(OsStr::from_bytes(path))).ok()
    }

    /// A failure only warns: the exit code still has to tell what became of the child.
    pub fn write(mut self, outcome: &Outcome, token: Option<Token>) {
        if let Err(error) = self.file.write_all(listing::json(&outcome.to_json(token)).as_bytes()) {
            output::say(format_args!("cannot write --outcome-file {:?}: {error}", self.path));
        }
    }
}
