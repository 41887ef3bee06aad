//! `leasehold delete`.

use clap::Args;
use leasehold::Result;

use super::put::with_advice;
use crate::exit;
use crate::settings::Settings;

#[derive(Args)]
pub struct Delete {
    /// The key to remove, if it is there
    key: String,
}

impl Delete {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        settings.fenced()?.delete(&self.key).await.map_err(with_advice)?;
        Ok(exit::SUCCESS)
    }
}
