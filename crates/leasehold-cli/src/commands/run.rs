//! `leasehold run`.

use clap::Args;
use leasehold::{Acquire, Guard, Locks, Result, Store, Token};

use crate::child::Signals;
use crate::holding::{Holding, Outcome, guard_of, let_go, unless_interrupted};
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
        self.holding.report(self.hold(settings)).await
    }

    async fn hold(&self, settings: &Settings) -> Result<(Outcome, Option<Token>)> {
        let mut signals = Signals::catch()?;
        let locks = settings.locks()?;
        let acquired = unless_interrupted(&mut signals, self.acquire(&locks, settings)).await;
        let (outcome, guard) = match acquired {
            Ok(guard) => (self.run_child(settings, &guard, &mut signals).await, Some(guard)),
            Err(outcome) => (outcome, None),
        };
        let token = guard.as_ref().map(Guard::token);
        let_go(&locks, guard).await;
        Ok((outcome, token))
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

    async fn run_child(
        &self,
        settings: &Settings,
        guard: &Guard,
        signals: &mut Signals,
    ) -> Outcome {
        match self.holding.command(settings, guard) {
            Ok(command) => self.holding.run(command, guard, signals).await,
            Err(error) => Outcome::Failed(error),
        }
    }
}

async fn take<A: 'static>(request: Acquire<A>, store: Option<impl Store + Clone>) -> Result<Guard> {
    let Some(store) = store else { return request.await };
    guard_of(&request.claim(&store).await?)
}
