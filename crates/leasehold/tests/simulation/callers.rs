//! Successive holders, each with many callers at once on its own handle and on attached ones.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use futures_util::future::join_all;
use leasehold::{Batch, Error, ErrorKind, Fenced, Locks, Query, Result, Version};
use tokio::time::{sleep, timeout};

use crate::history::{self, Call, Content, Edit, Event, KEYS, Key, Tick};
use crate::link::{Link, RemoteStore};
use crate::world::{TIMEOUT, World};

const LOCK: &str = "board";
const CLIENTS: [usize; 2] = [20, 21];

#[derive(Default)]
pub struct Log {
    clock: Cell<Tick>,
    calls: RefCell<Vec<Call>>,
}

impl Log {
    fn tick(&self) -> Tick {
        // The gaps leave room for "just after".
        self.clock.set(self.clock.get() + 2);
        self.clock.get()
    }

    /// A number that is given only once.
    fn number(&self) -> u64 {
        self.tick().unsigned_abs()
    }
}

#[derive(Clone)]
struct Caller<'a> {
    log: &'a Log,
    data: Fenced<RemoteStore>,
    handle: u64,
    /// What this caller last saw or put, which its conditions require.
    seen: [Option<(u64, Version)>; KEYS.len()],
}

pub async fn run(world: &Arc<World>) -> Log {
    let log = Log::default();
    join_all(CLIENTS.map(|client| contend(Link::new(world, client), &log))).await;
    log
}

/// Goes on until a holder that began after the storm has read every key.
async fn contend(link: Link, log: &Log) {
    let locks = link.locks();
    loop {
        let is_last = !link.world.is_stormy();
        if hold(&link, &locks, log).await.is_ok() && is_last {
            return;
        }
        sleep(link.world.millis(1..600)).await;
    }
}

async fn hold(link: &Link, locks: &Locks, log: &Log) -> Result<()> {
    let (world, started) = (&link.world, log.tick());
    let mut holder = Caller::new(log, locks.lock(LOCK).claim(&link.store()).await?);
    holder.record(started, Event::Claimed);
    let mut callers = vec![holder.clone(); world.roll(1..4) as usize];
    for _ in 0..world.roll(0..3) {
        let link = Link::new(world, link.client).at_distance(world.roll(1..20));
        let data = Fenced::attach(link.store(), holder.data.fence().clone()).with_timeout(TIMEOUT);
        callers.extend(vec![Caller::new(log, data); world.roll(1..3) as usize]);
    }
    let calls = join_all(callers.into_iter().map(Caller::call_at_random));
    // Callers that outlast the lease meet the next holder.
    let leave_early = async {
        if world.is_stormy() && world.chance(20) {
            sleep(world.millis(0..100)).await;
            drop(holder.data.release().await);
        }
    };
    tokio::join!(biased; calls, leave_early);
    for key in 0..KEYS.len() {
        holder.read(key).await?;
    }
    holder.data.release().await
}

impl<'a> Caller<'a> {
    fn new(log: &'a Log, data: Fenced<RemoteStore>) -> Self {
        Self { log, data, handle: log.number(), seen: Default::default() }
    }

    fn world(&self) -> &World {
        &self.data.store().hook().world
    }

    fn record(&self, started: Tick, event: Event) {
        let kind = match event {
            Event::Claimed => "claimed",
            Event::Read(..) => "read",
            Event::Listed(_) => "listed",
            Event::Wrote(_) => "wrote",
            Event::Conflicted(_) => "conflicted",
            Event::InDoubt(_) => "in doubt",
        };
        let (token, ended) = (self.data.token().get(), self.log.tick());
        let call = Call { token, handle: self.handle, started, ended, event };
        self.world().note(kind, format_args!("{call:?}"));
        self.log.calls.borrow_mut().push(call);
    }

    async fn call_at_random(mut self) {
        let (world, pause_ms) =
            (Arc::clone(&self.data.store().hook().world), self.world().roll(1..30));
        for _ in 0..world.roll(4..16) {
            let called = match world.roll(0..10) {
                0 => self.list().await,
                1..5 => self.read(self.any_key()).await,
                _ => self.write(self.any_edit()).await,
            };
            if called.is_err_and(|error| self.is_final(&error)) {
                return;
            }
            sleep(world.millis(0..pause_ms)).await;
        }
    }

    fn is_final(&self, error: &Error) -> bool {
        let (world, token) = (self.world(), self.data.token().get());
        let has_cause = match error.kind() {
            ErrorKind::Unavailable | ErrorKind::Indeterminate => return false,
            ErrorKind::LeaseLost => self.data.guard().is_some(),
            ErrorKind::Fenced => world.record.lock().highest_claims[LOCK] > token,
            _ => false,
        };
        world.require(has_cause, format_args!("no cause under token {token} for: {error}"));
        true
    }

    /// Now and then drops `call` before its end, and gives `None`.
    async fn perhaps_drop<T>(&self, call: impl Future<Output = T>) -> Option<T> {
        let world = self.world();
        if !(world.is_stormy() && world.chance(30)) {
            return Some(call.await);
        }
        let answer = timeout(world.millis(0..40), call).await;
        answer.inspect_err(|_| world.note("dropped", self.handle)).ok()
    }

    fn any_key(&self) -> Key {
        self.world().roll(0..KEYS.len() as u64) as Key
    }

    fn any_edit(&self) -> Edit {
        let (world, mut edit) = (self.world(), Edit::default());
        let certain = self.any_key();
        for key in 0..KEYS.len() {
            let is_changed = key == certain || world.chance(15);
            if is_changed {
                edit.changes.push((key, world.chance(75).then(|| self.log.number())));
            }
            if world.chance(if is_changed { 35 } else { 10 }) {
                edit.requires.push((key, self.seen[key].map(|(number, _)| number)));
            }
        }
        edit
    }

    async fn read(&mut self, key: Key) -> Result<()> {
        let started = self.log.tick();
        if let Some(found) = self.perhaps_drop(self.data.get_versioned(KEYS[key])).await {
            self.seen[key] = found?
                .map(|value| (u64::from_be_bytes(value.bytes.try_into().unwrap()), value.version));
            let content: Content = self.seen[key].map(|(number, _)| number);
            self.record(started, Event::Read(key, content));
        }
        Ok(())
    }

    async fn list(&self) -> Result<()> {
        let started = self.log.tick();
        if let Some(page) = self.perhaps_drop(self.data.keys(&Query::all())).await {
            let index = |listed: &String| KEYS.iter().position(|key| key == listed).unwrap();
            self.record(started, Event::Listed(page?.items.iter().map(index).collect()));
        }
        Ok(())
    }

    async fn write(&mut self, edit: Edit) -> Result<()> {
        let mut batch = Batch::new();
        for (key, _) in &edit.requires {
            batch = batch.require(KEYS[*key], self.seen[*key].map(|(_, version)| version));
        }
        for (key, content) in &edit.changes {
            batch = match content {
                Some(number) => batch.put(KEYS[*key], number.to_be_bytes()),
                None => batch.delete(KEYS[*key]),
            };
        }
        let started = self.log.tick();
        let event = match self.perhaps_drop(self.data.write(batch)).await {
            Some(Ok(version)) => {
                for (key, content) in &edit.changes {
                    self.seen[*key] = content.map(|number| (number, version));
                }
                Event::Wrote(edit)
            }
            Some(Err(error)) => match error.kind() {
                ErrorKind::Conflict => Event::Conflicted(edit),
                ErrorKind::Indeterminate => Event::InDoubt(edit),
                _ => return Err(error),
            },
            None => Event::InDoubt(edit),
        };
        let doubtful = match &event {
            Event::InDoubt(edit) if self.world().chance(60) => Some(edit.changes[0].0),
            _ => None,
        };
        self.record(started, event);
        // As a careful caller would.
        if let Some(key) = doubtful { self.read(key).await } else { Ok(()) }
    }
}

pub fn audit(world: &World, log: &Log) {
    if let Some(call) = history::first_unexplained(&log.calls.borrow()) {
        world.require(false, format_args!("not linearizable: nothing explains {call:?}"));
    }
}
