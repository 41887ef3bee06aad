//! Random requests of bare tickets, each answer compared with that of [`Queue`].

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use leasehold::adapter::{Attempt, Queue, Request, Standing, Term, Ticket};
use leasehold::{LockStatus, Mode, Name, Token};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tokio::time::{Instant, sleep, timeout};

use super::model::{SEED_VARIABLE, seeds};
use super::{DEAD_TTL, LONG_TTL, Setup};
use crate::support::{TIMEOUT, name, soon};

const OPS: usize = 150;
/// So that the queue is often empty, and often not.
const LONGEST_QUEUE: usize = 6;

pub async fn tickets_follow_the_rules_of_the_queue(setup: Setup) {
    join_all(seeds().into_iter().map(|seed| run(&setup, seed))).await;
}

async fn run(setup: &Setup, seed: u64) {
    let (mut random, mut history) = (StdRng::seed_from_u64(seed), String::new());
    let mut lock = Lock::new(setup, name(&format!("seed-{seed}")));
    // Each takes real time. The first is a holder's, and the second most likely a waiter's.
    let deaths_at = [0, random.random_range(OPS / 2..OPS)];
    let ops = async {
        for number in 0..OPS {
            let op = lock.choose(&mut random, deaths_at.contains(&number));
            history += &format!("{number:3}  {op:?}\n");
            lock.apply(op).await;
            lock.wake_new_holders().await;
            assert_eq!(lock.real_status().await, lock.model_status());
        }
    };
    let outcome = AssertUnwindSafe(ops).catch_unwind().await;
    assert!(outcome.is_ok(), "{SEED_VARIABLE}={seed} replays these operations:\n{history}");
    for caller in &lock.callers {
        caller.ticket.release(TIMEOUT).await.unwrap();
    }
}

/// A number is that of a caller, in order of arrival.
#[derive(Clone, Copy, Debug)]
enum Op {
    Join {
        mode: Mode,
        may_wait: bool,
    },
    /// Joins, is followed by a live caller, and is never heard of again.
    Die {
        mode: Mode,
        follower: Mode,
    },
    AcquireAgain(usize),
    Renew(usize),
    Release(usize),
    Revoke(usize),
}

struct Caller {
    request: Request,
    ticket: Arc<dyn Ticket>,
    /// The model counts its tokens from 1, so a caller's is its number plus 1. This is the backend's.
    token: Option<Token>,
    has_held: bool,
    /// Whether the backend has asked it to poll, and so need not wake it.
    polls: bool,
}

/// The mode, token and label of each holder, and the number of waiters.
type Status = (Vec<(Mode, Option<Token>, Option<String>)>, usize);

/// One lock at the backend and in the model.
struct Lock<'a> {
    setup: &'a Setup,
    name: Name,
    callers: Vec<Caller>,
    model: Queue<Duration>,
    last_token: u64,
    /// The model's clock. It moves only when a caller dies.
    now: Duration,
}

impl<'a> Lock<'a> {
    fn new(setup: &'a Setup, name: Name) -> Self {
        let (callers, model, last_token, now) = Default::default();
        Self { setup, name, callers, model, last_token, now }
    }

    fn holds(&self, caller: usize) -> bool {
        self.model.holders(self.now).any(|entry| entry.owner == self.callers[caller].request.owner)
    }

    fn is_queued(&self, caller: usize) -> bool {
        let entry = self.model.entry(self.callers[caller].request.owner);
        entry.is_some_and(|entry| entry.expires > self.now)
    }

    /// Looks at the model alone, so that a seed gives the same operations on every backend.
    fn choose(&self, random: &mut StdRng, dies: bool) -> Op {
        let mut mode = || *[Mode::Writer, Mode::Reader].choose(random).unwrap();
        let (mode, follower) = (mode(), mode());
        let all = 0..self.callers.len();
        let queued = Vec::from_iter(all.clone().filter(|caller| self.is_queued(*caller)));
        // A waiter is not renewed, but one whose lock is long gone may be.
        let past_holders = all.rev().filter(|caller| self.callers[*caller].has_held).take(4);
        let past_holder = Vec::from_iter(past_holders).choose(random).copied();
        match (random.random_range(0..16), queued.choose(random).copied(), past_holder) {
            _ if dies => Op::Die { mode, follower },
            (0..2, Some(caller), _) => Op::AcquireAgain(caller),
            (2..5, Some(caller), _) => Op::Release(caller),
            (5, Some(caller), _) | (6, _, Some(caller)) => Op::Revoke(caller),
            (7..9, _, Some(caller)) => Op::Renew(caller),
            (9, _, Some(caller)) => Op::Release(caller),
            _ if queued.len() >= LONGEST_QUEUE => Op::Release(queued[0]),
            (roll, ..) => Op::Join { mode, may_wait: roll < 14 },
        }
    }

    async fn apply(&mut self, op: Op) {
        match op {
            Op::Join { mode, may_wait } => _ = self.join(mode, may_wait, LONG_TTL).await,
            Op::Die { mode, follower } => self.die(mode, follower).await,
            Op::AcquireAgain(caller) => _ = self.acquire(caller).await,
            Op::Renew(caller) => {
                let Caller { request, ticket, .. } = &self.callers[caller];
                let expected = self.model.renew(request.owner, request.ttl, self.now);
                assert_eq!(ticket.renew(TIMEOUT).await.unwrap().is_some(), expected.is_some());
            }
            Op::Release(caller) => {
                let Caller { request, ticket, .. } = &self.callers[caller];
                let expected = self.model.release(request.owner, self.now);
                assert_eq!(ticket.release(TIMEOUT).await.unwrap(), expected);
            }
            Op::Revoke(caller) => {
                // A backend need not tell a waiter its token.
                let Some(token) = self.callers[caller].token else { return };
                let expected = self.model.revoke(Token::new(caller as u64 + 1).unwrap(), self.now);
                assert_eq!(self.setup.revoke(self.name.as_str(), token).await, expected);
            }
        }
    }

    fn add_caller(&mut self, mode: Mode, may_wait: bool, ttl: Duration) -> usize {
        let mut request = Request::new(self.setup.keyspace.clone(), self.name.clone(), ttl);
        (request.mode, request.queue) = (mode, may_wait);
        request.label = self.callers.len().to_string().into();
        let ticket = self.setup.backend.ticket(request.clone());
        self.callers.push(Caller { request, ticket, token: None, has_held: false, polls: false });
        self.callers.len() - 1
    }

    async fn join(&mut self, mode: Mode, may_wait: bool, ttl: Duration) -> Option<Term> {
        let caller = self.add_caller(mode, may_wait, ttl);
        self.acquire(caller).await
    }

    async fn acquire(&mut self, caller: usize) -> Option<Term> {
        let Caller { request, ticket, .. } = &self.callers[caller];
        let expected = self.model.acquire(request, &mut self.last_token, self.now).unwrap();
        let mut attempt = ticket.acquire(TIMEOUT).await.unwrap();
        if request.queue && matches!(expected, Standing::Holds(_)) {
            attempt = soon("the grant", await_grant(&**ticket, attempt)).await;
        }
        match (expected, attempt) {
            (Standing::Holds(_), Attempt::Held { token, term }) => {
                self.note_token(caller, Some(token));
                self.callers[caller].has_held = true;
                Some(term)
            }
            (Standing::Waits(_), Attempt::Queued { term, recheck }) => {
                self.note_token(caller, ticket.queued_token());
                self.callers[caller].polls = recheck.is_some();
                Some(term)
            }
            (Standing::Busy, Attempt::Busy) => None,
            // A backend may queue a single try, which core then releases.
            (Standing::Busy, Attempt::Queued { .. }) => {
                assert!(ticket.release(TIMEOUT).await.unwrap());
                None
            }
            (expected, found) => panic!("{caller} got {found:?}, not {expected:?}"),
        }
    }

    /// A caller's token never changes, and tokens rise in order of arrival.
    fn note_token(&mut self, caller: usize, token: Option<Token>) {
        let Some(token) = token else { return };
        assert_eq!(*self.callers[caller].token.get_or_insert(token), token);
        let tokens = Vec::from_iter(self.callers.iter().filter_map(|caller| caller.token));
        assert!(tokens.is_sorted_by(|earlier, later| earlier < later), "{tokens:?}");
    }

    /// Real time cannot be stopped, so nothing is compared until both sides have let the entry expire.
    async fn die(&mut self, mode: Mode, follower: Mode) {
        let term = self.join(mode, true, DEAD_TTL).await.unwrap();
        let follower = self.add_caller(follower, true, LONG_TTL);
        let Caller { request, ticket, .. } = &self.callers[follower];
        self.model.acquire(request, &mut self.last_token, self.now).unwrap();
        ticket.acquire(TIMEOUT).await.unwrap();
        self.now += DEAD_TTL;
        let live = self.model_status().map(|(holders, waiters)| holders.len() + waiters);
        let expiry = async {
            while self.real_status().await.map(|(holders, waiters)| holders.len() + waiters) != live
            {
                sleep(Duration::from_millis(20)).await;
            }
        };
        soon("the dead entry expires", expiry).await;
        assert!(Instant::now() >= term.deadline(), "the entry went before its deadline");
        // An expiry need not be announced, so the follower asks again.
        self.acquire(follower).await;
    }

    /// Those whose turn has come in the model must be woken and get the lock, and no others.
    async fn wake_new_holders(&mut self) {
        for caller in 0..self.callers.len() {
            let Caller { ticket, has_held, polls, .. } = &self.callers[caller];
            if *has_held || !self.is_queued(caller) {
                continue;
            }
            let holds = self.holds(caller);
            let woken = if holds && !polls {
                soon("the waiter is woken", ticket.woken()).await
            } else {
                ticket.woken().now_or_never().unwrap_or(None)
            };
            assert!(holds || woken.is_none(), "{caller} was granted out of turn");
            self.note_token(caller, woken);
            if holds {
                self.acquire(caller).await;
            }
        }
    }

    async fn real_status(&self) -> Option<Status> {
        let Setup { backend, keyspace, .. } = self.setup;
        backend.status(keyspace, &self.name, TIMEOUT).await.unwrap().map(|it| summary(it, Some))
    }

    fn model_status(&self) -> Option<Status> {
        let real_token = |token: Token| self.callers[token.get() as usize - 1].token;
        self.model.status(&self.name, self.now).map(|status| summary(status, real_token))
    }
}

/// A backend may answer `Queued` before it knows whose turn it is. It then owes a wake-up.
async fn await_grant(ticket: &dyn Ticket, mut attempt: Attempt) -> Attempt {
    while let Attempt::Queued { term, recheck } = attempt {
        attempt = match timeout(recheck.unwrap_or(LONG_TTL), ticket.woken()).await {
            Ok(Some(token)) => Attempt::Held { token, term },
            _ => ticket.acquire(TIMEOUT).await.unwrap(),
        };
    }
    attempt
}

fn summary(status: LockStatus, token: impl Fn(Token) -> Option<Token>) -> Status {
    let holders = status.holders.into_iter();
    let holders = holders.map(|holder| (holder.mode, holder.token.and_then(&token), holder.label));
    (holders.collect(), status.waiters)
}
