//! One client's unreliable connection to the backend and the store.

use std::sync::Arc;
use std::time::Duration;

use leasehold::{Error, ErrorKind, Locks, Result};
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::world::{TIMEOUT, TTL, World};

/// No request is under way for longer.
pub const MAX_DELAY_MS: u64 = 3000;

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
        Locks::builder(self.clone()).ttl(TTL).timeout(TIMEOUT).label("client").build().unwrap()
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

    /// Sends `request`, which lands even if the caller has stopped waiting.
    pub async fn send<T, F>(
        &self,
        what: String,
        limit: Duration,
        request: impl Fn() -> F,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (what, fault) = (format!("client {} {what}", self.client), self.next_fault());
        if let Some(fault) = fault {
            self.world.note(&format!("{fault:?}"), &what);
        }
        let launch = |max_ms| self.launch(what.clone(), self.world.millis(0..max_ms), request());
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
        timeout(limit, answer).await.unwrap_or_else(silence)
    }

    /// Late copies meet their own holder's next requests as well as later holders'.
    fn lateness(&self) -> u64 {
        if self.world.chance(60) { 300 } else { MAX_DELAY_MS }
    }

    fn launch<T: Send + 'static>(
        &self,
        what: String,
        delay: Duration,
        request: impl Future<Output = Result<T>> + Send + 'static,
    ) -> JoinHandle<Result<T>> {
        let world = Arc::clone(&self.world);
        tokio::spawn(async move {
            sleep(delay).await;
            let reply = request.await;
            let refusal = reply.as_ref().err().map(Error::kind);
            world.note("landed", format_args!("{what}, error {refusal:?}"));
            reply
        })
    }
}
