//! `leasehold task wait`.

use std::time::Duration;

use clap::Args;
use leasehold::{Error, ErrorKind, Json, Name, Result};

use super::client::without_locks;
use crate::settings::Settings;
use crate::{duration, next_command, text};

#[derive(Args)]
pub struct Wait {
    /// The task
    name: String,

    /// Exit with 75 if it has not finished in this time [default: no limit]
    #[arg(long, value_name = "D", value_parser = duration::parse, allow_hyphen_values = true)]
    wait: Option<Duration>,
}

impl Wait {
    pub(super) async fn execute(self, settings: &Settings) -> Result<u8> {
        let tasks = without_locks(settings).await?;
        let waiting = tasks.wait::<Json>(&self.name).timeout(self.wait.unwrap_or(Duration::MAX));
        match waiting.await {
            Err(error) if error.kind() == ErrorKind::NotRunnable => {
                let show = next_command::show(&Name::new(&self.name)?);
                Err(Error::new(error.kind(), format!("{error}; for more: {show}")))
            }
            result => Ok(text::print_if_any(&result?)),
        }
    }
}
