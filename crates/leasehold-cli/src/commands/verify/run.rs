//! One run: what its drivers share, its progress, and the count at its end.

use std::cell::{Cell, RefCell, RefMut};
use std::fmt::Display;
use std::time::{Duration, Instant};

use futures_util::future::{join_all, try_join_all};
use leasehold::{Fence, Mode, Name, Owner, Result, Token};
use tokio::time::sleep;

use super::driver::{Driver, UpdaterProcess};
use super::faults::{Fault, Schedule};
use super::ledger::Ledger;
use super::lineage::UpdateId;
use super::outcome::Outcome;
use super::timeline::{Mark, Span};
use super::updater::{self, Request};
use super::{Verify, WORKER_COMMAND};
use crate::output;
use crate::stage::Stage;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

pub struct Run<'a> {
    pub options: &'a Verify,
    pub stage: &'a Stage,
    pub seed: u64,
    ledger: RefCell<Ledger>,
    schedule: RefCell<Schedule>,
    ending_early: Cell<bool>,
    /// In the control, every worker presents this owner's fence, so the store refuses nobody.
    shared_owner: Option<Owner>,
}

impl<'a> Run<'a> {
    pub fn new(options: &'a Verify, stage: &'a Stage) -> Self {
        let seed = options.seed.unwrap_or_else(|| rand::random::<u32>().into());
        Self {
            options,
            stage,
            seed,
            ledger: RefCell::new(Ledger::new(options.events)),
            schedule: RefCell::new(Schedule::new(seed, options.ttl, options.workers)),
            ending_early: Cell::new(false),
            shared_owner: options.unfenced.then(Owner::random),
        }
    }

    pub async fn perform(&self) -> Result<Outcome> {
        let (workers, namespace) = (self.options.workers, self.stage.locks.namespace());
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

    pub async fn spawn(&self) -> Result<UpdaterProcess> {
        self.stage.spawn(WORKER_COMMAND).await
    }

    pub fn ledger(&self) -> RefMut<'_, Ledger> {
        self.ledger.borrow_mut()
    }

    /// More than can be stuck with frozen and killed holders, and few enough to be contended.
    pub fn lock_count(&self) -> u8 {
        self.options.workers + 1
    }

    pub fn read_request(&self, lock: u8) -> Result<Request> {
        let (namespace, name) = (self.stage.locks.namespace().clone(), lock_name(lock)?);
        let token = Token::new(1)?;
        let fence = |owner| Fence::new(namespace, name.clone(), Mode::Writer, token, owner);
        let shared_fence = self.shared_owner.map(|owner| fence(owner).to_string());
        Ok(Request::Read { name: name.to_string(), ttl: self.options.ttl, shared_fence })
    }

    pub fn take_fault(&self) -> Option<Fault> {
        let wanted = !self.options.no_pauses && !self.time_is_up();
        wanted.then(|| self.schedule.borrow_mut().take()).flatten()
    }

    pub fn finish_fault(&self) {
        self.schedule.borrow_mut().finish();
    }

    /// Tells whether the run was already ending early.
    pub fn end_early(&self) -> bool {
        self.ending_early.replace(true)
    }

    pub fn is_ending_early(&self) -> bool {
        self.ending_early.get()
    }

    /// A frozen holder needs a successor, so everyone works on until the last fault is over.
    pub fn is_over(&self) -> bool {
        self.is_ending_early() || (self.time_is_up() && self.schedule.borrow().is_quiet())
    }

    fn time_is_up(&self) -> bool {
        let ledger = self.ledger();
        ledger.started.elapsed() >= self.options.duration || ledger.lineage.is_full()
    }

    /// Prose would get in the way of a program that reads the events.
    pub fn say(&self, message: impl Display) {
        if !self.options.events {
            output::say(message);
        }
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
            backend: self.stage.backend_shown.clone(),
            store: self.stage.store_shown.clone(),
            namespace: self.stage.locks.namespace().to_string(),
            last_error: last_error.as_deref().map(output::escape),
            timeline,
        })
    }

    async fn final_value(&self, lock: u8) -> Result<Option<UpdateId>> {
        let Stage { store, locks, .. } = self.stage;
        let data = locks.unfenced(lock_name(lock)?.as_str(), store)?;
        updater::parse(data.with_timeout(self.stage.patience()).get(updater::KEY).await?)
    }
}

fn lock_name(lock: u8) -> Result<Name> {
    Name::new(&format!("lock-{lock}"))
}
