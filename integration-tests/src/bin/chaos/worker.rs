//! A process that updates, reads, takes permits and runs tasks, all at once and without end.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use leasehold::{
    Acquire, ErrorKind, Fence, Fenced, Locks, Mode, Result, Resume, Store, Tasks, Token,
};
use rand::{random, random_range, random_ratio};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::time::sleep;

use crate::event::{Content, Event, Fate, Holder, Time, Work, now};
use crate::payments;

pub const TTL: Duration = Duration::from_secs(2);
pub const KEY: &str = "value";
/// Enough that some are free while dead holders keep others.
const NAMES: u8 = 12;
const PERMITS: u32 = 3;
const ROUNDS_PER_STALL: u64 = 20;
const STEPS: usize = 4;
const WAIT: Duration = Duration::from_millis(300);
/// A new task is due after each of these, and workers also return to that many earlier ones.
const TASK_PERIOD: Time = 200_000_000;
const RECENT_TASKS: Time = 30;

pub type AnyStore = Arc<dyn Store>;

#[derive(Deserialize, Serialize)]
pub struct Settings {
    pub backend: String,
    pub store: String,
    pub payments: SocketAddr,
    pub is_unfenced: bool,
    pub rest: Duration,
}

struct Worker {
    locks: Locks,
    store: AnyStore,
    settings: Settings,
}

pub async fn work(settings: Settings) -> ! {
    let backend = leasehold_connect::backend(&settings.backend).expect("read the backend's URL");
    let store = leasehold_connect::store(&settings.store).expect("read the store's URL");
    let locks = Locks::builder(backend).ttl(TTL).timeout(TTL).build().expect("build a client");
    let worker = Worker { locks, store, settings };
    let all = [Work::Update, Work::Update, Work::SharedRead, Work::Permit, Work::Step];
    let (mut stdin, mut byte) = (tokio::io::stdin(), [0]);
    tokio::select! {
        _ = join_all(all.map(|work| worker.repeat(work))) => {}
        // The process that started it has ended.
        _ = stdin.read(&mut byte) => {}
    }
    std::process::exit(0)
}

pub fn content(value: Option<Vec<u8>>) -> Content {
    value.map(|bytes| u64::from_be_bytes(bytes.try_into().expect("a value has eight bytes")))
}

impl Worker {
    async fn repeat(&self, work: Work) {
        for round in 1_u64.. {
            let stalls = round % ROUNDS_PER_STALL == 0;
            let (began, name) = (now(), format!("account/{}", random_range(0..NAMES)));
            let lock = |name: &str| self.locks.lock(name).wait(WAIT);
            let done = match work {
                Work::Update => self.update(&|| lock(&name), stalls).await,
                Work::Permit => self.update(&|| lock("pool").permits(PERMITS), stalls).await,
                Work::SharedRead => self.read_twice(lock(&name)).await,
                Work::Step => self.run_task().await,
            };
            match done {
                Ok(true) => Event::Done { work, began }.tell(),
                Ok(false) => {}
                Err(error) if is_expected(error.kind()) => {}
                Err(error) => panic!("{work:?}: {error:?}"),
            }
            sleep(self.settings.rest * if work == Work::Update { 1 } else { 5 }).await;
        }
    }

    /// A handle that knows no lease, so that only the store can stop it.
    fn attach<A>(&self, held: &Fenced<AnyStore, A>, began: Time) -> (Holder, Fenced<AnyStore>) {
        let fence = held.fence();
        let (name, token) = (fence.name().as_str().to_owned(), fence.token().get());
        let holder = Holder { name, token, is_reader: fence.mode() == Mode::Reader, began };
        Event::Claimed { holder: holder.clone(), at: now() }.tell();
        (holder, Fenced::attach(self.store.clone(), fence.clone()).with_timeout(TTL))
    }

    /// One that `stalls` loses its lease between its read and its write, to a successor.
    async fn update(&self, lock: &dyn Fn() -> Acquire, stalls: bool) -> Result<bool> {
        let began = now();
        let (guard, holder, data) = if self.settings.is_unfenced {
            self.bypass_fence(lock(), began).await?
        } else {
            let held = lock().claim(&self.store).await?;
            let (holder, data) = self.attach(&held, began);
            (held.guard().expect("a claim has a guard").clone(), holder, data)
        };
        let builds_on = read(&data, &holder).await?;
        if stalls {
            guard.release().await?;
            let _ = Box::pin(self.update(lock, false)).await;
        }
        let id = random::<u64>();
        Event::Writing { holder, id, builds_on, at: now() }.tell();
        let written = data.put(KEY, id.to_be_bytes()).await;
        let fate = match written.as_ref().map_err(leasehold::Error::kind) {
            Ok(_) => Fate::Acknowledged,
            Err(ErrorKind::Fenced) => Fate::Refused,
            Err(ErrorKind::Indeterminate) => Fate::InDoubt,
            Err(_) => Fate::NotApplied,
        };
        Event::Wrote { id, fate, at: now() }.tell();
        written.map(|_| true)
    }

    /// The control takes the same locks, but all its workers present one fence.
    async fn bypass_fence(
        &self,
        lock: Acquire,
        began: Time,
    ) -> Result<(leasehold::Guard, Holder, Fenced<AnyStore>)> {
        let guard = lock.await?;
        let (namespace, name) = (self.locks.namespace().clone(), guard.name().clone());
        let fence =
            Fence::new(namespace, name, Mode::Writer, Token::new(1)?, "0".repeat(32).parse()?);
        let data = Fenced::attach(self.store.clone(), fence).with_timeout(TTL).claim().await?;
        let (holder, _) =
            self.attach(&Fenced::attach(self.store.clone(), guard.fence().clone()), began);
        Ok((guard, holder, data))
    }

    async fn read_twice(&self, lock: Acquire) -> Result<bool> {
        if self.settings.is_unfenced {
            return lock.shared().await.map(|_| true);
        }
        let (began, held) = (now(), lock.shared().claim(&self.store).await?);
        let (holder, data) = self.attach(&held, began);
        read(&data, &holder).await?;
        if random_ratio(1, 10) {
            held.release().await?;
        }
        sleep(Duration::from_millis(20)).await;
        read(&data, &holder).await.map(|_| true)
    }

    async fn run_task(&self) -> Result<bool> {
        let back = if random_ratio(1, 2) { 0 } else { random_range(0..RECENT_TASKS) };
        let name = format!("order/{}", now() / TASK_PERIOD - back);
        let tasks = Tasks::new(self.locks.clone(), self.store.clone());
        tasks.create(&name, &()).await?;
        Event::Exists { task: name.clone() }.tell();
        let lock = self.locks.lock(&name).wait(Duration::ZERO);
        run_steps(tasks, lock, &name, self.settings.payments, Event::tell).await
    }
}

/// Runs the task to its end, past any unknown outcome. Tells whether it had not finished before.
pub async fn run_steps(
    tasks: Tasks<AnyStore>,
    lock: Acquire,
    name: &str,
    service: SocketAddr,
    tell: impl Fn(Event),
) -> Result<bool> {
    let task = match tasks.park_after(u32::MAX).resume_with(lock).await? {
        Resume::Running(task) => task,
        Resume::Finished(_) => {
            tell(Event::Finished { task: name.to_owned() });
            return Ok(false);
        }
        other => panic!("{name} is {other:?}"),
    };
    let pay = async |number: usize| {
        let step = format!("pay/{number}");
        let paid = task.step(&step, &()).run(|_| payments::charge(service, name, &step)).await;
        let task = name.to_owned();
        tell(match paid {
            Ok(receipt) => Event::Paid { task, step, receipt },
            Err(error) if error.kind() == ErrorKind::UnknownOutcome => {
                Event::Unknown { task, step }
            }
            Err(error) => return Err(error),
        });
        Ok(())
    };
    join_all((0..STEPS).map(pay)).await.into_iter().collect::<Result<()>>()?;
    // So that a later run has results to replay.
    if random_ratio(1, 3) {
        return task.release().await.map(|()| true);
    }
    task.finish(&()).await?;
    tell(Event::Finished { task: name.to_owned() });
    Ok(true)
}

async fn read(data: &Fenced<AnyStore>, holder: &Holder) -> Result<Content> {
    let (since, found) = (now(), content(data.get(KEY).await?));
    Event::Read { holder: holder.clone(), found, since, at: now() }.tell();
    Ok(found)
}

/// No fault is a reason for the other kinds.
fn is_expected(kind: ErrorKind) -> bool {
    use ErrorKind::{Busy, Conflict, Fenced, Indeterminate, LeaseLost, Unavailable};
    matches!(kind, Busy | LeaseLost | Fenced | Unavailable | Indeterminate | Conflict)
}
