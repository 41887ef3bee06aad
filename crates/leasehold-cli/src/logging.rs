//! The form of our lines on stderr, and what `-v` and `RUST_LOG` show.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::SystemTime;

use clap::ValueEnum;
use serde_json::json;
use tracing::Level;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::Directive;

use crate::{listing, output, stderr};

pub const LOG_FORMAT: &str = "LEASEHOLD_LOG_FORMAT";

/// Shown without `-v`: a wait that goes on through an outage, and an occurrence that is set aside.
const ALWAYS: &str = "leasehold::lease::waiter=warn,leasehold::task::turnover=warn";

static FORMAT: OnceLock<LogFormat> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    // A template may leave the variable empty.
    #[value(alias = "")]
    Text,
    Json,
}

impl LogFormat {
    /// The format that a command line asks for, though the rest of it could not be parsed.
    pub fn named_in(arguments: &[OsString]) -> Self {
        let ours = arguments.iter().map(|word| word.to_str().unwrap_or_default());
        let mut ours = ours.take_while(|word| *word != "--");
        let mut named = std::env::var(LOG_FORMAT).unwrap_or_default();
        while let Some(word) = ours.next() {
            let value = match word {
                "--log-format" => ours.next(),
                _ => word.strip_prefix("--log-format="),
            };
            named = value.map_or(named, String::from);
        }
        Self::from_str(&named, false).unwrap_or(Self::Text)
    }
}

pub fn set_format(format: LogFormat) {
    let _ = FORMAT.set(format);
}

pub fn is_json() -> bool {
    FORMAT.get() == Some(&LogFormat::Json)
}

/// A message as a line for stderr. In JSON it has the fields that every log line has.
pub fn line(level: Level, message: impl Display) -> String {
    if is_json() {
        return listing::json(&json!({
            "timestamp": humantime::format_rfc3339_micros(SystemTime::now()).to_string(),
            "level": level.as_str(),
            "target": "leasehold",
            "message": message.to_string(),
        }));
    }
    let warning = if level == Level::WARN { "warning: " } else { "" };
    format!("leasehold: {warning}{}\n", output::escape(&message.to_string()))
}

/// Logs to stderr: as much as `verbosity` asks for, or else what `RUST_LOG` does.
pub fn start_logging(verbosity: u8, format: LogFormat) {
    set_format(format);
    // The default hook writes to stderr itself, and would wait for its reader.
    std::panic::set_hook(Box::new(|panic| {
        output::fail(panic);
        stderr::keep_order();
    }));
    // Drivers may log what they send, credentials included, so `-v` covers our crates only.
    let filter = match verbosity {
        0 => {
            std::env::var("RUST_LOG").ok().filter(|it| !it.is_empty()).unwrap_or(ALWAYS.to_owned())
        }
        1 => "leasehold=info".to_owned(),
        2 => "leasehold=debug".to_owned(),
        _ => "leasehold=trace".to_owned(),
    };
    let logs = tracing_subscriber::fmt().with_env_filter(parse_filter(&filter));
    let logs = logs.with_writer(|| LogWriter).log_internal_errors(false);
    let _ = match format {
        LogFormat::Text => logs.try_init(),
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).try_init(),
    };
}

/// `EnvFilter` would print its own complaint about a bad directive, in no format of ours.
fn parse_filter(text: &str) -> EnvFilter {
    let is_valid = |part: &&str| {
        let parsed = part.parse::<Directive>();
        parsed
            .map_err(|error| output::warn(format!("ignoring {part:?} in RUST_LOG: {error}")))
            .is_ok()
    };
    let parts = text.split(',').filter(|part| !part.is_empty()).filter(is_valid);
    EnvFilter::new(Vec::from_iter(parts).join(","))
}

/// Gets each event in one call.
struct LogWriter;

impl Write for LogWriter {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        stderr::push(if is_json() { listing::json_line(&text) } else { text.into_owned() });
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
