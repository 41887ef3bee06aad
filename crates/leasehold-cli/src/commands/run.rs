//! `leasehold run`.

use clap::Args;
use leasehold::{Acquire, Guard, Locks, Result, Store};

use crate::child::Signals;
use crate::holding::{Holding, guard_of};
use crate::settings::Settings;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    holding: Holding,

    /// Hold the lock as a reader, beside other readers
    #[arg(long)]
    shared: bool,

    /// Hold one of N permits, 1 to 1000; every caller must give the same N
    #[arg(long, value_name = "N", conflicts_with = "shared")]
    permits: Option<u32>,
}

impl Run {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        let run = async |guard: Guard, signals: &mut Signals| {
            let command = self.holding.command(settings, &guard);
            Ok((self.holding.run(command, &guard, signals).await, Some(guard)))
        };
        self.holding.hold(settings, async |locks| self.acquire(locks, settings).await, run).await
    }

    async fn acquire(&self, locks: &Locks, settings: &Settings) -> Result<Guard> {
        let store = settings.optional_store()?;
        let request = self.holding.request(locks).await?;
        match self.permits {
            Some(permits) => take(request.permits(permits), store).await,
            None if self.shared => take(request.shared(), store).await,
            None => take(request, store).await,
        }
    }
}

async fn take<A: 'static>(request: Acquire<A>, store: Option<impl Store + Clone>) -> Result<Guard> {
    let Some(store) = store else { return request.await };
    guard_of(&request.claim(&store).await?)
}
