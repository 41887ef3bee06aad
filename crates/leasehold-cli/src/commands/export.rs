//! `leasehold export`.

use clap::Args;
use leasehold::adapter::Usage;
use leasehold::{Error, ErrorKind, Exported, Result, Transfer};
use tokio::io::{AsyncReadExt, duplex};

use crate::looking::{self, Found};
use crate::progress::Progress;
use crate::settings::Settings;
use crate::{exit, output};

const CHUNK_BYTES: usize = 256 << 10;

#[derive(Args)]
pub struct Export {
    /// Only names that start with this
    #[arg(long, value_name = "P", allow_hyphen_values = true)]
    prefix: Option<String>,
}

impl Export {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        let Found { client: store, usage } = looking::store(settings).await?;
        if usage != Usage::Used {
            // An empty backup would pass for a good one.
            return Err(Error::invalid("there is nothing to export"));
        }
        let progress = Progress::of("names exported");
        let transfer = Transfer::new(store, settings.namespace.clone())
            .prefix(self.prefix.unwrap_or_default())
            .timeout(settings.timeout)
            .on_progress(move |names| progress.show(names));
        let (into_pipe, mut from_pipe) = duplex(CHUNK_BYTES);
        let exporting = tokio::spawn(async move { transfer.export(into_pipe).await });
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        while let Ok(1..) = from_pipe.read_buf(&mut chunk).await {
            match output::print(&chunk) {
                exit::SUCCESS => chunk.clear(),
                failure => return Ok(failure),
            }
        }
        let failed =
            |error| Error::new(ErrorKind::Unavailable, format!("the export has failed: {error}"));
        let Exported { names, changing, .. } = exporting.await.map_err(failed)??;
        if changing > 0 {
            output::warn(format_args!(
                "{changing} name(s) kept changing, so their values are of different moments: \
                 -v names them. Stop the writers for an exact copy"
            ));
        }
        output::say(format_args!("names exported: {names}"));
        Ok(exit::SUCCESS)
    }
}
