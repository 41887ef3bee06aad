//! One client's unreliable connection to the backend and the store.

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{Limits, Values, async_trait};
use leasehold::{Backend, Error, ErrorKind, Locks, MemoryStore, Result};
use leasehold_conformance::fault::{Call, Faulty, Hook, Op, Reply};
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::world::{TIMEOUT, TTL, World};

/// No request is under way for longer.
pub const MAX_DELAY_MS: u64 = 3000;

pub type RemoteStore = Faulty<MemoryStore, Link>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    Refuse,
    LoseRequest,
    LoseReply,
    Delay,
    Duplicate,
}

#[derive(Clone, Debug)]
pub struct Link {
    pub world: Arc<World>,
    pub client: usize,
    /// A sound request or reply takes less than this.
    one_way_ms: u64,
    /// A fault that hits every request until then, so that retries run out.
    spell: Arc<Mutex<Option<(Fault, Instant)>>>,
}

impl Link {
    pub fn new(world: &Arc<World>, client: usize) -> Self {
        Self { world: Arc::clone(world), client, one_way_ms: 5, spell: Arc::default() }
    }

    pub fn at_distance(self, one_way_ms: u64) -> Self {
        Self { one_way_ms, ..self }
    }

    pub fn locks(&self) -> Locks {
        let backend = Faulty::new(self.world.backend(), self.clone());
        Locks::builder(backend).ttl(TTL).timeout(TIMEOUT).label("client").build().unwrap()
    }

    pub fn store(&self) -> RemoteStore {
        Faulty::new(self.world.store.clone(), self.clone())
    }

    /// Takes a moment, or now and then stalls for longer than a lease, with no renewal sent.
    pub async fn work(&self) {
        if self.world.is_stormy() && self.world.chance(8) {
            let until = Instant::now() + TTL + self.world.millis(0..1500);
            *self.spell.lock() = Some((Fault::Refuse, until));
            self.world.note("stall", self.client);
            sleep_until(until).await;
        }
        sleep(self.world.millis(0..40)).await;
    }

    fn next_fault(&self) -> Option<Fault> {
        use Fault::{Delay, Duplicate, LoseReply, LoseRequest, Refuse};
        let (world, mut spell) = (&self.world, self.spell.lock());
        if let Some((fault, _)) = spell.filter(|(_, until)| Instant::now() < *until) {
            return Some(fault);
        }
        if !world.is_stormy() || world.chance(80) {
            return None;
        }
        let fault = [Refuse, LoseRequest, LoseReply, Delay, Duplicate][world.roll(0..5) as usize];
        if world.chance(15) {
            *spell = Some((fault, Instant::now() + world.millis(200..600)));
        }
        Some(fault)
    }

    /// Sends `call`, which lands even if the caller has stopped waiting.
    async fn transmit(&self, call: Call) -> Result<Reply> {
        let (what, fault) = (format!("client {} {call}", self.client), self.next_fault());
        if let Some(fault) = fault {
            self.world.note(&format!("{fault:?}"), &what);
        }
        let launch = |max_ms| self.launch(what.clone(), self.world.millis(0..max_ms), call.clone());
        let reply = match fault {
            None => Some(launch(self.one_way_ms)),
            Some(Fault::Refuse) => return Err(Error::new(ErrorKind::Unavailable, "refused")),
            Some(Fault::LoseRequest) => None,
            Some(Fault::LoseReply) => {
                drop(launch(self.one_way_ms));
                None
            }
            Some(Fault::Delay) => Some(launch(self.lateness())),
            Some(Fault::Duplicate) => {
                drop(launch(self.lateness()));
                Some(launch(self.one_way_ms))
            }
        };
        let answer = async {
            let Some(reply) = reply else { return std::future::pending().await };
            let reply = reply.await.unwrap();
            sleep(self.world.millis(0..self.one_way_ms)).await;
            reply
        };
        let silence = |_| Err(Error::new(ErrorKind::Indeterminate, "no answer"));
        timeout(call.timeout(), answer).await.unwrap_or_else(silence)
    }

    /// Late copies meet their own holder's next requests as well as later holders'.
    fn lateness(&self) -> u64 {
        if self.world.chance(60) { 300 } else { MAX_DELAY_MS }
    }

    fn launch(&self, what: String, delay: Duration, call: Call) -> JoinHandle<Result<Reply>> {
        let world = Arc::clone(&self.world);
        tokio::spawn(async move {
            sleep(delay).await;
            let reply = call.send().await.inspect(|reply| world.observe(&call, reply));
            let refusal = reply.as_ref().err().map(Error::kind);
            world.note("landed", format_args!("{what}, error {refusal:?}"));
            reply
        })
    }
}

#[async_trait]
impl Hook for Link {
    async fn send(&self, call: Call) -> Result<Reply> {
        match (call.op(), call.method()) {
            (Op::Wake | Op::Status | Op::Revoke, _) => return call.send().await,
            (Op::RaiseFloor, _) => self.world.note("token floor", &call),
            (_, "write_in_lane") => self.world.note("lane", self.client),
            (_, "get_many") => {
                // A store may answer for only the first few keys.
                let answered = self.world.roll(1..8) as usize;
                let mut reply = self.transmit(call).await?;
                reply.get_mut::<Values>().unwrap().values.truncate(answered);
                return Ok(reply);
            }
            _ => {}
        }
        self.transmit(call).await
    }

    fn backend(&self, _: Arc<dyn Backend>) -> Arc<dyn Backend> {
        Arc::new(self.world.backend())
    }

    /// Small, so that concurrent writes do not always fit in one commit.
    fn limits(&self, _: Limits) -> Limits {
        Limits::new(1 << 20, 8)
    }
}
