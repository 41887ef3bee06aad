//! `leasehold delete`.

use clap::Args;
use leasehold::Result;

use crate::exit;
use crate::settings::Settings;

#[derive(Args)]
pub struct Delete {
    /// The key to remove, if it is there
    key: String,
}

impl Delete {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        settings.fenced()?.delete(&self.key).await?;
        Ok(exit::SUCCESS)
    }
}
