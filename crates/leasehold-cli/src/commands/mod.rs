//! The subcommands, a file each.

mod delete;
mod get;
mod put;
mod status;

use clap::Subcommand;
use leasehold::Result;

use crate::settings::Settings;

#[derive(Subcommand)]
pub enum Command {
    /// Print a value of the lock that is held
    Get(get::Get),
    /// Set a value of the lock that is held
    Put(put::Put),
    /// Remove a value of the lock that is held
    Delete(delete::Delete),
    /// Show who holds and waits for locks
    Status(status::Status),
}

impl Command {
    /// Gives the exit code. The caller reports an error, and derives the code from its kind.
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        match self {
            Self::Get(get) => get.execute(settings).await,
            Self::Put(put) => put.execute(settings).await,
            Self::Delete(delete) => delete.execute(settings).await,
            Self::Status(status) => status.execute(settings).await,
        }
    }
}
