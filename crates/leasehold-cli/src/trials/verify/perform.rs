//! Takes a run from starting its workers to counting the lost updates.

use std::time::{Duration, Instant};

use futures_util::future::{join_all, try_join_all};
use leasehold::Result;
use tokio::time::sleep;

use super::driver::Driver;
use super::ledger::Ledger;
use super::lineage::UpdateId;
use super::outcome::Outcome;
use super::run::{Run, lock_name};
use super::timeline::{Mark, Span};
use super::updater;
use crate::output;
use crate::trials::scratch::Scratch;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

impl Run<'_> {
    pub async fn perform(&self) -> Result<Outcome> {
        let (workers, namespace) = (self.options.workers, self.scratch.locks.namespace());
        self.say(format_args!(
            "{workers} workers in the namespace {namespace}, seed {}",
            self.seed
        ));
        let processes = try_join_all((0..workers).map(|_| self.spawn())).await?;
        self.ledger().started = Instant::now();
        // Every driver runs to its end, so that no request is under way during the cleanup.
        let drivers = (0..).zip(processes).map(async |(worker, process)| {
            Driver::new(self, worker, process).drive().await.inspect_err(|_| _ = self.end_early())
        });
        tokio::select! {
            ends = join_all(drivers) => ends.into_iter().collect::<Result<()>>()?,
            () = self.show_progress() => {}
        }
        self.count().await
    }

    async fn show_progress(&self) {
        let mut errors_shown = 0;
        loop {
            sleep(PROGRESS_INTERVAL).await;
            let ledger = self.ledger();
            let (counts, seconds) = (ledger.counts, ledger.now() / 1000);
            self.say(format_args!(
                "{seconds:>3}s  acknowledged {}  refused {}  takeovers {}  freezes {}  kills {}",
                counts.acknowledged, counts.refused, counts.takeovers, counts.freezes, counts.kills
            ));
            if let Some(error) = ledger.last_error.as_ref().filter(|_| counts.errors > errors_shown)
            {
                self.say(format_args!("      errors {}, the last: {error}", counts.errors));
            }
            errors_shown = counts.errors;
        }
    }

    async fn count(&self) -> Result<Outcome> {
        let elapsed = self.ledger().now();
        let finals =
            try_join_all((0..self.lock_count()).map(|lock| self.final_value(lock))).await?;
        let Ledger { counts, lineage, mut timeline, last_error, .. } =
            self.ledger.replace(Ledger::new(false));
        let mut lost = 0;
        for update in lineage.lost(&finals)? {
            lost += 1;
            let span =
                Span { worker: update.worker, lock: update.lock, from: update.at, to: update.at };
            timeline.mark(Mark::Lost, span);
        }
        Ok(Outcome {
            counts,
            lost,
            fenced: !self.options.unfenced,
            seed: self.seed,
            workers: self.options.workers,
            locks: self.lock_count(),
            ttl_ms: self.options.ttl.as_millis(),
            elapsed_ms: elapsed,
            interrupted: self.is_ending_early(),
            backend: self.scratch.backend_shown.clone(),
            store: self.scratch.store_shown.clone(),
            namespace: self.scratch.locks.namespace().to_string(),
            last_error: last_error.as_deref().map(output::escape),
            timeline,
        })
    }

    async fn final_value(&self, lock: u8) -> Result<Option<UpdateId>> {
        let Scratch { store, locks, .. } = self.scratch;
        let data = locks.unfenced(lock_name(lock)?.as_str(), store)?;
        updater::parse(data.with_timeout(self.scratch.action_timeout()).get(updater::KEY).await?)
    }
}
