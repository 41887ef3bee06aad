//! `leasehold receive`.

use std::time::Duration;

use clap::Args;
use leasehold::{ErrorKind, Json, Result};

use crate::settings::Settings;
use crate::{duration, enclosing_task, exit, text};

#[derive(Args)]
pub struct Receive {
    /// The step: the same name in every run of the task, and another for each message
    #[arg(value_name = "STEP")]
    name: String,

    /// The topic to take the oldest message of
    #[arg(long, value_name = "TOPIC")]
    topic: String,

    /// Exit with 75, now and in every later run, if none comes in this time [default: no limit]
    #[arg(long, value_name = "D", value_parser = duration::parse, allow_hyphen_values = true)]
    wait: Option<Duration>,

    /// If there is none, suspend the task until one comes, and exit with 78: the script must then exit
    #[arg(long)]
    suspend: bool,
}

impl Receive {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        let task = enclosing_task::attach(settings).await?;
        let mut receiving = task.receive::<Json>(self.name, self.topic);
        if let Some(wait) = self.wait {
            receiving = receiving.timeout(wait);
        }
        if self.suspend {
            receiving = receiving.suspend();
        }
        match receiving.await {
            // `task run` says so.
            Err(error) if error.kind() == ErrorKind::Suspended => Ok(exit::NOT_RUNNABLE),
            message => Ok(text::print(&message?)),
        }
    }
}
