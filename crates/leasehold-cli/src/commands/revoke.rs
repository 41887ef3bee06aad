//! `leasehold revoke`.

use clap::Args;
use leasehold::{Locks, Name, Result, Revoked, Token};

use crate::holding::let_go;
use crate::settings::Settings;
use crate::{exit, looking, next_command, output};

#[derive(Args)]
pub struct Revoke {
    /// The lock
    #[arg(value_parser = Name::new)]
    name: Name,

    /// The holder's token, as `leasehold status` shows it
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    token: Token,

    /// Ask the holder to stop, and let the next one wait until it has released the lock
    #[arg(long)]
    graceful: bool,
}

impl Revoke {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        let (Self { name, token, graceful }, locks) = (self, looking::locks(settings).await?);
        let store = if graceful { None } else { looking::optional_store(settings).await? };
        let was_held = match store.map(|found| found.client) {
            Some(store) => {
                locks.revoke_and_fence(name.as_str(), token, &store).await.map(|revoked| {
                    if revoked == Revoked::LeaseOnly {
                        output::say("the store passes that reader until the next writer's claim");
                    }
                    revoked != Revoked::NotHeld
                })
            }
            None if graceful => ask_to_stop(&locks, &name, token).await,
            None => locks.revoke(name.as_str(), token).await,
        };
        let_go(&locks, None).await;
        if was_held? {
            return Ok(exit::SUCCESS);
        }
        output::say(format_args!(
            "no holder of {name:?} has the token {token}, so nothing was changed"
        ));
        Ok(exit::NEGATIVE)
    }
}

async fn ask_to_stop(locks: &Locks, name: &Name, token: Token) -> Result<bool> {
    let holders = locks.status(name.as_str()).await?.into_iter().flat_map(|lock| lock.holders);
    let is_old =
        holders.into_iter().any(|holder| holder.token == Some(token) && holder.held.is_none());
    if !locks.ask_to_stop(name.as_str(), token).await? {
        return Ok(false);
    }
    if is_old {
        output::warn("the holder runs version 0.1.0, and may go on: if so, leave out --graceful");
    }
    output::say(format_args!(
        "the holder is asked to stop at its next renewal; to follow: {}",
        next_command::status(name)
    ));
    Ok(true)
}
