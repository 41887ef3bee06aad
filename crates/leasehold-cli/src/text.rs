//! A script's bytes as the JSON that tasks store, and back.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use leasehold::{Error, Json, Result};
use serde::{Deserialize, Serialize};

use crate::{exit, output};

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Text {
    Utf8(String),
    Other { leasehold_base64: String },
}

impl Text {
    pub fn new(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(
            |error| Self::Other { leasehold_base64: BASE64_STANDARD.encode(error.as_bytes()) },
            Self::Utf8,
        )
    }

    fn into_bytes(self) -> Option<Vec<u8>> {
        match self {
            Self::Utf8(text) => Some(text.into_bytes()),
            Self::Other { leasehold_base64 } => BASE64_STANDARD.decode(leasehold_base64).ok(),
        }
    }
}

/// Prints text as it was given, and a program's typed value as JSON.
pub fn print(value: &Json) -> u8 {
    match value.parse().ok().and_then(Text::into_bytes) {
        Some(bytes) => output::print(bytes),
        None => output::print(value.as_str()),
    }
}

/// For an input or a result, where `null` stands for none.
pub fn print_if_any(value: &Json) -> u8 {
    if value.as_str() == "null" { exit::SUCCESS } else { print(value) }
}

/// Reads one byte more than `max_bytes`, if there is one.
pub fn read_stdin(what: &str, max_bytes: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = std::io::stdin().take((max_bytes as u64).saturating_add(1)).read_to_end(&mut bytes);
    read.map_err(|error| Error::invalid(format!("cannot read the {what} from stdin: {error}")))?;
    Ok(bytes)
}
