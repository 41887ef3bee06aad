//! `leasehold import`.

use std::io::{IsTerminal, stdin};

use clap::Args;
use leasehold::{Error, Imported, Result, Transfer};
use serde_json::json;
use tokio::io::BufReader;

use crate::progress::Progress;
use crate::settings::Settings;
use crate::{listing, output};

const BUFFER_BYTES: usize = 256 << 10;

#[derive(Args)]
pub struct Import {
    /// Only names that start with this
    #[arg(long, value_name = "P", allow_hyphen_values = true)]
    prefix: Option<String>,

    /// Let values get lower versions than they had; for an etcd that is far behind the source
    #[arg(long)]
    restart_versions: bool,

    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
}

impl Import {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        if stdin().is_terminal() {
            return Err(Error::invalid("the export is read from stdin: leasehold import < FILE"));
        }
        let progress = Progress::of("names imported");
        let transfer = Transfer::new(settings.store()?, settings.namespace.clone())
            .prefix(self.prefix.unwrap_or_default())
            .timeout(settings.timeout)
            .restart_versions(self.restart_versions)
            .on_progress(move |names| progress.show(names));
        let imported =
            transfer.import(BufReader::with_capacity(BUFFER_BYTES, tokio::io::stdin())).await;
        drop(transfer);
        let Imported { namespace, restored, unchanged, kept, first_kept, others, .. } = imported
            .map_err(|error| {
                let advice =
                    "Some names may be missing: start no writer until an import has succeeded";
                Error::new(error.kind(), format!("{error}. {advice}"))
            })?;
        if namespace != settings.namespace.as_str() {
            let into = settings.namespace.as_str();
            output::warn(format_args!("the namespace {namespace:?} was imported as {into:?}"));
        }
        if kept > 0 {
            output::warn(format_args!(
                "{kept} name(s) differ from the export, and were kept because they may be newer, \
                 such as {first_kept:?}: -v names them all"
            ));
        }
        if others > 0 {
            output::warn(format_args!(
                "the store has {others} name(s) that the export does not. If an earlier import has left \
                 them, they may have finished since: import into an empty namespace instead"
            ));
        }
        Ok(output::print(if self.json {
            listing::json(&json!({ "restored": restored, "unchanged": unchanged, "kept": kept }))
        } else {
            format!(
                "names restored: {restored}\nthe same already: {unchanged}\nkept as they are: {kept}\n"
            )
        }))
    }
}
