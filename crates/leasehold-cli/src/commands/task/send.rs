//! `leasehold task send`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use clap::Args;
use leasehold::adapter::quoted;
use leasehold::{Error, Json, Result};

use super::client::without_locks;
use crate::settings::Settings;
use crate::text::{self, Text};
use crate::{exit, output};

/// The library refuses less, and says what to do.
const MAX_STDIN_BYTES: usize = 8 << 20;

#[derive(Args)]
pub struct Send {
    /// The task
    name: String,

    /// What the task receives it by
    topic: String,

    /// The message, exactly as given [default: all of stdin]
    #[arg(allow_negative_numbers = true)]
    text: Option<OsString>,

    /// Drop the message if the topic has had one with this id [default: a random one]
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    id: Option<String>,

    /// The text is JSON, for a program that receives a typed value
    #[arg(long)]
    json: bool,
}

impl Send {
    pub(super) async fn execute(self, settings: &Settings) -> Result<u8> {
        let (tasks, name, topic) = (without_locks(settings).await?, &self.name, &self.topic);
        let bytes = match self.text {
            Some(text) => text.into_vec(),
            None => text::read_stdin("message", MAX_STDIN_BYTES)?,
        };
        let mut sending = if self.json && bytes.len() <= MAX_STDIN_BYTES {
            let json = serde_json::from_slice::<Json>(&bytes);
            let json =
                json.map_err(|error| Error::invalid(format!("the message is not JSON: {error}")))?;
            tasks.send(name, topic, &json)
        } else {
            tasks.send(name, topic, &Text::new(bytes))
        };
        if let Some(id) = &self.id {
            sending = sending.id(id);
        }
        if !sending.await? {
            let id = quoted(&self.id.unwrap_or_default());
            output::say(format_args!(
                "the topic has had a message with the id {id}, so this one was dropped"
            ));
        }
        Ok(exit::SUCCESS)
    }
}
