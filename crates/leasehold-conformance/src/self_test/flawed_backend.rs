//! The memory backend, made to break one rule of the contract.

use std::sync::Arc;
use std::time::Duration;

use leasehold::adapter::{Attempt, Keyspace, Request, Term, async_trait};
use leasehold::{Backend, Holder, MemoryBackend, Mode, Namespace, Owner, Result};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::backend::LONG_TTL;
use crate::fault::{Call, Faulty, Hook, Op, Reply};
use crate::support::{TIMEOUT, name, token};

/// More than the margin by which a holder stops early.
const SLOW_REPLY: Duration = Duration::from_millis(300);
/// How many acquisitions [`Flaw::ForgetsTheTokensOfIdleNames`] remembers.
const REMEMBERED: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Flaw {
    RepeatsTokens,
    ForgetsTheTokensOfIdleNames,
    IgnoresTheTokenFloor,
    LetsTheTokenFloorFall,
    ReleasesAnotherOwner,
    ReleasesNoWaiter,
    RevokesWhateverTheToken,
    RenewalRecreatesTheEntry,
    RenewalExtendsNothing,
    QueuesAResentAcquireTwice,
    NewcomersOvertakeWaiters,
    ReadersOvertakeWaitingWriters,
    LetsAReaderInBesideAWriter,
    LosesWakeUps,
    ExpiresEarly,
    NeverExpires,
    CountsAGrantFromItsReply,
    CountsARenewalFromItsReply,
    CountsAWaitersTermFromItsReply,
    FoldsTheCaseOfNames,
    IgnoresTheNamespace,
    IgnoresTheLockPrefix,
}

pub(super) fn backend(flaw: Option<Flaw>) -> impl Backend {
    let backend = MemoryBackend::new();
    let (calls, emptied) = Default::default();
    Faulty::new(backend.clone(), Flawed { flaw, backend, calls, emptied })
}

#[derive(Debug)]
struct Flawed {
    flaw: Option<Flaw>,
    backend: MemoryBackend,
    /// Every call that has been answered.
    calls: Mutex<Vec<Call>>,
    /// Takes over when the token floor falls.
    emptied: MemoryBackend,
}

impl Flawed {
    fn earlier(&self, op: Op) -> Vec<Call> {
        self.calls.lock().iter().filter(|call| call.op() == op).cloned().collect()
    }

    fn has_acquired(&self, request: &Request) -> bool {
        self.earlier(Op::Acquire).iter().any(|call| call.request().unwrap().owner == request.owner)
    }

    async fn holders(&self, request: &Request) -> Vec<Holder> {
        let status = self.backend.status(&request.keyspace, &request.name, TIMEOUT).await.unwrap();
        status.map(|status| status.holders).unwrap_or_default()
    }

    async fn remove_holders(&self, request: &Request) {
        for holder in self.holders(request).await {
            let token = holder.token.unwrap();
            self.backend.revoke(&request.keyspace, &request.name, token, TIMEOUT).await.unwrap();
        }
    }

    /// Whether the entry of `request` is in the queue, and not at its front.
    async fn is_waiting(&self, request: &Request) -> bool {
        let Some(own) = self.backend.ticket(request.clone()).queued_token() else { return false };
        self.holders(request).await.iter().all(|holder| holder.token != Some(own))
    }

    /// Takes the waiters out of the queue, and gives the calls that put them back.
    async fn remove_waiters(&self) -> Vec<Call> {
        let mut removed = Vec::new();
        for call in self.earlier(Op::Acquire) {
            let request = call.request().unwrap();
            if self.is_waiting(request).await {
                self.backend.ticket(request.clone()).release(TIMEOUT).await.unwrap();
                removed.push(call);
            }
        }
        removed
    }

    async fn acquire(&self, flaw: Flaw, call: &Call, request: &Request) -> Result<Attempt> {
        let is_new = !self.has_acquired(request);
        let overtakes = flaw == Flaw::NewcomersOvertakeWaiters
            || (flaw, request.mode) == (Flaw::ReadersOvertakeWaitingWriters, Mode::Reader);
        let overtaken = if is_new && overtakes { self.remove_waiters().await } else { Vec::new() };
        let mut attempt: Attempt = *call.send().await?.get().unwrap();
        for waiter in overtaken {
            waiter.send().await?;
        }
        match (flaw, &mut attempt) {
            (Flaw::RepeatsTokens, Attempt::Held { token: given, .. }) => *given = token(7),
            (Flaw::ForgetsTheTokensOfIdleNames, Attempt::Held { token: given, .. }) => {
                let earlier = self.earlier(Op::Acquire);
                if earlier.iter().rev().take(REMEMBERED).all(|it| it.name() != call.name()) {
                    *given = token(1);
                }
            }
            (Flaw::QueuesAResentAcquireTwice, Attempt::Queued { .. }) if !is_new => {
                let mut twin = request.clone();
                twin.owner = Owner::random();
                self.backend.ticket(twin).acquire(TIMEOUT).await?;
            }
            (Flaw::LetsAReaderInBesideAWriter, Attempt::Busy) if request.mode == Mode::Reader => {
                attempt = Attempt::Held { token: token(1000), term: from_now(request.ttl) };
            }
            (Flaw::ExpiresEarly, Attempt::Held { term, .. }) => *term = from_now(term.ttl() * 2),
            (Flaw::NeverExpires, Attempt::Held { term, .. }) => *term = from_now(term.ttl() / 1000),
            // A successor whose replies were as slow would never hold beside the old holder.
            (Flaw::CountsAGrantFromItsReply, Attempt::Held { term, .. })
            | (Flaw::CountsAWaitersTermFromItsReply, Attempt::Queued { term, .. })
                if request.ttl < LONG_TTL =>
            {
                *term = from_a_slow_reply(*term).await;
            }
            _ => {}
        }
        Ok(attempt)
    }

    async fn renew(&self, flaw: Flaw, call: &Call, request: &Request) -> Result<Option<Term>> {
        if flaw == Flaw::RenewalExtendsNothing {
            return Ok(Some(from_now(request.ttl)));
        }
        match (flaw, *call.send().await?.get::<Option<Term>>().unwrap()) {
            (Flaw::RenewalRecreatesTheEntry, None) => {
                self.backend.ticket(request.clone()).acquire(TIMEOUT).await?;
                Ok(Some(from_now(request.ttl)))
            }
            (Flaw::CountsARenewalFromItsReply, Some(term)) => {
                Ok(Some(from_a_slow_reply(term).await))
            }
            (_, term) => Ok(term),
        }
    }

    async fn answer(&self, flaw: Flaw, call: &Call) -> Result<Reply> {
        match (call.op(), flaw, call.request()) {
            (Op::Acquire, _, Some(request)) => {
                self.acquire(flaw, call, request).await.map(Reply::new)
            }
            (Op::Renew, _, Some(request)) => self.renew(flaw, call, request).await.map(Reply::new),
            (Op::Release, Flaw::ReleasesAnotherOwner, Some(request)) => {
                let reply = call.send().await?;
                if reply.get() == Some(&false) {
                    self.remove_holders(request).await;
                }
                Ok(reply)
            }
            (Op::Release, Flaw::ReleasesNoWaiter, Some(request))
                if self.is_waiting(request).await =>
            {
                Ok(Reply::new(true))
            }
            (Op::Revoke, Flaw::RevokesWhateverTheToken, _) => {
                Ok(Reply::new(self.backend.expire(call.name().unwrap().as_str())))
            }
            (Op::RaiseFloor, Flaw::IgnoresTheTokenFloor, _) => Ok(Reply::new(())),
            (Op::Wake, Flaw::LosesWakeUps, _) => std::future::pending().await,
            _ => call.send().await,
        }
    }
}

fn from_now(ttl: Duration) -> Term {
    Term::new(Instant::now(), ttl)
}

async fn from_a_slow_reply(term: Term) -> Term {
    sleep(SLOW_REPLY).await;
    from_now(term.ttl())
}

#[async_trait]
impl Hook for Flawed {
    async fn send(&self, call: Call) -> Result<Reply> {
        let Some(flaw) = self.flaw else { return call.send().await };
        let reply = self.answer(flaw, &call).await;
        self.calls.lock().push(call);
        reply
    }

    fn backend(&self, wrapped: Arc<dyn Backend>) -> Arc<dyn Backend> {
        // The second token floor that the cases raise is below the first.
        let has_fallen = self.flaw == Some(Flaw::LetsTheTokenFloorFall)
            && self.earlier(Op::RaiseFloor).len() > 1;
        if has_fallen { Arc::new(self.emptied.clone()) } else { wrapped }
    }

    fn request(&self, mut request: Request) -> Request {
        let namespace = request.keyspace.namespace().clone();
        match self.flaw {
            Some(Flaw::ExpiresEarly) => request.ttl /= 2,
            Some(Flaw::NeverExpires) => request.ttl *= 1000,
            Some(Flaw::FoldsTheCaseOfNames) => {
                request.name = name(&request.name.as_str().to_lowercase())
            }
            Some(Flaw::IgnoresTheNamespace) => {
                request.keyspace = Keyspace::new(Namespace::default())
            }
            Some(Flaw::IgnoresTheLockPrefix) => request.keyspace = Keyspace::new(namespace),
            _ => {}
        }
        request
    }
}
