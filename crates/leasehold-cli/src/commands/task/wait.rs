//! `leasehold task wait`.

use std::time::Duration;

use clap::Args;
use leasehold::{Json, Result};

use super::client::without_locks;
use crate::settings::Settings;
use crate::{duration, text};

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
        let tasks = without_locks(settings)?;
        let waiting = tasks.wait::<Json>(&self.name).timeout(self.wait.unwrap_or(Duration::MAX));
        Ok(text::print_if_any(&waiting.await?))
    }
}
