//! A command's input and result, as JSON for the journal.

use base64::prelude::{BASE64_STANDARD, Engine};
use leasehold::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::exit;

/// A command's exit code and stdout.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Recorded {
    /// Exit code 0, and UTF-8.
    Text(String),
    Other {
        code: u8,
        base64: String,
    },
}

impl Recorded {
    pub fn new(code: u8, stdout: Vec<u8>) -> Self {
        match str::from_utf8(&stdout) {
            Ok(text) if code == exit::SUCCESS => Self::Text(text.to_owned()),
            _ => Self::Other { code, base64: BASE64_STANDARD.encode(stdout) },
        }
    }

    pub(super) fn into_code_and_stdout(self) -> Result<(u8, Vec<u8>)> {
        match self {
            Self::Text(text) => Ok((exit::SUCCESS, text.into_bytes())),
            Self::Other { code, base64 } => BASE64_STANDARD
                .decode(base64)
                .map(|stdout| (code, stdout))
                .map_err(|_| Error::unreadable("the step's recorded stdout")),
        }
    }
}

/// Different bytes never give the same value.
pub(super) fn bytes_as_json(bytes: &[u8]) -> Value {
    str::from_utf8(bytes)
        .map_or_else(|_| json!({ "base64": BASE64_STANDARD.encode(bytes) }), Value::from)
}
