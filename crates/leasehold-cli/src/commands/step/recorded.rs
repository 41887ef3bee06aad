//! A command's input and result, as JSON for the journal.

use base64::display::Base64Display;
use base64::prelude::{BASE64_STANDARD, Engine};
use leasehold::{Error, Result};
use serde::{Deserialize, Serialize, Serializer};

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

/// Bytes as JSON, without a copy of them. Different bytes never give the same.
pub(super) struct Bytes<'a>(pub(super) &'a [u8]);

impl Serialize for Bytes<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(self.0) {
            Ok(text) => to.serialize_str(text),
            Err(_) => {
                let encoded = Base64Display::new(self.0, &BASE64_STANDARD);
                to.collect_map([("base64", format_args!("{encoded}"))])
            }
        }
    }
}
