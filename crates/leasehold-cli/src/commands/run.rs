//! `leasehold run`.

use clap::Args;
use leasehold::{Error, ErrorKind, Guard, Locks, Result, Token};

use crate::child::Signals;
use crate::holding::{Holding, Outcome, OutcomeFile, let_go};
use crate::output;
use crate::settings::Settings;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    holding: Holding,
}

impl Run {
    pub async fn execute(self, settings: &Settings) -> Result<u8> {
        let file = self.holding.outcome_file.as_deref().map(OutcomeFile::create).transpose()?;
        let held = self.hold(settings).await;
        let (outcome, token) = held.unwrap_or_else(|error| (Outcome::Failed(error), None));
        if let Some(file) = file {
            file.write(&outcome, token);
        }
        if let Some(message) = outcome.message() {
            output::say(message);
        }
        Ok(outcome.code())
    }

    async fn hold(&self, settings: &Settings) -> Result<(Outcome, Option<Token>)> {
        let mut signals = Signals::catch().map_err(|error| {
            Error::new(ErrorKind::Unavailable, format!("cannot catch signals: {error}"))
        })?;
        let locks = settings.locks()?;
        let acquired = tokio::select! {
            biased;
            signal = signals.next() => Err(Outcome::Interrupted(signal)),
            guard = self.acquire(&locks, settings) => guard.map_err(Outcome::Failed),
        };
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
        let Some(store) = store else { return request.await };
        let guard = request.claim(&store).await?.guard().cloned();
        guard.ok_or_else(|| Error::new(ErrorKind::LeaseLost, "the claim came without a lease"))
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
