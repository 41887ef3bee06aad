//! `leasehold put`.

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;

use clap::Args;
use leasehold::{Error, ErrorKind, Result, Store};

use crate::exit;
use crate::settings::Settings;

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
    let mut value = Vec::new();
    let read = std::io::stdin().take((max_bytes as u64).saturating_add(1)).read_to_end(&mut value);
    read.map_err(|error| Error::invalid(format!("cannot read the value from stdin: {error}")))?;
    if value.len() > max_bytes {
        return Err(Error::invalid(format!(
            "the value on stdin is over this store's limit of {max_bytes} bytes ({} MiB): \
             split it, or store a reference to it",
            max_bytes >> 20
        )));
    }
    Ok(value)
}
