//! A backend and a store whose requests can be delayed, refused or lost.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{
    Attempt, Head, KeyRange, Keyspace, Lane, Mark, MarkAge, Removal, Request, Term, Ticket, Values,
    View, Write, Written, async_trait, wait_in_line,
};
use leasehold::{
    Backend, Batch, Error, ErrorKind, Fence, LockStatus, MemoryBackend, MemoryStore, Name,
    Namespace, Page, Query, Result, Store, Token, Value,
};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Acquire,
    Renew,
    Release,
    RaiseFloor,
    Status,
    Claim,
    Read,
    Write,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Takes this long to arrive.
    SlowRequest(Duration),
    /// Is applied at once, and answered this much later.
    SlowReply(Duration),
    /// Waits this long behind other callers' requests, which the server answers.
    Queued(Duration),
    /// Takes a millisecond each way.
    Latency,
    /// Is neither applied nor answered, whatever its limit.
    Hang,
    /// Fails without being applied.
    Fail(ErrorKind),
    /// Is applied, and fails as indeterminate.
    LoseReply,
    /// Is answered as if applied, and is not.
    Ignore,
}

/// The faults to come and the requests so far. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Faults(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    next: HashMap<Op, VecDeque<Fault>>,
    standing: HashMap<Op, Fault>,
    sent: Vec<(Op, Instant)>,
    writes: Vec<SentWrite>,
}

#[derive(Clone, Debug)]
struct SentWrite {
    fence: Fence,
    lane: Option<Lane>,
    batch: Batch,
    follows: u64,
    receipts: Vec<u8>,
}

impl Faults {
    /// Hits one request, after those that earlier calls aimed at.
    pub fn once(&self, op: Op, fault: Fault) {
        self.0.lock().next.entry(op).or_default().push_back(fault);
    }

    /// Hits every request that [`Faults::once`] does not.
    pub fn always(&self, op: Op, fault: Fault) {
        self.0.lock().standing.insert(op, fault);
    }

    pub fn heal(&self) {
        self.0.lock().standing.clear();
    }

    /// When each request of this kind was sent.
    pub fn sent(&self, op: Op) -> Vec<Instant> {
        self.0.lock().sent.iter().filter(|sent| sent.0 == op).map(|sent| sent.1).collect()
    }

    pub fn requests(&self) -> usize {
        self.0.lock().sent.len()
    }

    /// Delivers a late copy of every write so far, whatever became of the original.
    pub async fn replay_writes(&self, store: &MemoryStore) -> Vec<Written> {
        let (writes, mut outcomes) = (self.0.lock().writes.clone(), Vec::new());
        for SentWrite { fence, lane, batch, follows, receipts } in writes {
            let (write, limit) = (Write::new(&batch, follows, &receipts), Duration::MAX);
            outcomes.push(match lane {
                Some(lane) => {
                    store.write_in_lane(&fence, lane, write, limit).await.unwrap().unwrap()
                }
                None => store.write(&fence, write, limit).await.unwrap(),
            });
        }
        outcomes
    }

    /// The keys that each write so far has changed.
    pub fn commits(&self) -> Vec<Vec<String>> {
        let keys = |sent: &SentWrite| sent.batch.changes().map(|(key, _)| key.into()).collect();
        self.0.lock().writes.iter().map(keys).collect()
    }

    fn keep(&self, fence: &Fence, lane: Option<Lane>, write: Write<'_>) {
        let (fence, batch, receipts) = (fence.clone(), write.batch.clone(), write.receipts.into());
        self.0.lock().writes.push(SentWrite {
            fence,
            lane,
            batch,
            follows: write.follows,
            receipts,
        });
    }

    fn take(&self, op: Op) -> Option<Fault> {
        let mut state = self.0.lock();
        state.sent.push((op, Instant::now()));
        let next = state.next.get_mut(&op).and_then(VecDeque::pop_front);
        next.or(state.standing.get(&op).copied())
    }

    async fn pass<T>(&self, op: Op, request: impl Future<Output = Result<T>>) -> Result<T> {
        inflict(self.take(op), request).await
    }
}

async fn inflict<T>(fault: Option<Fault>, request: impl Future<Output = Result<T>>) -> Result<T> {
    let (there, back) = match fault {
        None => return request.await,
        Some(Fault::Hang) => return std::future::pending().await,
        Some(Fault::Fail(kind)) => return Err(Error::new(kind, "injected fault")),
        Some(Fault::LoseReply) => {
            drop(request.await);
            return Err(Error::new(ErrorKind::Indeterminate, "injected loss"));
        }
        Some(Fault::Queued(wait)) => {
            wait_in_line(sleep(wait), Duration::from_millis(10), || true).await;
            return request.await;
        }
        Some(Fault::Ignore) => panic!("only a request with an empty answer can be ignored"),
        Some(Fault::SlowRequest(delay)) => (delay, Duration::ZERO),
        Some(Fault::SlowReply(delay)) => (Duration::ZERO, delay),
        Some(Fault::Latency) => (Duration::from_millis(1), Duration::from_millis(1)),
    };
    if !there.is_zero() {
        sleep(there).await;
    }
    let reply = request.await;
    sleep(back).await;
    reply
}

#[derive(Clone, Debug)]
pub struct Faulty<T>(pub T, pub Faults);

#[async_trait]
impl Backend for Faulty<MemoryBackend> {
    fn ticket(&self, request: Request) -> Arc<dyn Ticket> {
        Arc::new(Faulty(self.0.ticket(request), self.1.clone()))
    }

    async fn raise_floor(
        &self,
        keys: &Keyspace,
        name: &Name,
        floor: Token,
        limit: Duration,
    ) -> Result<()> {
        match self.1.take(Op::RaiseFloor) {
            Some(Fault::Ignore) => Ok(()),
            fault => inflict(fault, self.0.raise_floor(keys, name, floor, limit)).await,
        }
    }

    async fn status(
        &self,
        keys: &Keyspace,
        name: &Name,
        limit: Duration,
    ) -> Result<Option<LockStatus>> {
        self.1.pass(Op::Status, self.0.status(keys, name, limit)).await
    }

    async fn list(
        &self,
        keys: &Keyspace,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<LockStatus>> {
        self.1.pass(Op::Status, self.0.list(keys, query, limit)).await
    }

    async fn revoke(
        &self,
        keys: &Keyspace,
        name: &Name,
        token: Token,
        limit: Duration,
    ) -> Result<bool> {
        self.0.revoke(keys, name, token, limit).await
    }
}

#[async_trait]
impl Ticket for Faulty<Arc<dyn Ticket>> {
    async fn acquire(&self, limit: Duration) -> Result<Attempt> {
        self.1.pass(Op::Acquire, self.0.acquire(limit)).await
    }

    async fn woken(&self) -> Option<Token> {
        self.0.woken().await
    }

    async fn renew(&self, limit: Duration) -> Result<Option<Term>> {
        self.1.pass(Op::Renew, self.0.renew(limit)).await
    }

    async fn release(&self, limit: Duration) -> Result<bool> {
        self.1.pass(Op::Release, self.0.release(limit)).await
    }
}

#[async_trait]
impl Store for Faulty<MemoryStore> {
    async fn claim(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        self.1.pass(Op::Claim, self.0.claim(fence, limit)).await
    }

    async fn head(&self, fence: &Fence, limit: Duration) -> Result<Head> {
        self.1.pass(Op::Read, self.0.head(fence, limit)).await
    }

    async fn get(&self, view: View<'_>, key: &str, limit: Duration) -> Result<Option<Value>> {
        self.1.pass(Op::Read, self.0.get(view, key, limit)).await
    }

    async fn get_many(&self, view: View<'_>, keys: &[&str], limit: Duration) -> Result<Values> {
        self.1.pass(Op::Read, self.0.get_many(view, keys, limit)).await
    }

    async fn keys(&self, view: View<'_>, range: &KeyRange, limit: Duration) -> Result<Vec<String>> {
        self.1.pass(Op::Read, self.0.keys(view, range, limit)).await
    }

    async fn write(&self, fence: &Fence, write: Write<'_>, limit: Duration) -> Result<Written> {
        self.1.keep(fence, None, write);
        self.1.pass(Op::Write, self.0.write(fence, write, limit)).await
    }

    async fn write_in_lane(
        &self,
        fence: &Fence,
        lane: Lane,
        write: Write<'_>,
        limit: Duration,
    ) -> Result<Option<Written>> {
        self.1.keep(fence, Some(lane), write);
        self.1.pass(Op::Write, self.0.write_in_lane(fence, lane, write, limit)).await
    }

    async fn names(
        &self,
        space: &Namespace,
        state: &str,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<Name>> {
        self.1.pass(Op::Read, self.0.names(space, state, query, limit)).await
    }

    async fn marks(
        &self,
        space: &Namespace,
        query: &Query,
        limit: Duration,
    ) -> Result<Page<MarkAge>> {
        self.1.pass(Op::Read, self.0.marks(space, query, limit)).await
    }

    async fn prune(&self, fence: &Fence, limit: Duration) -> Result<()> {
        self.1.pass(Op::Write, self.0.prune(fence, limit)).await
    }

    async fn mark(&self, space: &Namespace, name: &Name, limit: Duration) -> Result<Option<Mark>> {
        self.1.pass(Op::Read, self.0.mark(space, name, limit)).await
    }

    async fn remove(&self, removal: Removal<'_>, limit: Duration) -> Result<bool> {
        self.1.pass(Op::Write, self.0.remove(removal, limit)).await
    }
}
