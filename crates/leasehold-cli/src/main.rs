//! The `leasehold` command.

mod child;
mod commands;
mod enclosing_task;
mod exit;
mod holding;
mod listing;
mod logging;
mod looking;
mod next_command;
mod output;
mod progress;
mod settings;
mod stderr;
mod text;
mod trials;

use std::process::ExitCode;

use clap::Parser;
use leasehold::adapter::redact;
use leasehold::{Error, ErrorKind, Result};
use leasehold_connect::settings::{duration, urls};

use crate::child::{watchdog, witness};
use crate::commands::Cli;
use crate::holding::{Outcome, OutcomeFile};
use crate::logging::LogFormat;

fn main() -> ExitCode {
    if watchdog::is_this_process() {
        return watchdog::watch().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    if witness::is_this_process() {
        return ExitCode::from(witness::watch());
    }
    let code = match Cli::try_parse() {
        Ok(cli) => execute(cli).unwrap_or_else(|error| {
            output::fail(&error);
            exit::for_error(&error)
        }),
        Err(help) if !help.use_stderr() => output::print(help.to_string()),
        Err(error) => refuse_usage(&error),
    };
    stderr::finish();
    ExitCode::from(code)
}

fn execute(Cli { command, settings }: Cli) -> Result<u8> {
    logging::start_logging(settings.verbose, settings.log_format);
    next_command::remember_options(settings.typed_options());
    // Renewals run on the workers, so they go on while this thread waits for stdin or stdout.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let runtime = runtime
        .map_err(|error| Error::new(ErrorKind::Unavailable, format!("cannot start: {error}")))?;
    let code = runtime.block_on(command.execute(&settings));
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    code
}

/// clap repeats the argument that it stumbled over, which may be a URL with a password.
fn refuse_usage(error: &clap::Error) -> u8 {
    let mut message = error.to_string();
    let arguments = Vec::from_iter(std::env::args_os());
    for argument in &arguments {
        if let Some((_, after_scheme)) = argument.to_string_lossy().split_once("://") {
            let hidden = format!("://{}", redact(after_scheme));
            message = message.replace(&format!("://{after_scheme}"), &hidden);
        }
    }
    let format = LogFormat::named_in(&arguments);
    logging::set_format(format);
    match format {
        LogFormat::Text => {
            stderr::push(message.lines().map(|line| output::escape(line) + "\n").collect());
        }
        LogFormat::Json => output::fail(message.trim_start_matches("error: ").trim_end()),
    }
    if let Some(file) = OutcomeFile::named_in(&arguments) {
        let reason = message.lines().next().unwrap_or_default().trim_start_matches("error: ");
        file.write(&Outcome::Failed(Error::invalid(reason)), None);
    }
    exit::USAGE
}
