//! `leasehold get`.

use clap::Args;
use leasehold::adapter::quoted;
use leasehold::{Name, Result, Unfenced};

use crate::settings::Settings;
use crate::{exit, looking, output};

#[derive(Args)]
pub struct Get {
    /// Look at this lock's data from outside, unfenced; never base a write on the answer
    #[arg(long, value_parser = Name::new)]
    name: Option<Name>,

    /// The key to read
    key: String,
}

impl Get {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        let value = match self.name {
            Some(name) => {
                let view = Unfenced::new(
                    looking::store(settings).await?.client,
                    settings.namespace.clone(),
                    name,
                );
                view.with_timeout(settings.timeout).get(&self.key).await?
            }
            None => settings.fenced()?.get(&self.key).await?,
        };
        let Some(value) = value else {
            output::say(format_args!("there is no key {}", quoted(&self.key)));
            return Ok(exit::NEGATIVE);
        };
        Ok(output::print(value))
    }
}
