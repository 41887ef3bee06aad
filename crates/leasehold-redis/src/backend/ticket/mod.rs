//! One acquisition on Redis.

mod member;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use leasehold::adapter::{Attempt, Member, Request, Term, Ticket, async_trait};
use leasehold::{ErrorKind, Mode, Owner, Result, Token};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use self::member::Membership;
use super::ops::{Op, Reply};
use super::space::Space;
use super::subject::Subject;
use super::waiters::Waiter;

/// How often a waiter looks whether it is the one to poll.
const POLL: Duration = Duration::from_millis(900);
/// How often the first waiter polls if no message can ever come.
const DEAF_POLL: Duration = Duration::from_millis(50);

pub(super) struct RedisTicket {
    space: Arc<Space>,
    subject: Arc<Subject>,
    owner: Owner,
    mode: Mode,
    may_queue: bool,
    state: Mutex<State>,
    /// The token that the last reply told of.
    token: AtomicU64,
    has_asked: AtomicBool,
    /// Some acquire may have been applied.
    may_exist: AtomicBool,
    is_asked_to_stop: AtomicBool,
}

/// Boxed, since a client may hold very many locks, which need none of it.
#[derive(Default)]
struct State {
    predecessor: Option<Arc<Subject>>,
    waiter: Option<Box<Waiter>>,
    membership: Option<Box<Membership>>,
}

impl RedisTicket {
    pub(super) fn new(space: Arc<Space>, request: &Request) -> Self {
        let Request { owner, mode, label, queue, permits, .. } = request;
        let subject = Arc::new(Subject {
            keys: space.keys(&request.keyspace, &request.name),
            member: [&owner.to_string(), mode.letter(), &space.wakeups.client, label].join(":"),
            ttl_ms: request.ttl.as_millis().try_into().unwrap_or(u64::MAX),
            permits: *permits,
        });
        let (state, token, has_asked, may_exist, is_asked_to_stop) = Default::default();
        let (owner, mode, may_queue) = (*owner, *mode, *queue);
        Self {
            space,
            subject,
            owner,
            mode,
            may_queue,
            state,
            token,
            has_asked,
            may_exist,
            is_asked_to_stop,
        }
    }

    fn term_from_now(&self) -> Term {
        Term::new(Instant::now(), Duration::from_millis(self.subject.ttl_ms))
    }

    fn token(&self) -> u64 {
        self.token.load(Ordering::Relaxed)
    }

    async fn ask(&self, timeout: Duration) -> Result<Reply> {
        self.has_asked.store(true, Ordering::Relaxed);
        let after = self.state.lock().predecessor.take();
        self.space.ops.sender().router.check_layout(&self.space.layout, true, timeout).await?;
        let might_exist = self.may_exist.swap(true, Ordering::Relaxed);
        let op = Op::Acquire { may_queue: self.may_queue, is_repeated: self.token() > 0, after };
        self.apply(op, timeout).await.inspect_err(|error| {
            if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Invalid) {
                self.may_exist.store(might_exist, Ordering::Relaxed);
            }
        })
    }

    async fn apply(&self, op: Op, timeout: Duration) -> Result<Reply> {
        let releases = matches!(op, Op::Release(_) | Op::Acquire { after: Some(_), .. });
        let reply = self.space.apply(op, Arc::clone(&self.subject), timeout).await;
        if releases && self.is_deaf() {
            self.space.wakeups.waiters.alert_first(&self.subject);
        }
        reply
    }

    fn expect_messages(&self) {
        let new = || Box::new(Waiter::new(&self.space.wakeups.waiters, self.owner, &self.subject));
        self.state.lock().waiter.get_or_insert_with(new);
    }

    /// Notes that it waits, and tells whether it has to poll.
    fn must_poll(&self) -> bool {
        self.is_first() || !(self.space.wakeups.is_subscribed() || self.is_deaf())
    }

    fn is_first(&self) -> bool {
        self.state.lock().waiter.as_mut().is_none_or(|waiter| waiter.is_first_at(self.token()))
    }

    fn is_deaf(&self) -> bool {
        self.space.ops.sender().router.has_cluster_client()
    }

    /// Waits for a message, or until it is time to poll.
    async fn await_news(&self) {
        let mailbox = self.state.lock().waiter.as_ref().map(|waiter| Arc::clone(&waiter.mailbox));
        let Some(mailbox) = mailbox else { return };
        let pause = if self.is_deaf() { DEAF_POLL } else { POLL };
        loop {
            if !self.is_deaf() {
                self.space.wakeups.listen();
            }
            if timeout(pause, mailbox.arrived.notified()).await.is_ok() || self.must_poll() {
                return;
            }
        }
    }

    /// After an answer that it holds the lock.
    fn stop_waiting(&self) {
        let waiter = self.state.lock().waiter.take();
        waiter.filter(|_| self.mode == Mode::Reader).inspect(|waiter| waiter.alert_those_behind());
    }
}

#[async_trait]
impl Ticket for RedisTicket {
    async fn acquire(&self, timeout: Duration) -> Result<Attempt> {
        if self.may_queue || self.subject.permits.is_some() {
            self.expect_messages();
        }
        let term = self.term_from_now();
        let reply = self.ask(timeout).await?;
        let (Reply::Number(token) | Reply::Queued { token, .. } | Reply::Member { token, .. }) =
            reply;
        self.token.store(token, Ordering::Relaxed);
        match reply {
            Reply::Queued { recheck, .. } => {
                return Ok(Attempt::Queued { term, recheck: self.must_poll().then_some(recheck) });
            }
            Reply::Member { turn, .. } => self.joined(turn),
            Reply::Number(_) => self.stop_waiting(),
        }
        Ok(match token {
            0 => Attempt::Busy,
            _ => Attempt::Held { token: Token::from_stored(token)?, term },
        })
    }

    async fn woken(&self) -> Option<Token> {
        self.await_news().await;
        if self.space.grants.is_some() {
            // No replica need have a grant that was pushed. Asking again waits for them.
            return None;
        }
        // A late message may tell of an earlier entry of ours, whose lease has run out since.
        let is_granted = |it: &mut Box<Waiter>| it.mailbox.news.lock().granted == self.token();
        self.state.lock().waiter.take_if(is_granted)?;
        Token::new(self.token()).ok()
    }

    fn queued_token(&self) -> Option<Token> {
        Token::new(self.token()).ok()
    }

    async fn renew(&self, timeout: Duration) -> Result<Option<Term>> {
        let term = self.term_from_now();
        let renewed = self.apply(Op::Renew(self.token()), timeout).await?;
        self.is_asked_to_stop.fetch_or(matches!(renewed, Reply::Number(2)), Ordering::Relaxed);
        Ok(matches!(renewed, Reply::Number(1 | 2)).then_some(term))
    }

    fn is_asked_to_stop(&self) -> bool {
        self.is_asked_to_stop.load(Ordering::Relaxed)
    }

    async fn release(&self, timeout: Duration) -> Result<bool> {
        // What refused every acquire, such as a wrong scheme, would refuse the release too.
        if self.has_asked.load(Ordering::Relaxed) && !self.may_exist.load(Ordering::Relaxed) {
            return Ok(false);
        }
        let release = Op::Release(self.slot_to_pass_on());
        self.state.lock().waiter = None;
        Ok(matches!(self.apply(release, timeout).await?, Reply::Number(1)))
    }

    fn followed_by(self: Arc<Self>, request: &Request) -> Option<Arc<dyn Ticket>> {
        // A release must not wait for replicas.
        let next =
            self.space.grants.is_none().then(|| Self::new(Arc::clone(&self.space), request))?;
        next.state.lock().predecessor = Some(Arc::clone(&self.subject));
        Some(Arc::new(next))
    }

    fn member(self: Arc<Self>) -> Option<Arc<dyn Member>> {
        self.subject.permits.map(|_| self as _)
    }
}
