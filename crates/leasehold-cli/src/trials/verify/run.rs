//! What the drivers of one run share.

use std::cell::{Cell, RefCell, RefMut};
use std::fmt::Display;

use leasehold::{Fence, Mode, Name, Owner, Result, Token};

use super::faults::{Fault, Schedule};
use super::ledger::Ledger;
use super::options::Verify;
use super::updater::{Request, UpdaterProcess, WORKER_COMMAND};
use crate::output;
use crate::trials::scratch::Scratch;

pub struct Run<'a> {
    pub options: &'a Verify,
    pub scratch: &'a Scratch,
    pub seed: u64,
    pub ledger: RefCell<Ledger>,
    schedule: RefCell<Schedule>,
    ending_early: Cell<bool>,
    /// In the control, every worker presents this owner's fence, so the store refuses nobody.
    shared_owner: Option<Owner>,
}

impl<'a> Run<'a> {
    pub fn new(options: &'a Verify, scratch: &'a Scratch) -> Self {
        let seed = options.seed.unwrap_or_else(|| rand::random::<u32>().into());
        Self {
            options,
            scratch,
            seed,
            ledger: RefCell::new(Ledger::new(options.events)),
            schedule: RefCell::new(Schedule::new(seed, options.ttl, options.workers)),
            ending_early: Cell::new(false),
            shared_owner: options.unfenced.then(Owner::random),
        }
    }

    pub async fn spawn(&self) -> Result<UpdaterProcess> {
        self.scratch.spawn(WORKER_COMMAND).await
    }

    pub fn ledger(&self) -> RefMut<'_, Ledger> {
        self.ledger.borrow_mut()
    }

    /// More than can be stuck with frozen and killed holders, and few enough to be contended.
    pub fn lock_count(&self) -> u8 {
        self.options.workers + 1
    }

    pub fn read_request(&self, lock: u8) -> Result<Request> {
        let (namespace, name) = (self.scratch.locks.namespace().clone(), lock_name(lock)?);
        let token = Token::new(1)?;
        let fence = |owner| Fence::new(namespace, name.clone(), Mode::Writer, token, owner);
        let shared_fence = self.shared_owner.map(|owner| fence(owner).to_string());
        Ok(Request::Read { name: name.to_string(), ttl: self.options.ttl, shared_fence })
    }

    /// `None` in the control, since `update` cannot be made to present another's fence.
    pub fn update_request(&self, lock: u8) -> Result<Option<Request>> {
        let (name, ttl) = (lock_name(lock)?.to_string(), self.options.ttl);
        Ok(self.shared_owner.is_none().then_some(Request::BeginUpdate { name, ttl }))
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
}

pub fn lock_name(lock: u8) -> Result<Name> {
    Name::new(&format!("lock-{lock}"))
}
