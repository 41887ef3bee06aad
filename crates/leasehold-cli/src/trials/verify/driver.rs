//! Takes one worker through update after update, and inflicts the faults on it.

use std::time::{Duration, Instant};

use leasehold::Result;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::time::sleep;

use super::faults::{Action, Fault};
use super::ledger::{Event, Turn};
use super::lineage::UpdateId;
use super::run::Run;
use super::updater::{Reply, Request, UpdaterProcess, is_lasting};

const CHANCE_OF_MOVING_ON: f64 = 0.3;
const CHANCE_OF_ONE_CALL: f64 = 0.5;
const POLL: Duration = Duration::from_millis(10);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
/// How long a successor may take beyond two TTLs, as on a server that lengthens leases.
const TAKEOVER_SLACK: Duration = Duration::from_secs(10);

pub struct Driver<'a> {
    run: &'a Run<'a>,
    process: UpdaterProcess,
    turn: Turn,
    random: StdRng,
    /// Waits here until the worker comes to the action that it is meant for.
    fault: Option<Fault>,
    /// The process was killed or has failed.
    needs_replacing: bool,
}

impl<'a> Driver<'a> {
    pub fn new(run: &'a Run<'a>, worker: u8, process: UpdaterProcess) -> Self {
        let random = StdRng::seed_from_u64(run.seed.wrapping_add(u64::from(worker) + 1));
        let turn = Turn { worker, lock: worker };
        Self { run, process, turn, random, fault: None, needs_replacing: false }
    }

    pub async fn drive(mut self) -> Result<()> {
        while !self.run.is_over() {
            self.fault = self.fault.or_else(|| self.run.take_fault());
            let had_fault = self.fault.is_some();
            // Staying with a lock that works keeps the pace up while others are stuck.
            if !self.update().await? || self.random.random_bool(CHANCE_OF_MOVING_ON) {
                self.turn.lock = self.random.random_range(0..self.run.lock_count());
            }
            if had_fault && (self.fault.is_none() || self.is_overdue()) {
                self.fault = None;
                self.run.finish_fault();
            }
            if std::mem::take(&mut self.needs_replacing) {
                self.process = self.run.spawn().await?;
            }
        }
        self.process.kill().await
    }

    /// In an outage a fault's action never comes, and the run must end all the same.
    fn is_overdue(&self) -> bool {
        self.run.ledger().started.elapsed() > self.run.options.duration + TAKEOVER_SLACK
    }

    /// Tells whether the worker got as far as writing.
    async fn update(&mut self) -> Result<bool> {
        let (run, turn) = (self.run, self.turn);
        // `update` would notice the lost lease by itself, and this fault is to test the store.
        let in_one_call =
            self.fault != Some(Fault::FreezeHolder) && self.random.random_bool(CHANCE_OF_ONE_CALL);
        let request = match run.update_request(turn.lock)?.filter(|_| in_one_call) {
            Some(request) => request,
            None => run.read_request(turn.lock)?,
        };
        let (token, found) = match self.action(Action::Read, request).await? {
            Some(Reply::Read { token, found }) => (token, found),
            Some(Reply::Refused) => {
                run.ledger().note(turn, Event::RefusedRead);
                return Ok(false);
            }
            _ => return Ok(false),
        };
        let since = run.ledger().now();
        run.ledger().took(turn, token);
        if self.fault.take_if(|fault| *fault == Fault::FreezeHolder).is_some() {
            self.freeze_until_overtaken().await?;
        }
        if token.is_none() {
            run.ledger().releasing(turn);
        }
        self.write(found, token.is_none()).await?;
        run.ledger().held(turn, since);
        if !self.needs_replacing {
            run.ledger().releasing(turn);
            self.action(Action::Release, Request::Release).await?;
        }
        Ok(true)
    }

    async fn write(&mut self, found: Option<UpdateId>, in_one_call: bool) -> Result<()> {
        let (run, turn) = (self.run, self.turn);
        let now = run.ledger().now();
        let id = run.ledger().lineage.begin(turn.worker, turn.lock, now, found)?;
        let event = match self.action(Action::Write, Request::Write(id)).await? {
            Some(Reply::Done) => {
                run.ledger().lineage.acknowledge(id);
                run.ledger().counts.in_one_call += u64::from(in_one_call);
                Event::Acknowledged
            }
            Some(Reply::LeaseLost) => Event::LeaseLost,
            Some(Reply::Refused) => Event::Refused,
            _ => Event::Unknown,
        };
        run.ledger().note(turn, event);
        Ok(())
    }

    /// `None` if the worker was killed, or if it or a server failed.
    async fn action(&mut self, action: Action, request: Request) -> Result<Option<Reply>> {
        let message = match self.exchange(action, request).await {
            Ok(Some(Reply::Failed(message))) => message,
            Err(error) if !is_lasting(&error) => {
                self.needs_replacing = true;
                error.to_string()
            }
            answer => return answer,
        };
        self.run.ledger().error(self.turn, message);
        sleep(PAUSE_AFTER_ERROR).await;
        Ok(None)
    }

    async fn exchange(&mut self, now: Action, request: Request) -> Result<Option<Reply>> {
        self.process.tell(&request).await?;
        match self.fault {
            Some(Fault::Freeze { action, delay, length }) if action == now => {
                self.fault = None;
                sleep(delay).await;
                self.freeze(|frozen_for| frozen_for >= length).await?;
            }
            Some(Fault::Kill { action, delay }) if action == now => {
                self.fault = None;
                sleep(delay).await;
                self.process.kill().await?;
                self.needs_replacing = true;
                self.run.ledger().note(self.turn, Event::Killed);
                return Ok(None);
            }
            _ => {}
        }
        self.process.reply().await.map(Some)
    }

    /// Once a successor has written, the frozen worker's write would undo that.
    async fn freeze_until_overtaken(&mut self) -> Result<()> {
        let (run, lock, ttl) = (self.run, self.turn.lock, self.run.options.ttl);
        let before = run.ledger().acknowledged_on(lock);
        self.freeze(|frozen_for| {
            let overtaken = run.ledger().acknowledged_on(lock) > before;
            (overtaken && frozen_for > ttl) || frozen_for > 2 * ttl + TAKEOVER_SLACK
        })
        .await
    }

    async fn freeze(&mut self, long_enough: impl Fn(Duration) -> bool) -> Result<()> {
        let (run, turn) = (self.run, self.turn);
        match run.scratch.stop(&mut self.process).await {
            Ok(()) => {}
            Err(error) if is_lasting(&error) => return Err(error),
            // It runs on without this fault. If it has died, its next action tells.
            Err(error) => {
                run.ledger().error(turn, error.to_string());
                let _ = self.process.resume();
                return Ok(());
            }
        }
        let (stopped, frozen_at) = (Instant::now(), run.ledger().now());
        run.ledger().note(turn, Event::Frozen);
        while !long_enough(stopped.elapsed()) && !run.is_ending_early() {
            sleep(POLL).await;
        }
        run.ledger().resumed(turn, frozen_at);
        self.process.resume()
    }
}
