//! One acquisition on Redis.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use leasehold::adapter::{Attempt, Request, Term, Ticket, async_trait};
use leasehold::{ErrorKind, Owner, Result, Token};
use tokio::time::Instant;

use super::ops::{Op, Reply, Subject};
use super::space::Space;
use super::wakeups::Mailbox;

pub(super) struct RedisTicket {
    space: Arc<Space>,
    subject: Arc<Subject>,
    owner: Owner,
    acquire: Op,
    mailbox: Arc<Mailbox>,
    /// The token that the last reply told of.
    token: AtomicU64,
    has_asked: AtomicBool,
    /// Some acquire may have been applied.
    may_exist: AtomicBool,
}

impl RedisTicket {
    pub(super) fn new(space: Arc<Space>, request: &Request) -> Self {
        let Request { owner, mode, label, .. } = request;
        let subject = Arc::new(Subject {
            keys: space.keys(&request.keyspace, &request.name),
            member: format!("{owner}:{}:{}:{label}", mode.letter(), space.wakeups.client),
            ttl_ms: request.ttl.as_millis().try_into().unwrap_or(u64::MAX),
        });
        let acquire = if request.queue { Op::Acquire } else { Op::Try };
        Self {
            space,
            subject,
            owner: *owner,
            acquire,
            mailbox: Arc::default(),
            token: AtomicU64::new(0),
            has_asked: AtomicBool::new(false),
            may_exist: AtomicBool::new(false),
        }
    }

    fn term_from_now(&self) -> Term {
        Term::new(Instant::now(), Duration::from_millis(self.subject.ttl_ms))
    }

    async fn ask(&self, timeout: Duration) -> Result<Reply> {
        self.has_asked.store(true, Ordering::Relaxed);
        self.space.ops.sender().router.check_layout(&self.space.layout, true, timeout).await?;
        let might_exist = self.may_exist.swap(true, Ordering::Relaxed);
        self.apply(self.acquire, timeout).await.inspect_err(|error| {
            if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Invalid) {
                self.may_exist.store(might_exist, Ordering::Relaxed);
            }
        })
    }

    async fn apply(&self, op: Op, timeout: Duration) -> Result<Reply> {
        self.space.apply(op, Arc::clone(&self.subject), timeout).await
    }
}

#[async_trait]
impl Ticket for RedisTicket {
    async fn acquire(&self, timeout: Duration) -> Result<Attempt> {
        self.space.wakeups.expect(self.owner, &self.mailbox);
        let term = self.term_from_now();
        let reply = self.ask(timeout).await?;
        if !matches!(reply, Reply::Queued { .. }) {
            self.space.wakeups.forget(self.owner);
        }
        let (Reply::Number(token) | Reply::Queued { token, .. }) = reply;
        self.token.store(token, Ordering::Relaxed);
        Ok(match reply {
            Reply::Number(0) => Attempt::Busy,
            Reply::Number(_) => Attempt::Held { token: Token::from_stored(token)?, term },
            Reply::Queued { recheck, .. } => Attempt::Queued { term, recheck: Some(recheck) },
        })
    }

    async fn woken(&self) -> Option<Token> {
        self.space.wakeups.listen();
        self.mailbox.arrived.notified().await;
        if self.space.grants.is_some() {
            // No replica need have a grant that was pushed. Asking again waits for them.
            return None;
        }
        // A late message may tell of an earlier entry of ours, whose lease has run out since.
        let granted = self.mailbox.granted.load(Ordering::Acquire);
        let token =
            Token::new(granted).ok().filter(|_| granted == self.token.load(Ordering::Relaxed))?;
        self.space.wakeups.forget(self.owner);
        Some(token)
    }

    fn queued_token(&self) -> Option<Token> {
        Token::new(self.token.load(Ordering::Relaxed)).ok()
    }

    async fn renew(&self, timeout: Duration) -> Result<Option<Term>> {
        let term = self.term_from_now();
        let renew = Op::Renew(self.token.load(Ordering::Relaxed));
        Ok(matches!(self.apply(renew, timeout).await?, Reply::Number(1)).then_some(term))
    }

    async fn release(&self, timeout: Duration) -> Result<bool> {
        // What refused every acquire, such as a wrong scheme, would refuse the release too.
        if self.has_asked.load(Ordering::Relaxed) && !self.may_exist.load(Ordering::Relaxed) {
            return Ok(false);
        }
        Ok(matches!(self.apply(Op::Release, timeout).await?, Reply::Number(1)))
    }
}

impl Drop for RedisTicket {
    fn drop(&mut self) {
        if Arc::strong_count(&self.mailbox) > 1 {
            self.space.wakeups.forget(self.owner);
        }
    }
}
