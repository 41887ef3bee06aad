//! `leasehold put`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use clap::Args;
use leasehold::{Error, ErrorKind, Result, Store};

use crate::settings::Settings;
use crate::{exit, text};

#[derive(Args)]
pub struct Put {
    /// The key to set
    key: String,

    /// Its bytes, exactly as given [default: all of stdin]
    #[arg(allow_negative_numbers = true)]
    value: Option<OsString>,
}

impl Put {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        let fenced = settings.fenced()?;
        fenced.fence().require_writer()?;
        let value = match self.value {
            Some(value) => value.into_vec(),
            None => read_stdin(fenced.store().limits().value_bytes)?,
        };
        fenced.put(&self.key, value).await.map_err(with_advice)?;
        Ok(exit::SUCCESS)
    }
}

/// A later `get` is another process, which knows nothing of this write.
pub fn with_advice(error: Error) -> Error {
    if error.kind() != ErrorKind::Indeterminate {
        return error;
    }
    let advice = "only a `get` inside a new `leasehold run` tells for certain";
    Error::new(ErrorKind::Indeterminate, format!("{error}; {advice}"))
}

fn read_stdin(max_bytes: usize) -> Result<Vec<u8>> {
    let value = text::read_stdin("value", max_bytes)?;
    if value.len() > max_bytes {
        return Err(Error::invalid(format!(
            "the value on stdin is over this store's limit of {max_bytes} bytes ({} MiB): \
             split it, or store a reference to it",
            max_bytes >> 20
        )));
    }
    Ok(value)
}
