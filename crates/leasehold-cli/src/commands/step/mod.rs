//! `leasehold step`.

mod capture;
mod interruption;
mod printing;
mod recorded;

use std::cell::Cell;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::{Args, ValueEnum, value_parser};
use futures_util::FutureExt;
use leasehold::{Error, ErrorKind, IdempotencyKey, Result, StepError, Store};
use nix::sys::signal::Signal;
use tokio::sync::mpsc;

use self::interruption::{Stage, interruption};
use self::printing::Printing;
use self::recorded::Bytes;
pub use self::recorded::Recorded;
use crate::child::{self, Ended, Signals};
use crate::enclosing_task::{self, IDEMPOTENCY_KEY};
use crate::holding::Outcome;
use crate::settings::Settings;
use crate::{exit, output};

const MAX_INPUT_BYTES: u64 = 64 << 20;
/// JSON may take six bytes for one of stdout, and the journal's entry needs some room too.
const STORED_BYTES_PER_BYTE: usize = 8;

#[derive(Args)]
pub struct Step {
    /// The step: the same name in every run of the task, and another for each effect
    #[arg(value_name = "STEP")]
    name: String,

    /// What to do if an earlier attempt's outcome is unknown
    #[arg(long, value_name = "POLICY", default_value = "stop")]
    on_unknown: Policy,

    /// Exit codes that are recorded and replayed, as 0 is
    #[arg(long, value_name = "CODE,…", value_delimiter = ',')]
    record: Vec<u8>,

    /// Exit codes that mean that this attempt certainly had no effect
    #[arg(long, value_name = "CODE,…", value_delimiter = ',')]
    #[arg(value_parser = value_parser!(u8).range(1..))]
    not_applied: Vec<u8>,

    /// What the effect depends on; other input exits with 65 [default: CMD and its arguments]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    input: Option<OsString>,

    /// Take the input from this file, or - for stdin, and give it to CMD as its stdin
    #[arg(long, value_name = "FILE", conflicts_with = "input")]
    input_file: Option<PathBuf>,

    /// The command and its arguments; no shell is involved
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Policy {
    /// Exit with 79 until `leasehold task resolve` has settled it
    Stop,
    /// Run the command again, with the same idempotency key
    Rerun,
}

/// What became of the command in this process.
#[derive(Clone, Copy)]
struct Attempt {
    /// We are to exit with this.
    code: u8,
    /// Whether it gave a result for the journal.
    concluded: bool,
    forwarded: Option<Signal>,
}

impl Step {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        if let Some(code) = self.record.iter().find(|code| self.not_applied.contains(code)) {
            let message = format!("{code} is in both --record and --not-applied: choose one");
            return Err(Error::invalid(message));
        }
        let task = enclosing_task::attach(settings).await?;
        let stdin = self.input_file.as_deref().map(read_input).transpose()?;
        let step = match stdin.as_deref().or(self.input.as_deref().map(OsStrExt::as_bytes)) {
            Some(given) => task.step(&self.name, &Bytes(given)),
            None => {
                let words = Vec::from_iter(self.command.iter().map(|word| Bytes(word.as_bytes())));
                task.step(&self.name, &words)
            }
        };
        let step = match self.on_unknown {
            Policy::Stop => step,
            Policy::Rerun => step.rerun(),
        };
        let mut command = child::command(&self.command);
        settings.export(&mut command)?;
        let max_bytes = task.data().store().limits().value_bytes / STORED_BYTES_PER_BYTE;
        let (mut signals, mut attempt) = (Signals::catch()?, None);
        let (to_print, printing) = Printing::start();
        let (stage, own_signals) = (Cell::new(Stage::BeforeCommand), Signals::catch()?);
        let effect = async |key: IdempotencyKey| {
            command.env(IDEMPOTENCY_KEY, key.to_string());
            let (code, forwarded, result) =
                self.attempt(command, stdin, max_bytes, to_print, &mut signals, &stage).await;
            attempt = Some(Attempt { code, concluded: result.is_ok(), forwarded });
            result
        };
        let result = tokio::select! {
            biased;
            result = step.run(effect) => result,
            code = interruption(own_signals, &stage) => return Ok(code),
        };
        if let Some(Attempt { code, forwarded, .. }) = &mut attempt {
            *code = first_failure(*code, printing.finish(*forwarded, &mut signals).await);
        }
        match (result, attempt) {
            (Ok(recorded), None) => replay(recorded, &mut signals).await,
            (Ok(_), Some(attempt)) => Ok(attempt.code),
            (Err(error), attempt) => explain(error, attempt),
        }
    }

    /// Gives the exit code, the signal that the command got, and what the journal is to make of it.
    async fn attempt(
        &self,
        command: Command,
        stdin: Option<Vec<u8>>,
        max_bytes: usize,
        to_print: mpsc::Sender<Vec<u8>>,
        signals: &mut Signals,
        stage: &Cell<Stage>,
    ) -> (u8, Option<Signal>, Result<Recorded, StepError>) {
        if let Some(signal) = signals.next_ending().now_or_never() {
            let cause = format!("{signal} came before the command was started");
            return (exit::for_signal(signal as i32), None, Err(StepError::not_applied(cause)));
        }
        let program = command.get_program().to_owned();
        stage.set(Stage::Running);
        let ran = capture::run(command, stdin, max_bytes, to_print, signals).await;
        stage.set(if ran.is_ok() { Stage::AfterCommand } else { Stage::BeforeCommand });
        match ran {
            Ok((ended, stdout)) => {
                (ended.code(), ended.forwarded, self.judge(&ended, stdout, max_bytes))
            }
            Err(error) => {
                let outcome = Outcome::NotStarted(program, error);
                let cause = outcome.message().unwrap_or_default();
                (outcome.code(), None, Err(StepError::not_applied(cause)))
            }
        }
    }

    fn judge(
        &self,
        ended: &Ended,
        stdout: Option<Vec<u8>>,
        max_bytes: usize,
    ) -> Result<Recorded, StepError> {
        let how = match ended.status {
            Some(status) => format!("the command ended with {status}"),
            None => "the command has not ended".to_owned(),
        };
        match (ended.own_exit_code(), ended.forwarded) {
            (Some(code), _) if code == exit::SUCCESS || self.record.contains(&code) => {
                let stdout = stdout.ok_or_else(|| {
                    format!(
                        "{how}, but its stdout is over this store's limit of {max_bytes} bytes \
                         for a step, so the outcome stays unknown: write large output to a file"
                    )
                })?;
                Ok(Recorded::new(code, stdout))
            }
            (Some(code), _) if self.not_applied.contains(&code) => Err(StepError::not_applied(how)),
            (_, Some(signal)) => Err(format!("{how} after {signal}").into()),
            (_, None) => Err(how.into()),
        }
    }
}

fn read_input(path: &Path) -> Result<Vec<u8>> {
    let mut input = Vec::new();
    let mut read = |source: &mut dyn Read| source.take(MAX_INPUT_BYTES + 1).read_to_end(&mut input);
    let length = match path.as_os_str().as_bytes() {
        b"-" => read(&mut io::stdin()),
        _ => File::open(path).and_then(|mut file| read(&mut file)),
    };
    let fault = match length {
        Ok(length) if length as u64 <= MAX_INPUT_BYTES => return Ok(input),
        Ok(_) => format!("is over {} MiB: give its checksum as --input", MAX_INPUT_BYTES >> 20),
        Err(error) => format!("cannot be read: {error}"),
    };
    Err(Error::invalid(format!("--input-file {path:?} {fault}")))
}

async fn replay(recorded: Recorded, signals: &mut Signals) -> Result<u8> {
    let (code, stdout) = recorded.into_code_and_stdout()?;
    tracing::info!(code, "replaying");
    Ok(tokio::select! {
        biased;
        signal = signals.next_ending() => exit::for_signal(signal as i32),
        printed = printing::print(stdout) => first_failure(code, printed),
    })
}

fn first_failure(command: u8, printed: u8) -> u8 {
    if command == exit::SUCCESS { printed } else { command }
}

/// Reports a step that has no recorded result. 79 is kept for one that an earlier attempt stopped.
fn explain(error: Error, attempt: Option<Attempt>) -> Result<u8> {
    let (code, hint) = match (error.kind(), attempt) {
        (ErrorKind::UnknownOutcome, None) => (
            exit::UNKNOWN_OUTCOME,
            "; find out what happened, and settle it with `leasehold task resolve`",
        ),
        (ErrorKind::UnknownOutcome, Some(Attempt { concluded: true, .. })) => {
            (exit::UNAVAILABLE, "")
        }
        (
            ErrorKind::UnknownOutcome | ErrorKind::Unavailable,
            Some(Attempt { concluded: false, code, .. }),
        ) => (code, ""),
        _ => return Err(error),
    };
    output::fail(format_args!("{error}{hint}"));
    Ok(code)
}
