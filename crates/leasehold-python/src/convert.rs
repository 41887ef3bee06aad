//! Errors, durations and JSON, between Rust and Python.

use std::time::{Duration, SystemTime};

use leasehold::{Error, Json, Result, Token};
use pyo3::prelude::*;

pub type Outcome<T> = Result<T, Raise>;

/// Becomes the exception class that has the name of its kind.
pub struct Raise(pub Error);

impl From<Error> for Raise {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<Raise> for PyErr {
    fn from(Raise(error): Raise) -> Self {
        let kind = format!("{:?}", error.kind());
        let arguments = (kind, error.to_string(), error.token_to_beat().map(Token::get));
        Python::attach(|py| {
            let made = py.import("leasehold._errors")?.call_method1("of_kind", arguments)?;
            Ok(PyErr::from_value(made))
        })
        .unwrap_or_else(|failure| failure)
    }
}

/// Python has checked the range.
pub fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}

pub fn since_epoch(time: SystemTime) -> f64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

pub fn json(text: &str) -> Result<Json> {
    serde_json::from_str(text).map_err(|error| Error::invalid(format!("that is not JSON: {error}")))
}

pub fn text(json: Json) -> String {
    json.as_str().to_owned()
}

/// Applies a builder's method if its argument was given.
pub fn set<B, T>(builder: B, value: Option<T>, method: impl FnOnce(B, T) -> B) -> B {
    match value {
        Some(value) => method(builder, value),
        None => builder,
    }
}
